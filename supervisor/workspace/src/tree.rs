//! Makes new trees out of trees and change sets.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

use crate::disk::Outlast;
use crate::error::{At, Result, step};
use crate::handles::{ChangeSet, Id, Tree};
use crate::merge::{Ground, Merger, Outcome};
use crate::node::{Delta, Entry, Key, Kind, Node, parents};
use crate::record::{Record, State};
use crate::store::Keep;
use crate::text::count_markers;
use crate::workspace::Workspace;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Merge {
    Clean(Tree),
    /// `marked` is the work again, on the tree that it did not merge onto. Text that conflicts has
    /// markers. Where a binary file, a link or a folder conflicts, it has that tree's version.
    Conflict {
        paths: Vec<String>,
        marked: ChangeSet,
    },
}

impl Workspace {
    /// Onto the change set's own base, the result is [`ChangeSet::tree`].
    pub fn merge(&self, onto: &Tree, changes: &ChangeSet) -> Result<Merge> {
        step("merge a task's changes", || {
            let (marked, paths) = self.rebase(*onto, *changes)?;
            if marked.record.is_some() {
                self.store.freshen(self.store.state(marked.tree())?.record.entries.values())?;
            }
            Ok(if paths.is_empty() {
                Merge::Clean(marked.tree())
            } else {
                Merge::Conflict { paths, marked }
            })
        })
    }

    /// The files of a change set that still have the markers of a conflict.
    pub fn unresolved(&self, changes: &ChangeSet) -> Result<Vec<String>> {
        step("look for conflict markers", || {
            let state = self.store.state(Tree(changes.record))?;
            let markers =
                |node| self.store.text(node).map(|text| count_markers(&text.unwrap_or_default()));
            let mut paths = Vec::new();
            for (path, entry) in
                state.record.entries.iter().filter(|(_, it)| it.kind == Kind::Change)
            {
                let now = markers(&entry.after)?;
                if now > 0 && now > markers(&entry.before)? {
                    paths.push(self.project.shown(path));
                }
            }
            Ok(paths)
        })
    }

    /// The tree `onto`, with these files as they are in `from`. What stands in their way, such as a
    /// link in place of their folder, goes back too.
    pub fn restore(&self, onto: &Tree, from: &Tree, paths: &[impl AsRef<str>]) -> Result<Tree> {
        step("put files back", || {
            let (state, wanted) = (self.store.state(*onto)?, self.store.state(*from)?);
            let mut merger = Merger::new(&self.store, &*state);
            for (path, entry) in self.entries_to_restore(&state, paths) {
                let after = match wanted.files.get(path).map_or(&entry.before, |it| &it.after) {
                    Node::Unsaved { .. } | Node::Unknown => self.project_copy(path)?,
                    known => known.clone(),
                };
                merger
                    .add(path, &Entry { before: entry.after.clone(), after, kind: Kind::Change })?;
            }
            let (Outcome { delta: entries, conflicts, .. }, _) = merger.finish()?;
            if let Some(path) = conflicts.first() {
                return Err(io::Error::other("something else is in its place")).at(path);
            }
            if entries.is_empty() {
                return Ok(*onto);
            }
            self.store.freshen(entries.values())?;
            let record = Record { parent: *onto, entries, ..Record::default() };
            self.store.commit(Id::new(), record, Outlast::PowerCut)
        })
    }

    fn entries_to_restore<'a>(
        &self,
        state: &'a State,
        paths: &[impl AsRef<str>],
    ) -> BTreeMap<&'a Key, &'a Entry> {
        let paths: HashSet<_> = paths.iter().map(AsRef::as_ref).collect();
        let mut entries = BTreeMap::new();
        for (path, entry) in &state.files {
            if entry.kind != Kind::Git && paths.contains(&*self.project.shown(path)) {
                let above = parents(path).filter_map(|dir| state.files.get_key_value(dir));
                entries.extend(above.filter(|(_, it)| it.after.is_leaf()));
                entries.insert(path, entry);
                entries.extend(state.within(path));
            }
        }
        entries
    }

    fn project_copy(&self, path: &Path) -> io::Result<Node> {
        let keep = |meta| self.store.keep(&self.project.root().folder, path, &meta, Keep::Copy);
        self.project.stat(path)?.map_or(Ok(Node::Absent), keep)
    }

    pub(crate) fn carry_onto(&self, onto: Tree, changes: ChangeSet) -> io::Result<ChangeSet> {
        self.rebase(onto, changes).map(|(changes, _)| changes)
    }

    /// The same work on another base, and the paths where it conflicts.
    fn rebase(&self, onto: Tree, changes: ChangeSet) -> io::Result<(ChangeSet, Vec<String>)> {
        if changes.base == onto || changes.record.is_none() {
            return Ok((ChangeSet { base: onto, ..changes }, Vec::new()));
        }
        let (state, work) = (self.store.state(onto)?, self.store.state(changes.tree())?);
        let mut merger = Merger::new(&self.store, &*state);
        // Two histories do not merge file by file. Their commits live on as their content.
        let entries =
            work.record.entries.iter().filter(|(_, it)| it.kind != Kind::Git || !state.used_git);
        for (path, entry) in entries {
            merger.add(path, entry)?;
        }
        let (outcome, _) = merger.finish()?;
        let record = Record {
            parent: onto,
            includes: changes.record,
            entries: outcome.delta,
            left_behind: work.record.left_behind.clone(),
            caught_up: false,
        };
        let Tree(record) = self.store.commit(Id::new(), record, Outlast::PowerCut)?;
        Ok((ChangeSet { base: onto, record }, self.shown(&outcome.conflicts)))
    }

    pub(crate) fn shown<'a>(&self, paths: impl IntoIterator<Item = &'a Key>) -> Vec<String> {
        paths.into_iter().map(|path| self.project.shown(path)).collect()
    }
}

/// What a tree does not speak of is the project's, which only a landing has to look at.
impl Ground for &State {
    const KEEPS_IGNORED: bool = false;

    fn current(&mut self, path: &Path, entry: &Entry) -> io::Result<Node> {
        Ok(self.files.get(path).map_or(&entry.before, |it| &it.after).clone())
    }

    fn shape(&self, path: &Path) -> io::Result<Node> {
        Ok(self.files.get(path).map_or(Node::PARENT, |it| it.after.clone()))
    }

    fn is_occupied(&self, dir: &Path, delta: &Delta) -> io::Result<bool> {
        Ok(self.within(dir).any(|(path, entry)| delta.get(path).unwrap_or(entry).after.exists()))
    }
}
