//! The base of a merge: what the user had at a path when a view opened.

use std::io;
use std::path::Path;

use rustix::fs::FileType;

use crate::disk::Time;
use crate::folder::Meta;
use crate::node::{Delta, Entry, Key, Kind, Node, parents};
use crate::project::snapshot::Snapshot;
use crate::record::State;
use crate::store::{Keep, MERGEABLE};
use crate::workspace::Workspace;

pub(super) struct Base<'a> {
    pub workspace: &'a Workspace,
    pub snapshot: &'a Snapshot,
    pub opened: Time,
}

impl Base<'_> {
    /// A file that has not changed since the view opened is its own base.
    pub(super) fn of(&self, path: &Path, kind: Kind) -> io::Result<Node> {
        let Workspace { project, store, .. } = self.workspace;
        let now = project.stat(path)?;
        let unchanged = match now {
            None if kind == Kind::Change && self.may_be_deleted(path) => None,
            None => Some(Node::Absent),
            Some(meta) if meta.is_dir() => Some(Node::Dir { mode: meta.mode }),
            Some(meta) if meta.changed <= self.opened => self.keep(path, &meta, kind)?,
            Some(_) => None,
        };
        unchanged.map_or_else(|| self.snapshot.version(store, path, now.as_ref()), Ok)
    }

    /// A commit moves a branch and leaves `HEAD` alone. So that a landing can tell whether the user
    /// is still on that branch, this adds `HEAD` as it was to the `entries` that were made on `tree`.
    pub(super) fn note_heads(&self, tree: &State, entries: &mut Delta) -> io::Result<()> {
        let project = &self.workspace.project;
        let used_git = entries.values().any(|entry| entry.kind == Kind::Git);
        let Some(main) = project.repository.as_ref().filter(|_| used_git) else { return Ok(()) };
        for repository in project.submodules(main).iter().chain([main]) {
            let head = Key(repository.top.join(&repository.own).join("HEAD"));
            let is_noted = entries.contains_key(&head) || tree.files.contains_key(&head);
            if !is_noted
                && entries.keys().any(|path| repository.holds_refs(path))
                && let Some(meta) = project.stat(&head)?
                && let Some(after) = self.keep(&head, &meta, Kind::Git)?
            {
                let before =
                    if meta.changed <= self.opened { after.clone() } else { Node::Unknown };
                entries.insert(head, Entry { before, after, kind: Kind::Git });
            }
        }
        Ok(())
    }

    fn may_be_deleted(&self, path: &Path) -> bool {
        let mut above = parents(path).chain(["".as_ref()]);
        let nearest = above.find_map(|dir| self.workspace.project.stat(dir).ok().flatten());
        nearest.is_some_and(|folder| folder.changed > self.opened)
    }

    /// Returns `None` if the user saved the file while it was being copied.
    fn keep(&self, path: &Path, meta: &Meta, kind: Kind) -> io::Result<Option<Node>> {
        let Workspace { project, store, .. } = self.workspace;
        let is_needed = match kind {
            Kind::Change => meta.size <= MERGEABLE,
            Kind::Ignored { .. } => false,
            Kind::Git => !path.iter().any(|name| name == "objects"),
        };
        if meta.kind == FileType::RegularFile && !is_needed {
            return Ok(Some(Node::Unsaved { size: meta.size, modified: meta.modified }));
        }
        let (folder, inner) = project.locate(path);
        let kept = store.keep(folder, inner, meta, Keep::Copy)?;
        Ok(project.stat(path)?.filter(|now| now.signature() == meta.signature()).map(|_| kept))
    }
}
