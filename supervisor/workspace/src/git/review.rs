//! What of an attempt's work in git may land beside its files, and what has to be said of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::commits::Versions;
use super::index::{self, GITLINK, Index};
use super::{Moves, notes};
use crate::node::Key;
use crate::project::relative;
use crate::record::State;
use crate::workspace::Workspace;

/// Of one repository, whose paths these all are.
pub(super) struct Review<'a> {
    pub workspace: &'a Workspace,
    /// Its work tree.
    pub top: PathBuf,
    /// As the attempt found it.
    pub index: &'a Index,
    /// What the new commits and the new `HEAD` change.
    pub committed: Versions,
}

impl Review<'_> {
    /// A secret is hidden only while git does not track it, so an attempt must not be able to add it.
    pub(super) fn leave_secrets_out(&self, moves: &mut Moves, notes: &mut Vec<String>) {
        let project = &self.workspace.project;
        let adds = moves.index.values().any(|[old, _]| old.is_none());
        for secret in if adds { self.workspace.hidden() } else { Vec::new() } {
            let within = |path: &Key, _: &mut _| self.place(path).starts_with(&secret);
            if moves.index.extract_if(.., within).count() > 0 {
                notes.push(notes::unstaged(&project.shown(&secret)));
            }
        }
    }

    pub(super) fn is_in_project(&self, path: &Path) -> bool {
        self.place(path).starts_with(&self.workspace.project.prefix)
    }

    /// The files outside the project that the commits change, other than as the user had staged.
    pub(super) fn trespasses(&self) -> Vec<String> {
        let strays = self.committed.iter().filter(|(path, version)| {
            !self.is_in_project(path) && !index::has(self.index, path, version)
        });
        self.shown(strays.map(|(path, _)| self.place(path)))
    }

    /// The submodules that are committed or staged, and of which only the files land.
    pub(super) fn hollow_submodules(&self, moves: &Moves, state: &State) -> Vec<String> {
        let staged = moves.index.iter().map(|(path, [_, new])| (path, new));
        let versions = self.committed.iter().map(|(path, new)| (path, new)).chain(staged);
        let links =
            versions.filter(|(_, it)| it.as_ref().is_some_and(|it| it.starts_with(GITLINK)));
        self.shown(links.map(|(path, _)| self.place(path)).filter(|place| {
            !self.workspace.project.root().folder.has(&place.join(".git"))
                && state.within(place).any(|(_, entry)| entry.after.exists())
        }))
    }

    /// The path as the rest of this crate has it.
    fn place(&self, path: &Path) -> PathBuf {
        relative(&self.top, &self.workspace.project.root().at).join(path)
    }

    fn shown(&self, places: impl Iterator<Item = PathBuf>) -> Vec<String> {
        self.workspace.shown(&BTreeSet::from_iter(places.map(Key)))
    }
}
