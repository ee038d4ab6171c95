//! Puts a tree's changes into the user's project, and takes them out again.

mod ground;
mod in_place;
mod ledger;
mod placement;
mod transaction;

use std::collections::{HashMap, HashSet};
use std::io;

use serde::{Deserialize, Serialize};

use self::ground::UsersFiles;
use self::ledger::{Done, Ledger};
#[cfg(test)]
pub(crate) use self::transaction::fault;
use crate::disk::Outlast;
use crate::error::{Error, Result, step};
use crate::git::{Moves, bare, losses, notes};
use crate::handles::{Id, Tree};
use crate::merge::{Merger, Outcome};
use crate::node::{Delta, Entry, Kind};
use crate::record::Record;
use crate::workspace::Workspace;

/// How often to start again because the user saved a file in the middle of a landing.
const TRIES: usize = 5;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Landing {
    /// Write conflicts into the files, instead of landing nothing.
    pub markers: bool,
    /// Also land commits, branches, the index and the stash.
    pub git: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Landed {
    Done(Report),
    /// These paths conflict with the user's edits, and nothing was written.
    Conflict(Vec<String>),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The files that were written or deleted, ignored ones included.
    pub paths: Vec<String>,
    /// Those that were merged with an edit of the user's.
    pub merged: Vec<String>,
    /// Those that now have conflict markers.
    pub marked: Vec<String>,
    /// Those that conflict and cannot hold markers. Landing the tree again tries them again.
    #[serde(default)]
    pub left_out: Vec<String>,
    /// Sentences for the user.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CaughtUp {
    /// The user has edited none of the files that the tree changes.
    Same,
    Merged(Tree),
    Conflict(Vec<String>),
}

impl Workspace {
    /// The tree merged with the user's edits, as landing would merge it, so that it can be checked.
    pub fn catch_up(&self, tree: &Tree) -> Result<CaughtUp> {
        step("merge with the edits made meanwhile", || {
            let ledger = self.ledger()?;
            if ledger.report_of(*tree).is_some() {
                return Ok(CaughtUp::Same);
            }
            let (Outcome { mut delta, merged, conflicts }, _) = self.plan(*tree, &ledger)?;
            if !conflicts.is_empty() {
                return Ok(CaughtUp::Conflict(self.shown(&conflicts)));
            }
            if merged.is_empty() {
                return Ok(CaughtUp::Same);
            }
            delta.retain(|path, _| merged.contains(path));
            self.store.freshen(delta.values())?;
            let record =
                Record { parent: *tree, entries: delta, caught_up: true, ..Record::default() };
            self.store.commit(Id::new(), record, Outlast::PowerCut).map(CaughtUp::Merged)
        })
    }

    /// Lands all of the tree or none of it. Landing the same tree again changes nothing.
    pub fn land(&self, tree: &Tree, how: Landing) -> Result<Landed> {
        if *tree == Tree::default() {
            return Ok(Landed::Done(Report::default()));
        }
        step("land the changes, so none have landed", || {
            self.with_landing_lock(|| self.try_land(*tree, how))
        })
    }

    /// Whether the tree has landed, by itself or within one that grew from it, and not been undone.
    pub fn has_landed(&self, tree: &Tree) -> Result<bool> {
        step("read what has landed", || {
            for done in self.ledger()?.whole() {
                for link in self.store.chain(done.tree) {
                    if Some(link?.0) == tree.0 {
                        return Ok(true);
                    }
                }
            }
            Ok(false)
        })
    }

    /// The hidden files in these folders. They are never deleted, so nothing can take a folder's place.
    pub fn hidden_within(&self, folders: &[String]) -> Vec<String> {
        let hidden = self.hidden().into_iter().map(|path| self.project.shown(&path));
        hidden.filter(|path| folders.iter().any(|it| path.starts_with(&format!("{it}/")))).collect()
    }

    /// Takes back all that this run has landed, and keeps what the user has edited since.
    pub fn undo(&self) -> Result<Landed> {
        let landed = step("undo the run, so all is as it was", || {
            self.with_landing_lock(|| self.try_undo())
        });
        landed?.ok_or(Error::NothingToUndo)
    }

    fn with_landing_lock<T>(&self, mut work: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        let _lock = self.lock_landings()?;
        let mut tries = 1;
        loop {
            match work() {
                Err(error) if error.kind() == placement::OVERTAKEN && tries < TRIES => tries += 1,
                result => return result,
            }
        }
    }

    fn try_land(&self, tree: Tree, how: Landing) -> io::Result<Landed> {
        let mut ledger = self.ledger()?;
        if let Some(report) = ledger.report_of(tree) {
            return Ok(Landed::Done(report.clone()));
        }
        let (mut outcome, files) = self.plan(tree, &ledger)?;
        if !how.markers && !outcome.conflicts.is_empty() {
            return Ok(Landed::Conflict(self.shown(&outcome.conflicts)));
        }
        let marks = bare::leave_out(&self.project.root().folder, &mut outcome.delta);
        let mut report = self.report(&outcome);
        report.notes.extend(notes::no_repository(&self.shown(&marks)));
        let state = self.store.state(tree)?;
        let mut git = Vec::new();
        report.notes.extend(losses::uncommitted_work(self, &outcome.delta, state.used_git));
        report.notes.extend(losses::ignored_files(&self.project, &outcome.delta));
        let is_retry = ledger.landings.iter().any(|done| done.tree == tree);
        if state.used_git && how.git && !is_retry {
            git = self.git_moves(&state, &mut report.notes);
        }
        if outcome.delta.is_empty() && git.is_empty() && !is_retry {
            return Ok(Landed::Done(report));
        }
        files.save_for_undo(&mut outcome.delta)?;
        let done =
            Done { tree, delta: outcome.delta.clone(), git: git.clone(), report: report.clone() };
        ledger.landings.push(done);
        self.transact(&outcome.delta, &files.seen, git, ledger)?;
        Ok(Landed::Done(report))
    }

    fn try_undo(&self) -> io::Result<Option<Landed>> {
        let ledger = self.ledger()?;
        if ledger.landings.is_empty() {
            return Ok(None);
        }
        let mut merger = Merger::new(&self.store, UsersFiles::new(self));
        for (path, entry) in ledger.landings.iter().rev().flat_map(|done| &done.delta) {
            merger.add(
                path,
                &Entry { before: entry.after.clone(), after: entry.before.clone(), ..*entry },
            )?;
        }
        let (outcome, files) = merger.finish()?;
        if !outcome.conflicts.is_empty() {
            return Ok(Some(Landed::Conflict(self.shown(&outcome.conflicts))));
        }
        let mut report = self.report(&outcome);
        let mut git: Vec<_> =
            ledger.landings.iter().flat_map(|done| &done.git).rev().map(Moves::reversed).collect();
        let latest = ledger.landings.iter().rev().find(|done| !done.git.is_empty());
        if latest.is_some_and(|done| !done.git.iter().all(|moves| moves.fits(&self.project.git))) {
            if outcome.delta.is_empty() {
                return Err(io::Error::other(notes::IN_USE));
            }
            git.clear();
            report.notes.push(notes::NOT_UNDONE.into());
        }
        let deleted =
            git.iter().flat_map(|moves| losses::undone_branches(&self.project.git, moves));
        report.notes.extend(deleted);
        self.transact(&outcome.delta, &files.seen, git, Ledger::default())?;
        Ok(Some(Landed::Done(report)))
    }

    /// Makes a landing of git's data alone.
    pub(crate) fn land_moves(&self, git: &Moves) -> io::Result<()> {
        self.with_landing_lock(|| {
            let mut ledger = self.ledger()?;
            ledger.landings.push(Done { git: vec![git.clone()], ..Done::default() });
            self.transact(&Delta::new(), &HashMap::new(), vec![git.clone()], ledger)
        })
    }

    /// Merges the tree onto the user's files, without writing to them.
    fn plan(&self, tree: Tree, ledger: &Ledger) -> io::Result<(Outcome, UsersFiles<'_>)> {
        let state = self.store.state(tree)?;
        let done = self.landed_part(tree, ledger)?;
        let landed = self.store.state(done.map(|done| done.tree).unwrap_or_default())?;
        let left_out: HashSet<_> = done.iter().flat_map(|done| &done.report.left_out).collect();
        let mut merger = Merger::new(&self.store, UsersFiles::new(self));
        for (path, entry) in state.files.iter().filter(|(_, entry)| entry.kind != Kind::Git) {
            // A tree that has caught up already knows what the project holds.
            let earlier = landed.files.get(path).filter(|earlier| {
                earlier.before == entry.before && !left_out.contains(&self.project.shown(path))
            });
            let before = earlier.map_or(&entry.before, |earlier| &earlier.after).clone();
            merger.add(path, &Entry { before, ..entry.clone() })?;
        }
        merger.finish()
    }

    /// The last landing of a tree that `tree` grew from. Only the difference is left to land.
    fn landed_part<'a>(&self, tree: Tree, ledger: &'a Ledger) -> io::Result<Option<&'a Done>> {
        let mut ancestors = HashSet::new();
        let mut pending = Vec::from_iter(tree.0.filter(|_| !ledger.landings.is_empty()));
        while let Some(id) = pending.pop() {
            if ancestors.insert(id) {
                let record = &self.store.state(Tree(Some(id)))?.record;
                pending.extend(record.parent.0.into_iter().chain(record.includes));
            }
        }
        Ok(ledger.landings.iter().rfind(|it| it.tree.0.is_some_and(|id| ancestors.contains(&id))))
    }

    fn report(&self, Outcome { delta, merged, conflicts }: &Outcome) -> Report {
        let files =
            delta.iter().filter(|(_, entry)| entry.before.is_leaf() || entry.after.is_leaf());
        let (marked, left_out): (Vec<_>, Vec<_>) =
            conflicts.iter().partition(|it| delta.contains_key(*it));
        Report {
            paths: self.shown(files.map(|(path, _)| path)),
            merged: self.shown(merged),
            marked: self.shown(marked),
            left_out: self.shown(left_out),
            notes: Vec::new(),
        }
    }
}
