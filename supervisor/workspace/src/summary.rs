//! Lists what a change set or a tree changes.

use std::collections::BTreeSet;
use std::io;

use serde::{Deserialize, Serialize};

use crate::error::{Result, step};
use crate::handles::{ChangeSet, Tree};
use crate::node::{Entry, Key, Kind};
use crate::workspace::Workspace;

/// Paths are relative to the project, and sorted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Summary {
    pub changed: Vec<Changed>,
    /// An ignored folder is one entry.
    pub ignored: Vec<String>,
    /// The same, file by file.
    pub ignored_files: Vec<Changed>,
    pub left_behind: Vec<String>,
    /// Whether git's `HEAD`, branches, tags or stash moved.
    pub moved_refs: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changed {
    pub path: String,
    pub how: How,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    Added,
    Modified,
    Deleted,
}

impl Workspace {
    /// What a change set changes, against its base.
    pub fn describe(&self, changes: &ChangeSet) -> Result<Summary> {
        step("list a task's changes", || {
            let record = &self.store.state(Tree(changes.record))?.record;
            self.summarise(&record.entries, &record.left_behind)
        })
    }

    /// What a whole tree changes, against the project.
    pub fn summary(&self, tree: &Tree) -> Result<Summary> {
        step("list the run's changes", || {
            let mut left_behind = BTreeSet::new();
            for link in self.store.chain(*tree) {
                left_behind.extend(link?.1.record.left_behind.iter().cloned());
            }
            self.summarise(&self.store.state(*tree)?.files, &left_behind)
        })
    }

    /// Whether landing the tree would do anything, even just make a folder or stage a file.
    pub fn holds_work(&self, tree: &Tree) -> Result<bool> {
        step("list the run's changes", || {
            let state = self.store.state(*tree)?;
            for (path, entry) in &state.files {
                let counts = entry.kind != Kind::Git || self.holds_refs(path);
                if counts && !self.store.same(&entry.before, &entry.after)? {
                    return Ok(true);
                }
            }
            Ok(self.changes_index(&state))
        })
    }

    fn summarise<'a>(
        &self,
        entries: impl IntoIterator<Item = (&'a Key, &'a Entry)>,
        left_behind: &BTreeSet<Key>,
    ) -> io::Result<Summary> {
        let mut summary = Summary { left_behind: self.shown(left_behind), ..Summary::default() };
        for (path, entry) in entries {
            let Some(how) = self.how(entry)? else { continue };
            match entry.kind {
                Kind::Change => {
                    summary.changed.push(Changed { path: self.project.shown(path), how })
                }
                Kind::Ignored { depth } => {
                    summary
                        .ignored
                        .push(self.project.shown(&Key(path.iter().take(depth).collect())));
                    summary.ignored_files.push(Changed { path: self.project.shown(path), how });
                }
                Kind::Git => summary.moved_refs |= self.holds_refs(path),
            }
        }
        summary.ignored.dedup();
        Ok(summary)
    }

    /// How an entry changes a file or a link, if it does.
    pub(crate) fn how(&self, Entry { before, after, .. }: &Entry) -> io::Result<Option<How>> {
        Ok(match (before.is_leaf(), after.is_leaf()) {
            (false, false) => None,
            (false, true) => Some(How::Added),
            (true, false) => Some(How::Deleted),
            (true, true) => (!self.store.same(before, after)?).then_some(How::Modified),
        })
    }

    pub(crate) fn holds_refs(&self, path: &Key) -> bool {
        self.project.repository.as_ref().is_some_and(|repository| repository.holds_refs(path))
    }
}
