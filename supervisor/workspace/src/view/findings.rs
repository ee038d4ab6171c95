//! Makes a record of the paths that were written in a view, and keeps their content in the store.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;

use parking_lot::Mutex;
use rustix::fs::FileType;

use super::base::Base;
use super::copy::Copy;
use super::repoint::{self, Moves};
use super::seal::Purpose;
use super::stack::{Found, Stack};
use crate::disk::{Time, read_small};
use crate::folder::{Folder, Meta};
use crate::handles::ViewId;
use crate::merge::transplant;
use crate::node::{self, Delta, Entry, Key, Kind, Node};
use crate::record::Record;
use crate::store::Keep;

pub(super) struct Findings<'a> {
    base: Base<'a>,
    stack: &'a Stack<'a>,
    is_setup: bool,
    is_copy: bool,
    /// From the copy back to the project.
    moves: Moves,
    found: Mutex<Record>,
    /// When each ignored file was written.
    times: Mutex<HashMap<Key, Time>>,
}

impl<'a> Findings<'a> {
    pub(super) fn new(
        base: Base<'a>,
        stack: &'a Stack<'a>,
        purpose: Purpose<'_>,
        copy: Option<&Copy<'_>>,
    ) -> Self {
        Self {
            base,
            stack,
            is_setup: matches!(purpose, Purpose::Setup),
            is_copy: copy.is_some(),
            moves: copy.map(|copy| copy.moves().reversed()).unwrap_or_default(),
            found: Mutex::default(),
            times: Mutex::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        let found = self.found.lock();
        found.entries.is_empty() && found.left_behind.is_empty()
    }

    pub(super) fn leave_behind(&self, path: &Path) {
        self.found.lock().left_behind.insert(path.into());
    }

    /// `written` is the view's folder above `path` and what it has there, if anything.
    pub(super) fn add(
        &self,
        path: &Path,
        kind: Kind,
        shown: &Found,
        written: Option<(&Folder, Meta)>,
    ) -> io::Result<()> {
        let entry = Entry { before: Node::Unknown, after: self.keep(path, written)?, kind };
        self.compare(path, shown, entry, written.map(|(_, meta)| meta.modified))
    }

    /// Puts what the view has into the store. A FIFO or a socket counts as nothing.
    fn keep(&self, path: &Path, written: Option<(&Folder, Meta)>) -> io::Result<Node> {
        let Some((parent, meta)) = written else { return Ok(Node::Absent) };
        let name = Path::new(path.file_name().unwrap_or_default());
        let store = &self.base.workspace.store;
        match meta.kind {
            FileType::Directory => Ok(Node::Dir { mode: meta.mode | 0o700 }),
            FileType::Symlink => Ok(Node::Link(Key(self.moves.link(&parent.target(name)?)))),
            FileType::RegularFile => {
                let meta = Meta { mode: meta.mode | 0o400, ..meta };
                // Also takes setuid off.
                parent.set_mode(name, meta.mode)?;
                if !self.is_copy {
                    return store.keep(parent, name, &meta, Keep::Link);
                }
                // Only setup's files are kept from a virtualenv, and it always has its `pyvenv.cfg`.
                let in_venv = |_: &Path| self.is_setup;
                let moved = repoint::may_hold_paths(path, in_venv)
                    .then(|| self.moves.text(&read_small(parent.file(name))));
                match moved.flatten() {
                    Some(text) => store.write(&text, meta.mode),
                    None => store.keep(parent, name, &meta, Keep::Copy),
                }
            }
            _ => {
                self.leave_behind(path);
                Ok(Node::Absent)
            }
        }
    }

    /// Records `entry`, with its `before` filled in, unless the view showed the same at the start.
    fn compare(
        &self,
        path: &Path,
        shown: &Found,
        mut entry: Entry,
        modified: Option<Time>,
    ) -> io::Result<()> {
        let (store, project) = (&self.base.workspace.store, self.stack.project);
        let is_same = match shown {
            Found::Tree(node) | Found::Setup(node) => store.same(node, &entry.after)?,
            Found::Project(meta)
                if !matches!(
                    meta.kind,
                    FileType::RegularFile | FileType::Symlink | FileType::Directory
                ) =>
            {
                !entry.after.exists()
            }
            Found::Project(meta) => {
                let (folder, inner) = project.locate(path);
                store.holds(folder, inner, Some(meta), &entry.after)?
            }
            Found::Absent => !entry.after.exists(),
        };
        if !is_same && !self.is_setup {
            entry.before = match shown {
                Found::Tree(node) => node.clone(),
                _ => self.base.of(path, entry.kind)?,
            };
            // What setup wrote in one of the project's files is no part of the task's edit.
            if let Found::Setup(made) = shown
                && let Some(own) = transplant(store, made, &entry.after, &entry.before)?
            {
                entry.after = own;
            }
        }
        if is_same
            || (!matches!(shown, Found::Setup(_)) && store.same(&entry.before, &entry.after)?)
        {
            return store.drop_new(&entry.after);
        }
        if let (Kind::Ignored { .. }, Some(modified)) = (entry.kind, modified) {
            self.times.lock().insert(path.into(), modified);
        }
        self.found.lock().entries.insert(path.into(), entry);
        Ok(())
    }

    pub(super) fn into_setup(self, view: &ViewId) -> Record {
        Record { parent: view.setup_tree(), ..self.found.into_inner() }
    }

    /// Changed files become newer than anything built so far. Ignored files keep their order, but
    /// date from when the view opened, since they know nothing of what was changed elsewhere since.
    pub(super) fn into_changes(self, view: &ViewId) -> io::Result<Record> {
        let mut found = self.found.into_inner();
        let store = &self.base.workspace.store;
        self.base.note_heads(&self.stack.tree, &mut found.entries)?;
        store.freshen(found.entries.values())?;
        let written = self.times.into_inner();
        let times: Vec<_> = BTreeSet::from_iter(written.values()).into_iter().collect();
        for (path, time) in &written {
            let rank = times.partition_point(|other| *other < time) as i64;
            store.stamp(&found.entries[path].after, Time(view.opened.0 + rank))?;
        }
        let carried = view.start.record.map(|_| &self.stack.tree.record);
        let mut entries = carried.map_or_else(Delta::new, |record| record.entries.clone());
        node::compose(&mut entries, found.entries);
        let left_behind = found.left_behind;
        Ok(Record {
            parent: view.start.base,
            includes: view.start.record,
            entries,
            left_behind,
            caught_up: false,
        })
    }
}
