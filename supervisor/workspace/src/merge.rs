//! The three-way merge, whether onto a tree or onto the user's files.

use std::collections::BTreeSet;
use std::io;
use std::ops::Bound;
use std::path::Path;

use crate::node::{Delta, Entry, Key, Kind, Node, parents};
use crate::store::Store;
use crate::text::{self, side_by_side};

/// What changes are merged onto.
pub(crate) trait Ground {
    /// Whether an ignored file here stays when another version comes.
    const KEEPS_IGNORED: bool;

    /// What is at `path`. If that is what `entry` has before or after, it may be that very node.
    fn current(&mut self, path: &Path, entry: &Entry) -> io::Result<Node>;

    /// Whether `path` is a folder, absent, or something else.
    fn shape(&self, path: &Path) -> io::Result<Node>;

    /// Whether anything worth keeping is in `dir` that `delta` does not delete.
    fn is_occupied(&self, dir: &Path, delta: &Delta) -> io::Result<bool>;
}

pub(crate) struct Merger<'a, G> {
    store: &'a Store,
    pub ground: G,
    outcome: Outcome,
}

#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// What to do to the ground. Each `before` is what is there now.
    pub delta: Delta,
    /// The changes that met another and merged with it.
    pub merged: BTreeSet<Key>,
    /// Those that did not. They are in `delta` with markers if they are text, and otherwise left out.
    pub conflicts: BTreeSet<Key>,
}

enum Merged {
    Clean(Node),
    Marked(Node),
    Impossible,
}

impl<'a, G: Ground> Merger<'a, G> {
    pub(crate) fn new(store: &'a Store, ground: G) -> Self {
        Self { store, ground, outcome: Outcome::default() }
    }

    /// Merges one entry, on top of those added so far.
    pub(crate) fn add(&mut self, path: &Key, entry: &Entry) -> io::Result<()> {
        let store = self.store;
        if store.same(&entry.before, &entry.after)? {
            return Ok(());
        }
        let ours = match self.outcome.delta.get(path) {
            Some(earlier) => earlier.after.clone(),
            None => self.ground.current(path, entry)?,
        };
        let is_base = ours == entry.before && (ours != Node::Unknown || !G::KEEPS_IGNORED);
        let after = if is_base || store.same(&ours, &entry.before)? {
            entry.after.clone()
        } else if store.same(&ours, &entry.after)?
            || (entry.kind != Kind::Change && G::KEEPS_IGNORED)
        {
            return Ok(());
        } else if entry.kind != Kind::Change {
            entry.after.clone()
        } else {
            let (list, after) = match merge_nodes(store, &entry.before, &ours, &entry.after)? {
                Merged::Clean(node) => (&mut self.outcome.merged, Some(node)),
                Merged::Marked(node) => (&mut self.outcome.conflicts, Some(node)),
                Merged::Impossible => (&mut self.outcome.conflicts, None),
            };
            list.insert(path.clone());
            let Some(after) = after else { return Ok(()) };
            after
        };
        let step = Entry { before: ours, after, kind: entry.kind };
        let step = self.outcome.delta.get(path).map(|earlier| earlier.then(&step)).unwrap_or(step);
        self.outcome.delta.insert(path.clone(), step);
        Ok(())
    }

    /// Makes the result a tree: all that exists has folders above it, and no folder goes while
    /// something is in it.
    pub(crate) fn finish(mut self) -> io::Result<(Outcome, G)> {
        let paths: Vec<_> = self.outcome.delta.keys().cloned().collect();
        for path in paths.iter().rev() {
            let entry = &self.outcome.delta[path];
            if entry.before.is_dir() && !entry.after.is_dir() && self.is_occupied(path)? {
                self.give_up(path);
            }
        }
        let mut folders = BTreeSet::new();
        for path in &paths {
            let exists = self.outcome.delta.get(path).is_some_and(|entry| entry.after.exists());
            if exists && !self.make_parents(path, &mut folders)? {
                self.give_up(path);
            }
        }
        Ok((self.outcome, self.ground))
    }

    fn is_occupied(&self, dir: &Path) -> io::Result<bool> {
        let delta = &self.outcome.delta;
        let after = delta.range::<Path, _>((Bound::Excluded(dir), Bound::Unbounded));
        let mut within = after.take_while(|(path, _)| path.starts_with(dir));
        Ok(within.any(|(_, entry)| entry.after.exists()) || self.ground.is_occupied(dir, delta)?)
    }

    /// Returns false if a file or a link is in the way. `folders` are those known to be in order.
    fn make_parents<'p>(
        &mut self,
        path: &'p Path,
        folders: &mut BTreeSet<&'p Path>,
    ) -> io::Result<bool> {
        let delta = &mut self.outcome.delta;
        let kind = delta[path].kind;
        let unknown: Vec<_> = parents(path).take_while(|dir| !folders.contains(dir)).collect();
        for dir in unknown.into_iter().rev() {
            let planned = delta.get(dir);
            let shape =
                planned.map_or_else(|| self.ground.shape(dir), |it| Ok(it.after.clone()))?;
            if shape.is_leaf() {
                return Ok(false);
            }
            if !shape.exists() {
                let before = planned.map_or(Node::Absent, |entry| entry.before.clone());
                delta.insert(dir.into(), Entry { before, after: Node::PARENT, kind });
            }
            folders.insert(dir);
        }
        Ok(true)
    }

    /// A folder that merely stays, or an ignored file that finds no place, is no conflict.
    fn give_up(&mut self, path: &Key) {
        if self
            .outcome
            .delta
            .remove(path)
            .is_some_and(|it| it.kind == Kind::Change && it.after.exists())
        {
            self.outcome.conflicts.insert(path.clone());
        }
    }
}

/// The edit from `base` to `edited`, made to `other` instead, if it fits there.
pub(crate) fn transplant(
    store: &Store,
    base: &Node,
    edited: &Node,
    other: &Node,
) -> io::Result<Option<Node>> {
    if [base, edited, other].iter().any(|node| node.blob().is_none()) {
        return Ok(None);
    }
    match merge_nodes(store, base, other, edited)? {
        Merged::Clean(node) => Ok(Some(node)),
        Merged::Marked(node) => store.drop_new(&node).map(|()| None),
        Merged::Impossible => Ok(None),
    }
}

fn merge_nodes(store: &Store, base: &Node, ours: &Node, theirs: &Node) -> io::Result<Merged> {
    let (Node::File(a), Node::File(b)) = (ours, theirs) else {
        return mark_deletion(store, ours, theirs);
    };
    let base_blob = base.blob();
    let mode = if base_blob.is_some_and(|base| base.mode == b.mode) { a.mode } else { b.mode };
    let is_base = |side| base_blob.map_or(Ok(false), |base| store.same_content(base, side));
    if is_base(*a)? || store.same_content(*a, *b)? {
        return store.with_mode(*b, mode).map(Merged::Clean);
    }
    if is_base(*b)? {
        return store.with_mode(*a, mode).map(Merged::Clean);
    }
    let (Some(ours), Some(theirs)) = (store.text(ours)?, store.text(theirs)?) else {
        return Ok(Merged::Impossible);
    };
    match store.text(base)?.map(|base| text::merge(&base, [&ours, &theirs])) {
        Some(Ok(text)) => store.write(&text, mode).map(Merged::Clean),
        Some(Err(text)) => store.write(&text, mode).map(Merged::Marked),
        None => store.write(&side_by_side(&ours, &theirs), mode).map(Merged::Marked),
    }
}

/// One side changed a text file and the other deleted it.
fn mark_deletion(store: &Store, ours: &Node, theirs: &Node) -> io::Result<Merged> {
    let text = |node: &Node| if node.exists() { store.text(node) } else { Ok(Some(Vec::new())) };
    match (text(ours)?, text(theirs)?, ours.blob().or(theirs.blob())) {
        (Some(ours), Some(theirs), Some(blob)) => {
            store.write(&side_by_side(&ours, &theirs), blob.mode).map(Merged::Marked)
        }
        _ => Ok(Merged::Impossible),
    }
}
