//! The steps that make up a tree, and their sum.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::path::Path;

use rpds::RedBlackTreeMapSync;
use serde::{Deserialize, Serialize};

use crate::handles::{Id, Tree};
use crate::node::{Delta, Entry, Key, Kind};

/// One step from a tree to the next.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub parent: Tree,
    /// The record whose work this one carries on or merges.
    pub includes: Option<Id>,
    pub entries: Delta,
    pub left_behind: BTreeSet<Key>,
    /// The entries say what the project holds by now, instead of what the parent holds.
    pub caught_up: bool,
}

/// A record, and the sum of the chain that ends in it. The sums of one chain share their memory.
#[derive(Debug, Default)]
pub(crate) struct State {
    pub record: Record,
    pub depth: usize,
    /// Each entry's `before` is the project's version.
    pub files: RedBlackTreeMapSync<Key, Entry>,
    pub used_git: bool,
}

impl State {
    pub(crate) fn then(&self, record: Record) -> Self {
        let mut files = self.files.clone();
        for (path, entry) in &record.entries {
            let earlier = files.get(path).filter(|_| !record.caught_up);
            let entry = earlier.map_or_else(|| entry.clone(), |earlier| earlier.then(entry));
            files.insert_mut(path.clone(), entry);
        }
        let used_git = self.used_git || record.entries.values().any(|it| it.kind == Kind::Git);
        Self { record, depth: self.depth + 1, files, used_git }
    }

    /// The entries at any depth in `dir`.
    pub(crate) fn within<'a>(
        &'a self,
        dir: &'a Path,
    ) -> impl Iterator<Item = (&'a Key, &'a Entry)> {
        let after = self.files.range::<Path, _>((Bound::Excluded(dir), Bound::Unbounded));
        after.take_while(move |(path, _)| path.starts_with(dir))
    }
}
