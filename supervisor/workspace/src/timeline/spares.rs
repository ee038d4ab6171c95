//! Copies of ignored files, against their being deleted. Edits to them are no part of a snapshot,
//! since the user's own programs write their logs and databases during a turn.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::walk::{copy_or_recognise, unsaved};
use crate::folder::{Meta, Signature};
use crate::node::{Delta, Entry, Key, Kind, Node};
use crate::project::Project;
use crate::project::secrets::is_within_secret;
use crate::workspace::Workspace;

const ROOM: u64 = 32 << 20;
/// A folder with more in it is a build's, and too much to walk before each turn.
const MOST_IN_FOLDER: usize = 256;
/// Each is looked at before and after every turn.
const MOST: usize = 1024;
/// These come and go with the program that owns them, and an old one would mislead it.
const PASSING: [&str; 6] = ["-journal", "-wal", "-shm", ".lock", ".pid", ".swp"];

type Found = (PathBuf, Meta);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Spares(HashMap<Key, Spare>);

#[derive(Serialize, Deserialize)]
struct Spare {
    node: Node,
    signature: Signature,
    kind: Kind,
}

impl Spares {
    pub(super) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.0.values().map(|spare| &spare.node)
    }

    /// Gives up the copies of the files that have gone, as the record of that.
    pub(super) fn deletions(&mut self, project: &Project) -> Delta {
        let gone = self.0.extract_if(|path, _| matches!(project.stat(path), Ok(None)));
        gone.map(|(path, it)| (path, Entry { before: it.node, after: Node::Absent, kind: it.kind }))
            .collect()
    }

    /// Copies each of these files and folders whole or not at all, the smallest first. Returns the
    /// copies that are out of date.
    pub(super) fn renew(&mut self, workspace: &Workspace, tops: Vec<Found>) -> io::Result<Self> {
        let (project, mut old, mut room) = (&workspace.project, std::mem::take(self), ROOM);
        let mut groups = choose(project, tops);
        groups.sort_by(|a, b| (a.0, &a.1.0).cmp(&(b.0, &b.1.0)));
        for (size, (top, meta), files) in groups {
            let kind = Kind::Ignored { depth: top.iter().count() };
            let spare = |node, meta: &Meta| Spare { node, signature: meta.signature(), kind };
            let Some(left) = room.checked_sub(size) else {
                self.0.insert(Key(top), spare(unsaved(&meta), &meta));
                continue;
            };
            room = left;
            for (path, meta) in files {
                let is_current =
                    |it: &Spare| it.signature == meta.signature() && it.node.blob().is_some();
                let current =
                    old.0.get(&*path).is_some_and(is_current).then(|| old.0.remove(&*path));
                let node = match current.flatten() {
                    Some(current) => current.node,
                    None => copy_or_recognise(workspace, &project.root().folder, &path, &meta)?,
                };
                self.0.insert(Key(path), spare(node, &meta));
            }
        }
        Ok(old)
    }
}

/// Lists these, from the top of the project down, until there are enough. Each comes with its size.
fn choose(project: &Project, mut tops: Vec<Found>) -> Vec<(u64, Found, Vec<Found>)> {
    tops.sort_by_cached_key(|(path, _)| (path.iter().count(), path.clone()));
    let mut left = MOST;
    let group = |top| {
        let files = list(project, &top);
        left = left.checked_sub(files.as_ref().map_or(1, Vec::len))?;
        let size = files.as_ref().map_or(u64::MAX, |it| it.iter().map(|it| it.1.size).sum());
        Some((size, top, files.unwrap_or_default()))
    };
    tops.into_iter().filter(|it| is_wanted(project, it)).map_while(group).collect()
}

fn is_wanted(project: &Project, (path, meta): &Found) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    !(PASSING.iter().any(|end| name.ends_with(end.as_bytes()))
        || path.ends_with(".git")
        || is_within_secret(path)
        || (meta.is_dir() && project.is_cache(path)))
}

/// `top` and all that is in it, unless that is too much.
fn list(project: &Project, top: &Found) -> Option<Vec<Found>> {
    let (mut found, mut next) = (vec![top.clone()], 0);
    while let Some((dir, meta)) = found.get(next).cloned() {
        next += 1;
        if meta.is_dir() {
            let folder = project.descend(&dir).ok()?;
            let names =
                folder.names().ok().filter(|it| found.len() + it.len() <= MOST_IN_FOLDER)?;
            let look = |name| Some((dir.join(name), folder.stat(Path::new(name)).ok()??));
            found.extend(names.iter().filter_map(look).filter(|it| is_wanted(project, it)));
        }
    }
    Some(found)
}
