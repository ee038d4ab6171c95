//! Finds the files in which a change does away with what the user had not committed.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use super::{Naming, lfs};
use crate::node::{Blob, Delta, Entry, Kind, parents};
use crate::store::MERGEABLE;
use crate::workspace::Workspace;

/// The hashes of a text's lines, but for blank ones.
type Lines = HashSet<u64>;

pub(super) fn removed(workspace: &Workspace, delta: &Delta, used_git: bool) -> Option<Vec<String>> {
    let project = &workspace.project;
    let repository = project.repository.as_ref()?;
    let replaced = Vec::from_iter(delta.iter().filter(|(path, it)| {
        it.kind == Kind::Change
            && it.before.is_leaf()
            && (used_git || !it.after.exists())
            && path.to_str().is_some_and(|path| !path.contains('\n'))
    }));
    replaced.first()?;
    let names = replaced.iter().map(|(path, _)| format!("HEAD:{}\n", path.display()));
    let ask = project.git.command(["cat-file", "--batch-check=%(objectname)"]);
    let objects = ask.input(String::from_iter(names)).text().ok()?;
    let change = Change {
        workspace,
        delta,
        naming: Naming::of(repository),
        uses_lfs: repository.common.join(lfs::OBJECTS).exists(),
        hasher: RandomState::new(),
        in_new_files: OnceCell::new(),
    };
    let lost = replaced.into_iter().zip(objects.lines()).filter(|((path, entry), object)| {
        match object.ends_with(" missing") {
            true => change.loses_file(path, entry),
            false => change.loses_edits(entry, object).unwrap_or(false),
        }
    });
    Some(lost.map(|((path, _), _)| project.shown(path)).collect())
}

struct Change<'a> {
    workspace: &'a Workspace,
    delta: &'a Delta,
    naming: Naming,
    uses_lfs: bool,
    hasher: RandomState,
    in_new_files: OnceCell<Lines>,
}

impl Change<'_> {
    /// For a file that `HEAD` lacks, as it does those of a submodule.
    fn loses_file(&self, path: &Path, entry: &Entry) -> bool {
        let project = &self.workspace.project;
        let is_nested = || parents(path).any(|dir| project.root().folder.has(&dir.join(".git")));
        let has_moved =
            || self.lines_of(entry.before.blob()).is_some_and(|it| self.have_moved(&it));
        !(entry.after.exists() || is_nested() && project.tracks(path) || has_moved())
    }

    /// Whether an edited file goes back to `object`, or keeps none of the lines that were added.
    fn loses_edits(&self, entry: &Entry, object: &str) -> Option<bool> {
        let (before, after) = (entry.before.blob(), entry.after.blob());
        if self.holds(object, before?)? {
            return Some(false);
        }
        if after.is_some_and(|after| self.holds(object, after) == Some(true)) {
            return Some(true);
        }
        let committed = self.workspace.project.git.command(["cat-file", "blob", object]).output();
        let added = &self.lines_of(before)? - &self.lines(&committed.ok()?);
        let kept = self.lines_of(after).unwrap_or_default();
        Some(!added.is_empty() && added.is_disjoint(&kept) && !self.have_moved(&added))
    }

    fn have_moved(&self, lines: &Lines) -> bool {
        let gather = || {
            let created = self.delta.values().filter(|entry| !entry.before.exists());
            created.filter_map(|entry| self.lines_of(entry.after.blob())).flatten().collect()
        };
        lines.is_subset(self.in_new_files.get_or_init(gather))
    }

    fn holds(&self, object: &str, blob: Blob) -> Option<bool> {
        let names = |content: &[u8]| self.naming.blob(content) == object;
        if self.uses_lfs && names(lfs::pointer(&self.workspace.store, blob).ok()?.as_bytes()) {
            return Some(true);
        }
        let content = self.read(blob)?;
        // A file may have been checked out with CRLF.
        let as_committed = || content.split(|&byte| byte == b'\r').collect::<Vec<_>>().concat();
        Some(names(&content) || (content.ends_with(b"\r\n") && names(&as_committed())))
    }

    fn read(&self, blob: Blob) -> Option<Vec<u8>> {
        (blob.size <= MERGEABLE).then(|| self.workspace.store.read(blob).ok())?
    }

    fn lines_of(&self, blob: Option<Blob>) -> Option<Lines> {
        Some(self.lines(&self.read(blob?)?))
    }

    fn lines(&self, text: &[u8]) -> Lines {
        let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        lines.filter(|line| !line.is_empty()).map(|line| self.hasher.hash_one(line)).collect()
    }
}
