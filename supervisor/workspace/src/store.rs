//! Where a run keeps file contents, and the records that make up its trees.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustix::fs::FileType;

use crate::disk::{self, Outlast, Time};
use crate::folder::{Folder, Meta};
use crate::handles::{Id, Tree};
use crate::node::{Blob, Delta, Entry, Key, Kind, Node};
use crate::parallel;
use crate::record::{Record, State};

/// Larger files are neither merged as text nor copied to serve as a base.
pub(crate) const MERGEABLE: u64 = 128 << 20;

/// How a file gets into the store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keep {
    Copy,
    /// By a hard link where that works: nobody will write to the original again.
    Link,
}

#[derive(Debug)]
pub(crate) struct Store {
    path: PathBuf,
    folder: OnceLock<Folder>,
    states: Mutex<HashMap<Id, Arc<State>>>,
    unsynced: Mutex<HashSet<Id>>,
}

fn name(id: Id) -> PathBuf {
    id.to_string().into()
}

impl Store {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, folder: OnceLock::new(), states: <_>::default(), unsynced: <_>::default() }
    }

    /// Made on first use, so that a run which changes nothing writes nothing.
    fn folder(&self) -> io::Result<&Folder> {
        if let Some(folder) = self.folder.get() {
            return Ok(folder);
        }
        if !self.path.exists() {
            disk::make_private(&self.path)?;
            for above in self.path.ancestors().skip(1).take(2) {
                File::open(above)?.sync_all()?;
            }
        }
        let folder = Folder::open(&self.path)?;
        Ok(self.folder.get_or_init(|| folder))
    }

    fn record_path(&self, id: Id) -> PathBuf {
        self.path.join(format!("{id}.json"))
    }

    pub(crate) fn has_record(&self, id: Id) -> bool {
        self.record_path(id).exists()
    }

    pub(crate) fn state(&self, tree: Tree) -> io::Result<Arc<State>> {
        let mut unread = Vec::new();
        let mut next = tree;
        let mut state = loop {
            let Some(id) = next.0 else { break Arc::default() };
            if let Some(known) = self.states.lock().get(&id) {
                break known.clone();
            }
            let record: Record = disk::read_json(&self.record_path(id))?;
            next = record.parent;
            unread.push((id, record));
        };
        for (id, record) in unread.into_iter().rev() {
            state = Arc::new(state.then(record));
            self.states.lock().insert(id, state.clone());
        }
        Ok(state)
    }

    /// The states of `tree` and of each tree that it grew from, newest first.
    pub(crate) fn chain(&self, tree: Tree) -> impl Iterator<Item = io::Result<(Id, Arc<State>)>> {
        let mut next = tree;
        std::iter::from_fn(move || {
            let id = next.0.take()?;
            let state = self.state(Tree(Some(id))).inspect(|state| next = state.record.parent);
            Some(state.map(|state| (id, state)))
        })
    }

    pub(crate) fn commit(&self, id: Id, record: Record, outlast: Outlast) -> io::Result<Tree> {
        self.folder()?;
        if outlast == Outlast::PowerCut {
            self.sync(&record.entries)?;
        }
        disk::write_json(&self.record_path(id), &record, outlast)?;
        let state = self.state(record.parent)?.then(record);
        self.states.lock().insert(id, Arc::new(state));
        Ok(Tree(Some(id)))
    }

    /// Makes the files of `delta` durable. Returns whether any was new.
    pub(crate) fn sync(&self, delta: &Delta) -> io::Result<bool> {
        let nodes = delta.values().flat_map(|entry| [&entry.before, &entry.after]);
        let mut unsynced = self.unsynced.lock();
        let blobs = nodes.filter_map(Node::blob).filter(|blob| unsynced.remove(&blob.id));
        let names: Vec<_> = blobs.map(|blob| name(blob.id)).collect();
        drop(unsynced);
        disk::sync_all(self.folder()?, &names).map(|()| !names.is_empty())
    }

    pub(crate) fn sync_names(&self) -> io::Result<()> {
        self.folder()?.readable()?.sync_all()
    }

    /// Deletes a record and the files that it added.
    pub(crate) fn forget(&self, id: Id) -> io::Result<()> {
        let state = self.state(Tree(Some(id)))?;
        self.folder()?.unlink(format!("{id}.json").as_ref())?;
        state.record.entries.values().try_for_each(|entry| self.drop_new(&entry.after))
    }

    /// Deletes a file that was just kept and is not wanted after all.
    pub(crate) fn drop_new(&self, node: &Node) -> io::Result<()> {
        node.blob().map_or(Ok(()), |blob| self.folder()?.unlink(&name(blob.id)))
    }

    /// Keeps what `path` holds, with its modification time.
    pub(crate) fn keep(
        &self,
        from: &Folder,
        path: &Path,
        meta: &Meta,
        how: Keep,
    ) -> io::Result<Node> {
        match meta.kind {
            FileType::Directory => return Ok(Node::Dir { mode: meta.mode }),
            FileType::Symlink => return Ok(Node::Link(Key(from.target(path)?))),
            FileType::RegularFile => {}
            _ => return Ok(Node::Unknown),
        }
        let (id, folder) = (self.new_id(), self.folder()?);
        let may_link = how == Keep::Link && !meta.has_other_names;
        let mut size = meta.size;
        if !may_link || from.link(path, folder, &name(id)).is_err() {
            let copy = folder.create(&name(id), meta.mode | 0o400)?;
            disk::copy(&from.file(path)?, &copy)?;
            rustix::fs::futimens(&copy, &meta.modified.into())?;
            size = copy.metadata()?.len();
        }
        Ok(Node::File(Blob { id, mode: meta.mode, size }))
    }

    pub(crate) fn write(&self, bytes: &[u8], mode: u32) -> io::Result<Node> {
        let id = self.new_id();
        self.folder()?.create(&name(id), mode | 0o400)?.write_all(bytes)?;
        Ok(Node::File(Blob { id, mode, size: bytes.len() as u64 }))
    }

    /// Takes over a file of another store, under the same name.
    pub(crate) fn adopt(&self, from: &Self, node: &Node) -> io::Result<()> {
        let (Some(blob), folder) = (node.blob(), self.folder()?) else { return Ok(()) };
        if !folder.has(&name(blob.id)) && from.link_into(blob, folder, &name(blob.id)).is_err() {
            self.unsynced.lock().insert(blob.id);
            from.copy_into(blob, folder, &name(blob.id), None)?;
        }
        Ok(())
    }

    pub(crate) fn keep_only(&self, wanted: &HashSet<Id>) -> io::Result<()> {
        let ids = self.folder()?.names()?.into_iter();
        let ids = ids.filter_map(|name| Id::try_from(name.into_string().ok()?).ok());
        parallel::each(ids.filter(|id| !wanted.contains(id)), |id| self.folder()?.unlink(&name(id)))
    }

    /// The same content with another mode.
    pub(crate) fn with_mode(&self, blob: Blob, mode: u32) -> io::Result<Node> {
        if blob.mode == mode {
            return Ok(Node::File(blob));
        }
        let id = self.new_id();
        disk::copy(&self.open(blob)?, &self.folder()?.create(&name(id), mode | 0o400)?)?;
        Ok(Node::File(Blob { id, mode, ..blob }))
    }

    fn new_id(&self) -> Id {
        let id = Id::new();
        self.unsynced.lock().insert(id);
        id
    }

    pub(crate) fn open(&self, blob: Blob) -> io::Result<File> {
        self.folder()?.file(&name(blob.id))
    }

    pub(crate) fn read(&self, blob: Blob) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(blob)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    /// The content, if it is text that can be merged.
    pub(crate) fn text(&self, node: &Node) -> io::Result<Option<Vec<u8>>> {
        let bytes = node.blob().filter(|blob| blob.size <= MERGEABLE).map(|blob| self.read(blob));
        Ok(bytes.transpose()?.filter(|bytes| memchr::memchr(0, bytes).is_none()))
    }

    pub(crate) fn link_into(&self, blob: Blob, folder: &Folder, path: &Path) -> io::Result<()> {
        self.folder()?.link(&name(blob.id), folder, path)
    }

    /// Writes a file of its own, modified at `time` or else when the kept one was.
    pub(crate) fn copy_into(
        &self,
        blob: Blob,
        folder: &Folder,
        path: &Path,
        time: Option<Time>,
    ) -> io::Result<File> {
        let (from, to) = (self.open(blob)?, folder.create(path, blob.mode)?);
        disk::copy(&from, &to)?;
        rustix::fs::futimens(&to, &time.unwrap_or(Meta::of(&from)?.modified).into())?;
        Ok(to)
    }

    pub(crate) fn stamp(&self, node: &Node, time: Time) -> io::Result<()> {
        node.blob().map_or(Ok(()), |blob| self.folder()?.set_modified(&name(blob.id), time))
    }

    /// Makes the changed files among `entries` newer than anything that has been built so far.
    pub(crate) fn freshen<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> io::Result<()> {
        let now = Time::now();
        let mut changes = entries.filter(|entry| entry.kind == Kind::Change);
        changes.try_for_each(|entry| self.stamp(&entry.after, now))
    }

    pub(crate) fn same(&self, one: &Node, other: &Node) -> io::Result<bool> {
        Ok(match (one, other) {
            (Node::File(a), Node::File(b)) => a.mode == b.mode && self.same_content(*a, *b)?,
            (Node::Dir { .. }, Node::Dir { .. }) => true,
            (Node::Unknown, _) => false,
            _ => one == other,
        })
    }

    pub(crate) fn same_content(&self, a: Blob, b: Blob) -> io::Result<bool> {
        Ok(a.id == b.id
            || (a.size == b.size && disk::same_bytes(self.open(a)?, self.open(b)?, a.size)?))
    }

    /// Whether `path`, which `meta` describes, holds just what `node` does.
    pub(crate) fn holds(
        &self,
        folder: &Folder,
        path: &Path,
        meta: Option<&Meta>,
        node: &Node,
    ) -> io::Result<bool> {
        let Some(meta) = meta else { return Ok(!node.exists()) };
        Ok(match (node, meta.kind) {
            (Node::Dir { .. }, FileType::Directory) => true,
            (Node::Link(target), FileType::Symlink) => {
                target.as_os_str() == folder.target(path)?.as_os_str()
            }
            (Node::File(blob), FileType::RegularFile) => {
                (blob.mode, blob.size) == (meta.mode, meta.size)
                    && disk::same_bytes(self.open(*blob)?, folder.file(path)?, blob.size)?
            }
            (Node::Unsaved { size, modified }, FileType::RegularFile) => {
                (*size, *modified) == (meta.size, meta.modified)
            }
            _ => false,
        })
    }
}
