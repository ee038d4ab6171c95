//! One path of a landing. The new version is staged beside it and the old one set aside, so that
//! both placing it and putting it back are renames, which need no room on the disk.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Gid, Uid};
use serde::{Deserialize, Serialize};

use crate::disk::Time;
use crate::error::At;
use crate::folder::{Folder, Meta, Signature};
use crate::handles::Id;
use crate::node::{Delta, Key, Kind, Node, parents};
use crate::store::Store;

/// The error for a file that the user saved after the landing had looked at it.
pub(super) const OVERTAKEN: io::ErrorKind = io::ErrorKind::ResourceBusy;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Placement {
    pub path: Key,
    /// The staged version and the one set aside have this name, with an extension each.
    spare: Key,
    after: Node,
    kind: Kind,
    /// The folder that was there goes once it is empty, after the rest has landed.
    is_emptied: bool,
    pub staged: Option<Signature>,
}

/// The steps that carry out `delta`, in order.
pub(super) fn plan(id: Id, delta: &Delta) -> Vec<Placement> {
    let is_new_dir = |dir: &&Path| delta.get(*dir).is_some_and(|it| !it.before.is_dir());
    let is_replaced =
        |dir: &Path| delta.get(dir).is_some_and(|it| it.before.is_dir() && it.after.is_leaf());
    let steps = delta.iter().filter(|(path, entry)| {
        let stays = entry.before == entry.after || (entry.before.is_dir() && entry.after.is_dir());
        !stays && !parents(path).any(is_replaced)
    });
    let placements = steps.enumerate().map(|(number, (path, entry))| {
        let shelf = parents(path).find(|dir| !is_new_dir(dir)).unwrap_or("".as_ref());
        Placement {
            path: path.clone(),
            spare: Key(shelf.join(format!(".ganger-{id}-{number}"))),
            after: entry.after.clone(),
            kind: entry.kind,
            is_emptied: entry.before.is_dir() && !entry.after.exists(),
            staged: None,
        }
    });
    placements.collect()
}

impl Placement {
    fn new_name(&self) -> PathBuf {
        self.spare.with_extension("new")
    }

    fn old_name(&self) -> PathBuf {
        self.spare.with_extension("old")
    }

    /// The staged file, if there is one whose content has to be synced.
    pub(super) fn staged_file(&self) -> Option<PathBuf> {
        self.after.blob().map(|_| self.new_name())
    }

    pub(super) fn stage(&mut self, root: &Folder, store: &Store, now: Time) -> io::Result<()> {
        let new = self.new_name();
        match &self.after {
            Node::File(blob) => {
                store
                    .copy_into(*blob, root, &new, (self.kind == Kind::Change).then_some(now))
                    .at(&self.path)?;
            }
            Node::Link(target) => root.symlink(&new, target)?,
            _ => return Ok(()),
        }
        self.adopt(root, &new)?;
        self.staged = root.stat(&new)?.map(|meta| meta.signature());
        Ok(())
    }

    /// Gives what was just made to the owner of what it replaces. Root gives it to the owner of the
    /// folder otherwise.
    fn adopt(&self, root: &Folder, made: &Path) -> io::Result<()> {
        let mut like = root.stat(&self.path)?;
        if like.is_none() && rustix::process::geteuid().is_root() {
            like = root.stat(self.spare.parent().unwrap_or("".as_ref()))?;
        }
        if let Some(Meta { owner: (user, group), .. }) = like {
            let (user, group) = (Some(Uid::from_raw(user)), Some(Gid::from_raw(group)));
            // A plain user cannot always do this, just as their editor could not.
            let _ = root.with(made, |at, name| {
                rustix::fs::chownat(at, name, user, group, AtFlags::SYMLINK_NOFOLLOW)
            });
        }
        Ok(())
    }

    pub(super) fn place(&self, root: &Folder, seen: &HashMap<Key, Meta>) -> io::Result<()> {
        if self.is_emptied {
            return Ok(());
        }
        let present = root.stat(&self.path)?;
        if present.map(|it| it.signature()) != seen.get(&self.path).map(Meta::signature) {
            return Err(io::Error::new(OVERTAKEN, "it keeps changing")).at(&self.path);
        }
        // With a link in place of a rename, the file is never missing.
        let link =
            || self.staged.is_some() && root.link(&self.path, root, &self.old_name()).is_ok();
        if present.is_some() && !link() {
            root.rename(&self.path, &self.old_name())?;
        }
        match self.after {
            Node::Dir { mode } => {
                root.make_dir(&self.new_name(), mode)?;
                self.adopt(root, &self.new_name())?;
                root.rename(&self.new_name(), &self.path)
            }
            _ if self.staged.is_some() => root.rename(&self.new_name(), &self.path),
            _ => Ok(()),
        }
    }

    /// Undoes `place`, however far it got. What the user has written there since stays.
    pub(super) fn put_back(&self, root: &Folder) -> io::Result<()> {
        let old = root.stat(&self.old_name())?;
        let mut is_free = match root.stat(&self.path)? {
            None => true,
            Some(meta) if meta.is_dir() => {
                self.after.is_dir() && root.remove_empty(&self.path).is_ok()
            }
            Some(meta) => Some(meta.signature()) == self.staged,
        };
        if is_free && old.is_none_or(|old| old.is_dir()) {
            root.unlink(&self.path)?;
        }
        is_free &= old.is_some();
        if is_free {
            root.rename(&self.old_name(), &self.path)?;
        }
        self.unstage(root)?;
        // A folder that cannot go back is left where the user can find it.
        if old.is_some_and(|old| old.is_dir()) { Ok(()) } else { root.unlink(&self.old_name()) }
    }

    pub(super) fn unstage(&self, root: &Folder) -> io::Result<()> {
        root.remove_all(&self.new_name())
    }

    /// Deletes the old version, once the landing has happened.
    pub(super) fn settle(&self, root: &Folder) -> io::Result<()> {
        root.remove_all(&self.old_name())
    }

    /// Comes after all in the folder has settled. It stays if the user has put something in it.
    pub(super) fn remove_if_emptied(&self, root: &Folder) {
        if self.is_emptied {
            let _ = root.remove_empty(&self.path);
        }
    }
}
