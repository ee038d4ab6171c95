//! Finds what has changed in the project since it was last walked.
//!
//! It covers what counts as a change anywhere: not ignored files, caches, secrets or git's data.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use crate::disk::Time;
use crate::folder::{Folder, Meta, Signature};
use crate::node::{Delta, Entry, Key, Kind, Node};
use crate::parallel;
use crate::project::secrets::is_within_secret;
use crate::project::snapshot::LARGEST_COPY;
use crate::store::Keep;
use crate::workspace::Workspace;

/// Past this much content, files are only recognised.
const ROOM: u64 = 2 << 30;
const DEEPEST: usize = 128;
/// A file this fresh could be written again within one tick of the clock, and look the same.
const FRESH: i64 = 20_000_000;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Files {
    seen: HashMap<Key, Seen>,
    /// Whatever last changed before this was seen as it is.
    settled: Option<Time>,
}

/// The flag says that the present walk has found it as it was.
#[derive(Serialize, Deserialize)]
struct Seen(Node, Signature, #[serde(skip)] AtomicBool);

struct Walk<'a> {
    workspace: &'a Workspace,
    old: &'a Files,
    /// What is not as it was.
    seen: Mutex<HashMap<Key, Seen>>,
    delta: Mutex<Delta>,
    /// Of all that was seen before, under any name.
    signatures: OnceLock<HashSet<Signature>>,
    room: AtomicU64,
    set_aside: Mutex<Vec<(PathBuf, Meta)>>,
}

impl Files {
    pub(super) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.seen.values().map(|Seen(node, ..)| node)
    }

    /// Also returns the files and folders that it does not cover.
    pub(super) fn catch_up(
        &mut self,
        workspace: &Workspace,
    ) -> io::Result<(Delta, Vec<(PathBuf, Meta)>)> {
        let (project, settled) = (&workspace.project, Some(Time(Time::now().0 - FRESH)));
        let used: u64 = self.nodes().filter_map(Node::blob).map(|blob| blob.size).sum();
        self.seen.values_mut().for_each(|Seen(.., is_same)| *is_same = false.into());
        let (seen, delta, signatures, set_aside) = Default::default();
        let room = ROOM.saturating_sub(used).into();
        let walk = Walk { workspace, old: self, seen, delta, signatures, room, set_aside };
        walk.folder(&project.prefix, &project.descend(&project.prefix)?, false)?;
        let (seen, mut delta) = (walk.seen.into_inner(), walk.delta.into_inner());
        let set_aside = walk.set_aside.into_inner();
        for (path, Seen(node, ..)) in self.seen.extract_if(|_, it| !it.2.load(Relaxed)) {
            // One that is still there has only come to be ignored.
            if !seen.contains_key(&path) && matches!(project.stat(&path), Ok(None)) {
                delta.insert(path, change(node, Node::Absent));
            }
        }
        self.seen.extend(seen);
        self.settled = settled;
        Ok((delta, set_aside))
    }
}

impl Walk<'_> {
    /// In a folder that `is_set_aside`, only what git tracks counts.
    fn folder(&self, dir: &Path, folder: &Folder, is_set_aside: bool) -> io::Result<()> {
        let project = &self.workspace.project;
        let names = folder.names().unwrap_or_default();
        parallel::each(names.iter().filter(|name| *name != ".git"), |name| {
            let (path, name) = (dir.join(name), Path::new(name));
            let Ok(Some(meta)) = folder.stat(name) else { return Ok(()) };
            // Whether a known file has come to be ignored can wait until it changes.
            if let Some(Seen(_, was, is_same)) = self.old.seen.get(&*path)
                && !meta.is_dir()
                && self.is_settled(&meta)
                && *was == meta.signature()
            {
                is_same.store(true, Relaxed);
                return Ok(());
            }
            let set_aside = is_set_aside
                || project.ignores(&path, meta.is_dir())
                || is_within_secret(&path)
                || (meta.is_dir() && project.is_cache(&path));
            if project.in_git(&path).is_some() {
                return Ok(());
            }
            if set_aside && !project.tracks(&path) {
                self.set_aside.lock().push((path, meta));
                return Ok(());
            }
            self.visit(&path, folder, name, &meta)?;
            if meta.is_dir()
                && path.iter().count() < DEEPEST
                && let Ok(inner) = folder.descend(name)
            {
                self.folder(&path, &inner, set_aside)?;
            }
            Ok(())
        })
    }

    fn is_settled(&self, meta: &Meta) -> bool {
        Some(meta.changed) < self.old.settled
    }

    fn visit(&self, path: &Path, folder: &Folder, name: &Path, meta: &Meta) -> io::Result<()> {
        let (old, signature) = (self.old.seen.get(path).map(|it| &it.0), meta.signature());
        let holds =
            |node| self.workspace.store.holds(folder, name, Some(meta), node).unwrap_or(false);
        let node = match old {
            Some(node) if holds(node) => node.clone(),
            _ => {
                let node = self.keep(folder, name, meta)?;
                let before = old.cloned().unwrap_or(Node::Absent);
                let all_signatures = || self.old.seen.values().map(|it| it.1).collect();
                // An old file that was not moved here used to be ignored. An undo must not delete it.
                let came_to_light = old.is_none()
                    && self.is_settled(meta)
                    && !self.signatures.get_or_init(all_signatures).contains(&signature);
                if before != node && !came_to_light {
                    self.delta.lock().insert(path.into(), change(before, node.clone()));
                }
                node
            }
        };
        if node.exists() {
            self.seen.lock().insert(path.into(), Seen(node, signature, false.into()));
        }
        Ok(())
    }

    fn keep(&self, folder: &Folder, name: &Path, meta: &Meta) -> io::Result<Node> {
        let take_room = || self.room.try_update(Relaxed, Relaxed, |it| it.checked_sub(meta.size));
        if meta.kind == FileType::RegularFile && (meta.size > LARGEST_COPY || take_room().is_err())
        {
            return Ok(unsaved(meta));
        }
        copy_or_recognise(self.workspace, folder, name, meta)
    }
}

/// A FIFO or a socket counts as nothing.
pub(super) fn copy_or_recognise(
    workspace: &Workspace,
    folder: &Folder,
    path: &Path,
    meta: &Meta,
) -> io::Result<Node> {
    match workspace.store.keep(folder, path, meta, Keep::Copy) {
        Ok(Node::Unknown) => Ok(Node::Absent),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Node::Absent),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(unsaved(meta)),
        kept => kept,
    }
}

pub(super) fn unsaved(meta: &Meta) -> Node {
    Node::Unsaved { size: meta.size, modified: meta.modified }
}

fn change(before: Node, after: Node) -> Entry {
    Entry { before, after, kind: Kind::Change }
}
