//! Finds what has changed in the project since it was last walked.
//!
//! It covers what counts as a change anywhere: not ignored files, caches, secrets or git's data.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use crate::disk::Time;
use crate::folder::{Folder, Meta, Signature};
use crate::node::{Delta, Entry, Key, Kind, Node};
use crate::project::secrets::is_within_secret;
use crate::store::{Keep, MERGEABLE};
use crate::workspace::Workspace;

/// Past this much content, files are only recognised.
const ROOM: u64 = 2 << 30;
const DEEPEST: usize = 128;
/// A file this fresh could be written again within one tick of the clock, and look the same.
const FRESH: i64 = 20_000_000;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Files {
    seen: BTreeMap<Key, Seen>,
    /// Whatever last changed before this was seen as it is.
    settled: Option<Time>,
}

#[derive(Serialize, Deserialize)]
struct Seen(Node, Signature);

struct Walk<'a> {
    workspace: &'a Workspace,
    old: &'a Files,
    seen: BTreeMap<Key, Seen>,
    delta: Delta,
    /// Of all that was seen before, under any name.
    signatures: HashSet<Signature>,
    room: u64,
}

impl Files {
    pub(super) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.seen.values().map(|Seen(node, _)| node)
    }

    pub(super) fn catch_up(&mut self, workspace: &Workspace) -> io::Result<Delta> {
        let (project, settled) = (&workspace.project, Some(Time(Time::now().0 - FRESH)));
        let used: u64 = self.nodes().filter_map(Node::blob).map(|blob| blob.size).sum();
        let mut walk = Walk {
            workspace,
            old: self,
            seen: BTreeMap::new(),
            delta: Delta::new(),
            signatures: self.seen.values().map(|Seen(_, signature)| *signature).collect(),
            room: ROOM.saturating_sub(used),
        };
        walk.folder(&project.prefix, &project.descend(&project.prefix)?, false)?;
        let Walk { seen, mut delta, .. } = walk;
        for (path, Seen(node, _)) in self.seen.iter().filter(|(path, _)| !seen.contains_key(*path))
        {
            // One that is still there has only come to be ignored.
            if matches!(project.stat(path), Ok(None)) {
                delta.insert(path.clone(), change(node.clone(), Node::Absent));
            }
        }
        *self = Self { seen, settled };
        Ok(delta)
    }
}

impl Walk<'_> {
    /// In a folder that is `set_aside`, only what git tracks counts.
    fn folder(&mut self, dir: &Path, folder: &Folder, set_aside: bool) -> io::Result<()> {
        let project = &self.workspace.project;
        for name in folder.names().unwrap_or_default().iter().filter(|name| *name != ".git") {
            let (path, name) = (dir.join(name), Path::new(name));
            let Ok(Some(meta)) = folder.stat(name) else { continue };
            let set_aside = set_aside
                || project.ignores(&path, meta.is_dir())
                || is_within_secret(&path)
                || (meta.is_dir() && project.is_cache(&path));
            if (set_aside && !project.tracks(&path)) || project.in_git(&path).is_some() {
                continue;
            }
            self.visit(&path, folder, name, &meta)?;
            if meta.is_dir()
                && path.iter().count() < DEEPEST
                && let Ok(inner) = folder.descend(name)
            {
                self.folder(&path, &inner, set_aside)?;
            }
        }
        Ok(())
    }

    fn visit(&mut self, path: &Path, folder: &Folder, name: &Path, meta: &Meta) -> io::Result<()> {
        let (old, signature) = (self.old.seen.get(path), meta.signature());
        let is_settled = Some(meta.changed) < self.old.settled;
        let holds =
            |node| self.workspace.store.holds(folder, name, Some(meta), node).unwrap_or(false);
        let node = match old {
            Some(Seen(node, was)) if (is_settled && *was == signature) || holds(node) => {
                node.clone()
            }
            _ => {
                let node = self.keep(folder, name, meta)?;
                let before = old.map_or(Node::Absent, |Seen(node, _)| node.clone());
                // An old file that was not moved here used to be ignored. An undo must not delete it.
                let came_to_light =
                    old.is_none() && is_settled && !self.signatures.contains(&signature);
                if before != node && !came_to_light {
                    self.delta.insert(path.into(), change(before, node.clone()));
                }
                node
            }
        };
        if node.exists() {
            self.seen.insert(path.into(), Seen(node, signature));
        }
        Ok(())
    }

    /// A FIFO or a socket counts as nothing.
    fn keep(&mut self, folder: &Folder, name: &Path, meta: &Meta) -> io::Result<Node> {
        let unsaved = Node::Unsaved { size: meta.size, modified: meta.modified };
        if meta.kind == FileType::RegularFile && meta.size > MERGEABLE.min(self.room) {
            return Ok(unsaved);
        }
        self.room = self.room.saturating_sub(meta.size);
        match self.workspace.store.keep(folder, name, meta, Keep::Copy) {
            Ok(Node::Unknown) => Ok(Node::Absent),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Node::Absent),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(unsaved),
            kept => kept,
        }
    }
}

fn change(before: Node, after: Node) -> Entry {
    Entry { before, after, kind: Kind::Change }
}
