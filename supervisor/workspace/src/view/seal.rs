//! Reads a dead view back as a record. All that a view holds is hostile.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::io;
use std::mem::take;
use std::path::Path;

use parking_lot::Mutex;
use rustix::fs::FileType;

use super::base::Base;
use super::classify::{Fate, Rules, Subject, Zone};
use super::copy::Manifest;
use super::overlay;
use super::repoint::{self, Moves};
use super::stack::{Found, Stack};
use crate::disk::{Outlast, Time, read_small};
use crate::folder::{Folder, Meta};
use crate::globs::Globs;
use crate::handles::{Id, ViewId};
use crate::merge::transplant;
use crate::node::{self, Delta, Entry, Key, Kind, Node};
use crate::parallel;
use crate::project::snapshot::Snapshot;
use crate::record::Record;
use crate::store::Keep;
use crate::workspace::Workspace;

#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Changes(&'a Globs),
    Setup,
}

/// Returns the record of all that differs from the view's base, if anything does.
pub(super) fn seal(
    workspace: &Workspace,
    view: &ViewId,
    stack: &Stack<'_>,
    snapshot: &Snapshot,
    purpose: Purpose<'_>,
) -> io::Result<Option<Id>> {
    let copy = view.copy.map(|number| workspace.copy(number));
    let writes = if let Purpose::Changes(writes) = purpose { Some(writes) } else { None };
    let sealer = Sealer {
        workspace,
        stack,
        base: Base { workspace, snapshot, opened: view.opened },
        rules: Rules { stack, writes },
        manifest: copy.as_ref().map(|copy| copy.manifest()).transpose()?,
        moves: copy.as_ref().map(|copy| copy.moves().reversed()).unwrap_or_default(),
        found: Mutex::default(),
        times: Mutex::default(),
    };
    for (number, area) in workspace.project.areas.iter().enumerate() {
        let upper = || overlay::upper(&workspace.view_folder(view.id), number);
        let top = copy.as_ref().map_or_else(upper, |copy| copy.of(&area.at));
        let folder = Folder::open(&top)?;
        if Meta::of(&folder)?.mode & 0o700 != 0o700 {
            rustix::fs::chmod(&top, 0o700.into())?;
        }
        sealer.folder(area.top, Some(&folder), Place::default())?;
    }
    let found = take(&mut *sealer.found.lock());
    let (record, outlast) = match purpose {
        Purpose::Setup => (Record { parent: view.setup_tree(), ..found }, Outlast::Process),
        Purpose::Changes(_) if found.entries.is_empty() && found.left_behind.is_empty() => {
            return Ok(view.start.record);
        }
        Purpose::Changes(_) => (sealer.as_changes(found, view)?, Outlast::PowerCut),
    };
    Ok(workspace.store.commit(view.id, record, outlast)?.0)
}

/// What the folders above say of a path.
#[derive(Clone, Copy, Default)]
struct Place {
    zone: Zone,
    /// In an overlay, a folder above was made anew, so nothing of the old one shows through.
    replaced: bool,
}

struct Sealer<'a> {
    workspace: &'a Workspace,
    stack: &'a Stack<'a>,
    base: Base<'a>,
    rules: Rules<'a>,

    /// Only a copy has one. An overlay's upper layer holds nothing but what was touched.
    manifest: Option<Manifest>,
    moves: Moves,
    found: Mutex<Record>,
    /// When each ignored file was written.
    times: Mutex<HashMap<Key, Time>>,
}

impl Sealer<'_> {
    /// Compares the folder at `dir`. The view has none there if `written` is `None`.
    fn folder(&self, dir: &Path, written: Option<&Folder>, mut place: Place) -> io::Result<()> {
        let mut names =
            BTreeSet::from_iter(written.map(Folder::names).transpose()?.unwrap_or_default());
        let may_lack_names = match (written, &self.manifest) {
            (None, _) => true,
            (Some(folder), Some(manifest)) => !manifest.is_untouched(dir, &Meta::of(folder)?),
            (Some(folder), None) => {
                place.replaced = place.replaced || overlay::is_opaque(folder)?;
                place.replaced
            }
        };
        if may_lack_names && self.stack.find(dir)?.is_dir() {
            let shown = self.stack.children(dir)?.into_keys();
            names.extend(shown.filter(|name| self.was_shown(&dir.join(name))));
        }
        parallel::each(&names, |name| self.visit(&dir.join(name), written, name, place))
    }

    fn was_shown(&self, path: &Path) -> bool {
        let in_copy = self.manifest.as_ref().is_none_or(|manifest| manifest.has(path));
        in_copy && !self.stack.mask.0.contains_key(path)
    }

    fn is_untouched(&self, path: &Path, meta: &Meta) -> bool {
        self.manifest.as_ref().is_some_and(|manifest| manifest.is_untouched(path, meta))
    }

    fn visit(
        &self,
        path: &Path,
        parent: Option<&Folder>,
        name: &OsString,
        mut place: Place,
    ) -> io::Result<()> {
        let name = Path::new(name);
        let meta = parent.map(|it| it.stat(name)).transpose()?.flatten();
        let written = parent.zip(meta.filter(|meta| !overlay::is_whiteout(meta)));
        let untouched = written.is_some_and(|(_, meta)| self.is_untouched(path, &meta));
        let folder = match written {
            Some((parent, meta)) if meta.is_dir() => Some(enter(parent, name, &meta)?),
            _ if untouched => return Ok(()),
            _ => None,
        };
        let before = self.stack.find(path)?;
        let subject =
            Subject { path, before: &before, folder: folder.as_ref(), is_gone: written.is_none() };
        let fate = self.rules.fate(&subject, &mut place.zone);
        match fate {
            Fate::Dropped => return Ok(()),
            Fate::Behind(depth) => {
                if !untouched || self.is_touched_within(path, folder.as_ref())? {
                    self.found.lock().left_behind.insert(Key(path.iter().take(depth).collect()));
                }
                return Ok(());
            }
            Fate::Kept(_) | Fate::PartlyBehind => {}
        }
        if folder.is_some() || before.is_dir() {
            self.folder(path, folder.as_ref(), place)?;
        }
        match fate {
            Fate::Kept(kind) if !(untouched || (folder.is_some() && before.is_dir())) => {
                let after = self.keep(path, written.map(|(parent, meta)| (parent, name, meta)))?;
                let modified = written.map(|(_, meta)| meta.modified);
                self.compare(path, &before, Entry { before: Node::Unknown, after, kind }, modified)
            }
            _ => Ok(()),
        }
    }

    fn is_touched_within(&self, dir: &Path, folder: Option<&Folder>) -> io::Result<bool> {
        let Some(folder) = folder else { return Ok(false) };
        for name in folder.names()? {
            let (path, name) = (dir.join(&name), Path::new(&name));
            let Some(meta) = folder.stat(name)?.filter(|meta| self.is_untouched(&path, meta))
            else {
                return Ok(true);
            };
            if meta.is_dir() && self.is_touched_within(&path, Some(&folder.descend(name)?))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Puts what the view has into the store. A FIFO or a socket counts as nothing.
    fn keep(&self, path: &Path, written: Option<(&Folder, &Path, Meta)>) -> io::Result<Node> {
        let Some((parent, name, meta)) = written else { return Ok(Node::Absent) };
        let store = &self.workspace.store;
        match meta.kind {
            FileType::Directory => Ok(Node::Dir { mode: meta.mode | 0o700 }),
            FileType::Symlink => Ok(Node::Link(Key(self.moves.link(&parent.target(name)?)))),
            FileType::RegularFile => {
                let meta = Meta { mode: meta.mode | 0o400, ..meta };
                // Also takes setuid off.
                parent.set_mode(name, meta.mode)?;
                if self.manifest.is_none() {
                    return store.keep(parent, name, &meta, Keep::Link);
                }
                // Only setup's files are kept from a virtualenv, and it always has its `pyvenv.cfg`.
                let in_venv = |_: &Path| self.rules.writes.is_none();
                let moved = repoint::may_hold_paths(path, in_venv)
                    .then(|| self.moves.text(&read_small(parent.file(name))));
                match moved.flatten() {
                    Some(text) => store.write(&text, meta.mode),
                    None => store.keep(parent, name, &meta, Keep::Copy),
                }
            }
            _ => {
                self.found.lock().left_behind.insert(path.into());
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
        let (store, project) = (&self.workspace.store, self.stack.project);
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
        if !is_same && self.rules.writes.is_some() {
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

    /// Changed files become newer than anything built so far. Ignored files keep their order, but
    /// date from when the view opened, since they know nothing of what was changed elsewhere since.
    fn as_changes(&self, mut found: Record, view: &ViewId) -> io::Result<Record> {
        let store = &self.workspace.store;
        self.base.note_heads(&self.stack.tree, &mut found.entries)?;
        store.freshen(found.entries.values())?;
        let written = self.times.lock();
        let times: Vec<_> = BTreeSet::from_iter(written.values()).into_iter().collect();
        for (path, time) in &*written {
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

fn enter(parent: &Folder, name: &Path, meta: &Meta) -> io::Result<Folder> {
    if meta.mode & 0o700 != 0o700 {
        parent.set_mode(name, meta.mode | 0o700)?;
    }
    parent.descend(name)
}
