//! Finds out what an attempt did in git. Its files are read as data, in scratch repositories that
//! have the user's config; its objects come over in a pack that git checks and names afresh.

use std::borrow::Borrow;
use std::io;
use std::path::{Path, PathBuf};

use super::moves::{self, HEAD, Moves};
use super::{Git, holds_refs};
use crate::disk;
use crate::error::{At, if_found};
use crate::folder::Folder;
use crate::handles::Id;
use crate::node::{Delta, Entry, Kind, Node};
use crate::project::{Repository, relative};
use crate::store::State;
use crate::workspace::Workspace;

/// The size of a pack with no objects is at most this.
const EMPTY_PACK: usize = 12 + 32;
const WAY_BACK: &str = "`ganger undo` brings it back";

impl Workspace {
    /// What landing the tree does to the user's repository. Where that cannot be done the files
    /// still land, with a note.
    pub(crate) fn git_moves(&self, state: &State, notes: &mut Vec<String>) -> Moves {
        let Some(repository) = &self.project.repository else { return Moves::default() };
        let moves = self.with_scratch(|scratch| self.rehearse(repository, state, scratch, notes));
        moves.unwrap_or_else(|error| {
            notes.push(format!("What the task did in git landed only as file content ({error})."));
            Moves::default()
        })
    }

    fn rehearse(
        &self,
        repository: &Repository,
        state: &State,
        scratch: &Path,
        notes: &mut Vec<String>,
    ) -> io::Result<Moves> {
        let entries = state.files.iter().filter(|(_, entry)| entry.kind == Kind::Git);
        let entries: Vec<_> =
            entries.map(|(path, entry)| (relative(path, &repository.top), entry)).collect();
        let own = |path| relative(path, &repository.own);
        let refs: Vec<_> = entries.iter().filter(|(path, _)| holds_refs(own(path))).collect();
        let index = entries.iter().find(|(path, _)| *path == repository.own.join("index"));
        if refs.is_empty() && index.is_none() {
            return Ok(Moves::default());
        }
        let before =
            self.stand_in(repository, &scratch.join("before"), &entries, |it| &it.before)?;
        let after = self.stand_in(repository, &scratch.join("after"), &entries, |it| &it.after)?;
        let mut moves = Moves::default();
        let mut known = String::new();
        if !refs.is_empty() {
            let both = [moves::read_refs(&before)?, moves::read_refs(&after)?];
            known.extend(
                both[0].iter().filter(|(name, _)| *name != HEAD).map(|(_, id)| format!("^{id}\n")),
            );
            moves.refs = moves::compare(&both);
            moves.stash = [moves::read_stash(&before)?, moves::read_stash(&after)?];
        }
        if index.is_some_and(|(_, entry)| entry.before != Node::Unknown) {
            moves.index =
                moves::compare(&[moves::read_index(&before)?, moves::read_index(&after)?]);
        }
        if refs.iter().any(|(_, entry)| entry.before == Node::Unknown)
            || !moves.fits(&self.project.git)
        {
            moves = set_aside(moves, notes);
        }
        let deleted = moves.refs.iter().filter(|(_, [_, new])| new.is_none());
        let deleted =
            Vec::from_iter(deleted.filter_map(|(name, _)| name.strip_prefix("refs/heads/")));
        notes.extend(
            list(&deleted).map(|it| format!("The run deleted the branch {it}; {WAY_BACK}.")),
        );
        let wanted = String::from_iter(moves.objects().into_iter().map(|id| format!("{id}\n")));
        if !wanted.is_empty() {
            let pack = after.command(["pack-objects", "-q", "--revs", "--local", "--stdout"]);
            let pack = pack.input(wanted + &known).output()?;
            if pack.len() > EMPTY_PACK {
                self.project
                    .git
                    .command(["index-pack", "--strict", "--stdin"])
                    .input(pack)
                    .run()?;
            }
        }
        Ok(moves)
    }

    /// A scratch repository like the user's, with one side of `entries` on top.
    fn stand_in(
        &self,
        repository: &Repository,
        place: &Path,
        entries: &[(&Path, &Entry)],
        side: fn(&Entry) -> &Node,
    ) -> io::Result<Git> {
        let own = place.join(&repository.own);
        [&own, &place.join("refs"), &place.join("objects/info")]
            .into_iter()
            .try_for_each(|it| disk::make_private(it))?;
        let objects = repository.common.join("objects");
        std::fs::write(
            place.join("objects/info/alternates"),
            objects.as_os_str().as_encoded_bytes(),
        )?;
        if own != place {
            std::fs::write(own.join("commondir"), place.as_os_str().as_encoded_bytes())?;
        }
        let folder = Folder::open(place)?;
        let clear = |path: &Path| {
            disk::make_private(&place.join(path.parent().unwrap_or(path)))?;
            folder.remove_all(path)
        };
        for path in self.data_files(repository)? {
            clear(&path)?;
            if let Some(file) = if_found(self.project.file(&repository.top.join(&path)))? {
                disk::copy(&file, &folder.create(&path, 0o600)?).at(&path)?;
            }
        }
        let is_wanted = |path: &Path| path.starts_with("objects") || is_data(repository, path);
        for (path, entry) in entries.iter().filter(|(path, _)| is_wanted(path)) {
            match side(entry) {
                Node::File(blob) => {
                    clear(path).and_then(|()| self.store.link_into(*blob, &folder, path))?
                }
                Node::Absent | Node::Dir { .. }
                    if folder.stat(path)?.is_some_and(|it| !it.is_dir()) =>
                {
                    folder.unlink(path)?
                }
                _ => {}
            }
        }
        Ok(self
            .project
            .git
            .clone()
            .with("GIT_DIR", own)
            .with("GIT_WORK_TREE", &self.project.root().at))
    }

    /// The user's config, refs and index.
    fn data_files(&self, repository: &Repository) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::from(["config", "shallow", "logs/refs/stash"].map(PathBuf::from));
        let mut pending = vec![PathBuf::new()];
        pending.extend(repository.own.iter().next().map(|_| repository.own.clone()));
        while let Some(dir) = pending.pop() {
            self.project.descend(&repository.top.join(&dir))?.scan(|name, is_dir| {
                let path = dir.join(name);
                if is_data(repository, &path) {
                    if is_dir { &mut pending } else { &mut files }.push(path);
                }
            })?;
        }
        Ok(files)
    }

    /// A note on the user's uncommitted work that `delta` removes, as `git stash`, `git checkout .`
    /// and `git clean` do: files that go back to what `HEAD` has.
    pub(crate) fn note_discarded_edits(&self, delta: &Delta) -> Option<String> {
        let git = &self.project.git;
        let replaced =
            delta.iter().filter(|(_, it)| it.kind == Kind::Change && it.before.is_leaf());
        let replaced: Vec<_> = replaced
            .filter(|(path, _)| path.to_str().is_some_and(|it| !it.contains('\n')))
            .collect();
        replaced.first()?;
        let names = String::from_iter(
            replaced.iter().map(|(path, _)| format!("HEAD:{}\n", path.display())),
        );
        let committed =
            git.command(["cat-file", "--batch-check=%(objectname)"]).input(names).text().ok()?;
        let mut paths = Vec::new();
        for ((path, entry), committed) in replaced.into_iter().zip(committed.lines()) {
            let is_committed = match entry.after {
                Node::Absent => committed.ends_with(" missing"),
                Node::File(blob) if blob.size <= crate::store::MERGEABLE => {
                    crate::diff::object_id(Some(&self.store.read(blob).ok()?)) == committed
                }
                _ => false,
            };
            paths.extend(is_committed.then(|| self.project.shown(path)));
        }
        list(&paths).map(|it| format!("The run removed your uncommitted work in {it}; {WAY_BACK}."))
    }
}

/// The first few names, if there are any.
fn list(names: &[impl Borrow<str>]) -> Option<String> {
    const FEW: usize = 5;
    match names.len() {
        0 => None,
        1..=FEW => Some(names.join(", ")),
        all => Some(format!("{} and {} more", names[..FEW].join(", "), all - FEW)),
    }
}

fn is_data(repository: &Repository, path: &Path) -> bool {
    let own = relative(path, &repository.own);
    let is_index = own == Path::new("index") || own.to_string_lossy().starts_with("sharedindex.");
    is_index || holds_refs(own)
}

/// Moves nothing of the user's, and gives the attempt's commits names of their own.
fn set_aside(moves: Moves, notes: &mut Vec<String>) -> Moves {
    let prefix = format!("refs/ganger/{:.8}", Id::new().to_string());
    let tips = moves.refs.into_iter().filter_map(|(name, [_, new])| {
        let new = new.filter(|it| !it.starts_with("refs/"))?;
        Some((format!("{prefix}/{}", name.trim_start_matches("refs/")), [None, Some(new)]))
    });
    let aside = Moves { refs: tips.collect(), ..Moves::default() };
    if !aside.is_empty() {
        notes.push(format!(
            "Your branches moved during the run, so the task's commits landed as uncommitted changes. \
             The commits themselves are under {prefix}/."
        ));
    }
    aside
}
