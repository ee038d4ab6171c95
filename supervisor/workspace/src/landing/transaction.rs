//! All or nothing. An intent in the project's shared folder says what is being done; whoever finds
//! one that its writer has left either clears up after it, if the ledger was written, or rolls it back.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::placement::{self, Placement};
use crate::disk::{self, Outlast, Time};
use crate::error::{At, if_found};
use crate::folder::{Folder, Meta};
use crate::git::Moves;
use crate::handles::Id;
use crate::node::{Delta, Key};
use crate::parallel;
use crate::workspace::Workspace;

#[derive(Debug, Serialize, Deserialize)]
struct Intent {
    id: Id,
    root: Key,
    ledger: Key,
    phase: Phase,
    placements: Vec<Placement>,
    git: Vec<Moves>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Phase {
    /// None of the user's own files has been touched.
    Staging,
    Placing,
    /// It has happened, and could not be rolled back even if the run and its ledger were pruned.
    Settling,
}

impl Workspace {
    fn intent_path(&self) -> PathBuf {
        self.options.shared.join("landing.json")
    }

    pub(crate) fn recover_landing(&self) -> io::Result<()> {
        if self.intent_path().exists() { self.lock_landings().map(drop) } else { Ok(()) }
    }

    /// Waits for other runs' landings, and deals with one that was cut short.
    pub(super) fn lock_landings(&self) -> io::Result<File> {
        disk::make_private(&self.options.shared)?;
        let path = self.options.shared.join("landing.lock");
        let lock =
            File::options().append(true).create(true).open(&path).and_then(disk::lock).at(&path)?;
        match if_found(fs::read(self.intent_path()))?.map(|bytes| serde_json::from_slice(&bytes)) {
            Some(Ok(mut intent)) => self.conclude(&mut intent)?,
            // It is synced for as long as the project is neither as before nor as after.
            Some(Err(_)) => fs::remove_file(self.intent_path())?,
            None => {}
        }
        Ok(lock)
    }

    /// Applies `delta` and `git`, and replaces the ledger. `seen` is what `delta` was planned on.
    pub(super) fn transact(
        &self,
        delta: &Delta,
        seen: &HashMap<Key, Meta>,
        git: Vec<Moves>,
        ledger: Ledger,
    ) -> io::Result<()> {
        let id = Id::new();
        let mut intent = Intent {
            id,
            root: Key(self.project.root().at.clone()),
            ledger: Key(self.ledger_path()),
            phase: Phase::Staging,
            placements: placement::plan(id, delta),
            git,
        };
        if self.store.sync(delta)? {
            self.store.sync_names()?;
        }
        let result = self.carry_out(&mut intent, seen, &Ledger { transaction: Some(id), ..ledger });
        // If this fails the intent stays, and the next start tries again.
        let concluded = self.conclude(&mut intent);
        if self.has_happened(&intent)? { Ok(()) } else { result.and(concluded) }
    }

    fn carry_out(
        &self,
        intent: &mut Intent,
        seen: &HashMap<Key, Meta>,
        ledger: &Ledger,
    ) -> io::Result<()> {
        let (root, now) = (&self.project.root().folder, Time::now());
        disk::write_json(&self.intent_path(), intent, Outlast::Process)?;
        parallel::each(&mut intent.placements, |placement| {
            fault::here().and_then(|()| placement.stage(root, &self.store, now))
        })?;
        disk::sync_all(
            root,
            &Vec::from_iter(intent.placements.iter().filter_map(Placement::staged_file)),
        )?;
        fault::here()?;
        intent.phase = Phase::Placing;
        disk::write_json(&self.intent_path(), intent, Outlast::PowerCut)?;
        for placement in &intent.placements {
            fault::here()?;
            placement.place(root, seen)?;
        }
        sync_folders(root, &intent.placements)?;
        for moves in &intent.git {
            fault::here()?;
            moves.apply(&self.project.git)?;
        }
        fault::here()?;
        disk::write_json(&intent.ledger, ledger, Outlast::PowerCut)?;
        fault::here()
    }

    fn has_happened(&self, intent: &Intent) -> io::Result<bool> {
        Ok(intent.phase == Phase::Settling
            || Ledger::read(&intent.ledger)?.transaction == Some(intent.id))
    }

    fn conclude(&self, intent: &mut Intent) -> io::Result<()> {
        let root = Folder::open(&intent.root)?;
        if self.has_happened(intent)? {
            intent.phase = Phase::Settling;
            // On a full disk, the ledger still says so.
            let _ = disk::write_json(&self.intent_path(), intent, Outlast::Process);
        }
        let mut placements = intent.placements.iter().rev();
        if intent.phase == Phase::Settling {
            parallel::each(placements.clone(), |it| fault::here().and_then(|()| it.settle(&root)))?;
            placements.for_each(|it| it.remove_if_emptied(&root));
        } else if intent.phase == Phase::Placing {
            placements.try_for_each(|it| fault::here().and_then(|()| it.put_back(&root)))?;
            sync_folders(&root, &intent.placements)?;
            intent
                .git
                .iter()
                .rev()
                .try_for_each(|moves| moves.reversed().apply(&self.project.git))?;
        } else {
            parallel::each(placements, |it| it.unstage(&root))?;
        }
        if_found(fs::remove_file(self.intent_path())).map(drop)
    }
}

fn sync_folders(root: &Folder, placements: &[Placement]) -> io::Result<()> {
    let folders: BTreeSet<&Path> = placements.iter().filter_map(|it| it.path.parent()).collect();
    let is_folder = |path: &&Path| root.stat(path).is_ok_and(|it| it.is_some_and(|it| it.is_dir()));
    disk::sync_all(root, &Vec::from_iter(folders.into_iter().filter(is_folder)))
}

/// The points at which tests cut a landing short.
#[cfg(not(test))]
mod fault {
    pub(super) fn here() -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
pub(crate) mod fault {
    use std::cell::RefCell;
    use std::io;

    type Hook = Box<dyn FnMut() -> io::Result<()>>;

    thread_local!(pub(crate) static HOOK: RefCell<Option<Hook>> = RefCell::default());

    pub(super) fn here() -> io::Result<()> {
        HOOK.with_borrow_mut(|hook| hook.as_mut().map_or(Ok(()), |hook| hook()))
    }
}
