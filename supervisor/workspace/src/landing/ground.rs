//! The user's files as the ground of a merge.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use crate::folder::{Folder, Meta};
use crate::merge::Ground;
use crate::node::{Delta, Entry, Key, Kind, Node};
use crate::store::{Keep, MERGEABLE};
use crate::workspace::Workspace;

pub(super) struct UsersFiles<'a> {
    workspace: &'a Workspace,
    root: &'a Folder,
    /// What was at each path when the merge looked.
    pub seen: HashMap<Key, Meta>,
}

impl<'a> UsersFiles<'a> {
    pub(super) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, root: &workspace.project.root().folder, seen: HashMap::new() }
    }

    /// Keeps the large and the ignored files that `delta` replaces.
    pub(super) fn save_for_undo(&self, delta: &mut Delta) -> io::Result<()> {
        for (path, entry) in delta {
            if let (Node::Unsaved { .. }, Some(meta)) = (&entry.before, self.seen.get(path)) {
                entry.before = self.workspace.store.keep(self.root, path, meta, Keep::Link)?;
            }
        }
        Ok(())
    }
}

impl Ground for UsersFiles<'_> {
    const KEEPS_IGNORED: bool = true;

    fn current(&mut self, path: &Path, entry: &Entry) -> io::Result<Node> {
        let store = &self.workspace.store;
        let Some(meta) = self.root.stat(path)? else { return Ok(Node::Absent) };
        self.seen.insert(path.into(), meta);
        for node in [&entry.before, &entry.after] {
            if store.holds(self.root, path, Some(&meta), node)? {
                return Ok(node.clone());
            }
        }
        if meta.is_dir() || (entry.kind == Kind::Change && meta.size <= MERGEABLE) {
            store.keep(self.root, path, &meta, Keep::Copy)
        } else {
            Ok(Node::Unknown)
        }
    }

    fn shape(&self, path: &Path) -> io::Result<Node> {
        let shape = |meta: Meta| if meta.is_dir() { Node::PARENT } else { Node::Unknown };
        Ok(self.root.stat(path)?.map_or(Node::Absent, shape))
    }

    /// Caches keep a deleted folder in place, but make way for a file.
    fn is_occupied(&self, dir: &Path, delta: &Delta) -> io::Result<bool> {
        let is_replaced = delta.get(dir).is_some_and(|entry| entry.after.exists())
            || crate::node::parents(dir)
                .any(|it| delta.get(it).is_some_and(|it| it.after.is_leaf()));
        let mut occupied = false;
        self.root.descend(dir)?.scan(|name, is_dir| {
            let path = dir.join(name);
            let may_go = is_replaced && is_dir && self.workspace.project.is_cache(&path);
            occupied |= !delta.contains_key(&*path) && !may_go;
        })?;
        Ok(occupied)
    }
}
