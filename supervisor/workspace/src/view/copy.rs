//! A view as a copy, brought up to date by difference.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use ganger_protocol::value::Tier;
use ganger_sandbox::Mount;
use parking_lot::Mutex;
use rustix::fs::FileType;

use super::repoint::{self, Moves};
use super::stack::{Found, Stack};
use crate::disk::{self, Time, read_small};
use crate::error::{At, if_found};
use crate::folder::{Folder, Meta};
use crate::node::Node;
use crate::parallel;
use crate::project::relative;
use crate::workspace::{Workspace, resolve};

pub(super) struct Copy<'a> {
    workspace: &'a Workspace,
    pub number: usize,
    path: PathBuf,
    /// The folder that `path` stands for. It is above all areas, so relative paths between them hold.
    base: &'a Path,
}

impl<'a> Copy<'a> {
    pub(super) fn new(workspace: &'a Workspace, number: usize, path: PathBuf) -> Self {
        let areas = &workspace.project.areas;
        let mut above = areas[0].at.ancestors().skip(1);
        let base =
            above.find(|it| areas.iter().all(|area| area.at.starts_with(it) && area.at != *it));
        Self { workspace, number, path, base: base.unwrap_or("/".as_ref()) }
    }

    /// Where the copy of `original` is.
    pub(super) fn of(&self, original: &Path) -> PathBuf {
        self.path.join(relative(original, self.base))
    }

    /// Where a sandbox sees the copy of `original`. With namespaces it is mounted in its place.
    pub(super) fn seen_at(&self, original: &Path) -> PathBuf {
        match self.workspace.options.tier {
            Tier::Namespaces => original.into(),
            Tier::Landlock | Tier::Off => self.of(original),
        }
    }

    pub(super) fn moves(&self) -> Moves {
        let areas = self.workspace.project.areas.iter();
        Moves::new(areas.map(|area| (area.at.clone(), self.seen_at(&area.at))))
    }

    pub(super) fn mounts(&self) -> Vec<Mount> {
        let areas = self.workspace.project.areas.iter();
        areas.map(|area| Mount::Bind { at: area.at.clone(), source: self.of(&area.at) }).collect()
    }

    pub(super) fn manifest(&self) -> io::Result<Manifest> {
        let path = self.path.with_extension("list");
        fs::read(&path).at(&path).map(|bytes| Manifest::from_bytes(&bytes))
    }

    pub(super) fn delete(&self) -> io::Result<()> {
        disk::remove_tree(&self.path.with_extension("list"))?;
        disk::remove_tree(&self.path)
    }

    /// Makes `../library` lead where it does from the project, if that is among the `allowed` paths.
    /// A link opens nothing by itself: the sandbox still decides about its target.
    pub(super) fn link_neighbours(&self, allowed: &[PathBuf]) -> io::Result<()> {
        if self.seen_at(self.base) == self.base {
            return Ok(());
        }
        let areas = &self.workspace.project.areas;
        let is_on_the_way = |path: &Path| areas.iter().any(|area| area.at.starts_with(path));
        // The last name may be a link, and is the one that the project knows.
        let place = |path: PathBuf| match path.parent().zip(path.file_name()) {
            Some((folder, name)) => resolve(folder).join(name),
            None => resolve(&path),
        };
        let project = &self.workspace.options.project;
        let mut pending = Vec::from_iter(allowed.iter().map(|path| place(project.join(path))));
        while let Some(path) = pending.pop() {
            if areas.iter().any(|area| path.starts_with(&area.at)) {
                continue;
            }
            if self.base.starts_with(&path) || is_on_the_way(&path) {
                let folder = if path.starts_with(self.base) { &path } else { self.base };
                pending.extend(
                    fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()),
                );
            } else if path.starts_with(self.base)
                && let Some(neighbour) = path.ancestors().take_while(|it| !is_on_the_way(it)).last()
                && !self.of(neighbour).is_symlink()
            {
                disk::remove_tree(&self.of(neighbour))?;
                symlink(neighbour, self.of(neighbour)).at(neighbour)?;
            }
        }
        Ok(())
    }

    /// Tools that search upwards stop at a link to what they may no longer read. And what was a
    /// neighbour may now be part of the copy, which must not be made through its link.
    fn unlink_neighbours(&self) -> io::Result<()> {
        let above = self.workspace.project.areas.iter().flat_map(|it| it.at.ancestors().skip(1));
        // Sorted, a folder comes before those in it.
        for folder in BTreeSet::from_iter(above.filter(|it| it.starts_with(self.base))) {
            for entry in fs::read_dir(self.of(folder)).into_iter().flatten().flatten() {
                if entry.file_type()?.is_symlink() {
                    fs::remove_file(entry.path())?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn bring_up_to_date(&self, stack: &Stack<'_>) -> io::Result<()> {
        let update = Update {
            workspace: self.workspace,
            stack,
            moves: self.moves(),
            old: self.manifest().unwrap_or_default(),
            new: Mutex::default(),
            begun: Time::now(),
            // Nothing here is synced, so a copy from before a reboot is made again.
            salt: hash((self.workspace.boot(), self.seen_at(self.base))),
        };
        self.unlink_neighbours()?;
        for area in &self.workspace.project.areas {
            let place = self.of(&area.at);
            disk::make_private(&place)?;
            let meta = Meta::of(&area.folder)?;
            rustix::fs::chmod(&place, (meta.mode | 0o700).into()).at(&place)?;
            update.folder(area.top, &Folder::open(&place)?, meta.modified)?;
        }
        let path = self.path.with_extension("list");
        fs::write(&path, update.new.lock().to_bytes()).at(&path)
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// No program can set a file's change time, so this differs once the file has been touched.
fn fingerprint(meta: &Meta) -> u64 {
    hash((meta.signature(), meta.changed))
}

/// For the hash of each path that was copied, the fingerprints of the copy and of its source.
#[derive(Debug, Default)]
pub(super) struct Manifest(HashMap<u64, [u64; 2]>);

impl Manifest {
    pub(super) fn has(&self, path: &Path) -> bool {
        self.0.contains_key(&hash(path))
    }

    /// For a folder, this speaks of the names in it.
    pub(super) fn is_untouched(&self, path: &Path, meta: &Meta) -> bool {
        self.0.get(&hash(path)).is_some_and(|[copy, _]| *copy == fingerprint(meta))
    }

    fn to_bytes(&self) -> Vec<u8> {
        let words = self.0.iter().flat_map(|(path, [copy, source])| [path, copy, source]);
        words.flat_map(|word| word.to_le_bytes()).collect()
    }

    fn from_bytes(bytes: &[u8]) -> Self {
        let words: Vec<_> = bytes.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it)).collect();
        Self(
            words
                .as_chunks()
                .0
                .iter()
                .map(|&[path, copy, source]| (path, [copy, source]))
                .collect(),
        )
    }
}

struct Update<'a> {
    workspace: &'a Workspace,
    stack: &'a Stack<'a>,
    moves: Moves,
    old: Manifest,
    new: Mutex<Manifest>,
    begun: Time,
    salt: u64,
}

impl Update<'_> {
    fn folder(&self, dir: &Path, copy: &Folder, modified: Time) -> io::Result<()> {
        let mut wanted = self.stack.children(dir)?;
        wanted.retain(|name, _| self.stack.mask.0.get(&dir.join(name)) != Some(&None));
        for name in copy.names()?.iter().filter(|name| !wanted.contains_key(*name)) {
            copy.remove_all(name.as_ref())?;
        }
        parallel::each(&wanted, |(name, found)| {
            let path = dir.join(name);
            match found.dir_mode() {
                Some(_) if self.workspace.project.is_root_again(&path) => Ok(()),
                Some(mode) => self.subfolder(&path, copy, found, mode | 0o700),
                None => self.leaf(&path, copy, name, found),
            }
        })?;
        // With an old time on it, a change within the same tick of the clock still shows.
        if Meta::of(copy)?.modified != modified {
            copy.set_modified("".as_ref(), modified)?;
        }
        let fingerprints = [fingerprint(&Meta::of(copy)?), 0];
        self.new.lock().0.insert(hash(dir), fingerprints);
        Ok(())
    }

    fn subfolder(&self, path: &Path, parent: &Folder, found: &Found, mode: u32) -> io::Result<()> {
        let name = Path::new(path.file_name().unwrap_or_default());
        let present = parent.stat(name)?.filter(Meta::is_dir);
        if present.is_none() {
            parent.unlink(name)?;
            parent.make_dir(name, mode)?;
        }
        if present.is_none_or(|meta| meta.mode != mode) {
            parent.set_mode(name, mode)?;
        }
        let modified = if let Found::Project(meta) = found { meta.modified } else { self.begun };
        self.folder(path, &parent.descend(name)?, modified)
    }

    fn leaf(&self, path: &Path, parent: &Folder, name: &OsStr, found: &Found) -> io::Result<()> {
        let (name, key) = (Path::new(name), hash(path));
        let source = self.source_fingerprint(path, found)?;
        let present = parent.stat(name)?;
        let mut fingerprints = present.map(|meta| [fingerprint(&meta), source]);
        if fingerprints.is_none() || fingerprints.as_ref() != self.old.0.get(&key) {
            if present.is_some() {
                parent.remove_all(name)?;
            }
            match if_found(self.write(path, parent, name, found)) {
                // A view shows only what the user can read.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                result => drop(result?),
            }
            fingerprints = parent.stat(name)?.map(|meta| [fingerprint(&meta), source]);
        }
        self.new.lock().0.extend(fingerprints.map(|it| (key, it)));
        Ok(())
    }

    fn source_fingerprint(&self, path: &Path, found: &Found) -> io::Result<u64> {
        /// A file this fresh could be written again within one tick, and look the same.
        const FRESH: i64 = 20_000_000;
        let source = match found {
            Found::Project(meta) if meta.changed.0 > self.begun.0 - FRESH => hash(self.begun),
            Found::Project(meta) => fingerprint(meta),
            Found::Tree(Node::File(blob)) | Found::Setup(Node::File(blob)) => {
                hash((blob.id, Meta::of(self.workspace.store.open(*blob)?)?.modified))
            }
            Found::Tree(Node::Link(target)) | Found::Setup(Node::Link(target)) => hash(target),
            _ => 0,
        };
        Ok(hash((source, self.salt, self.stack.mask.0.get(path))))
    }

    fn write(&self, path: &Path, parent: &Folder, name: &Path, found: &Found) -> io::Result<()> {
        if let Some(Some(text)) = self.stack.mask.0.get(path) {
            return parent.create(name, 0o644)?.write_all(text.as_bytes());
        }
        let (original, inner) = self.workspace.project.locate(path);
        let (source, mode) = match found {
            Found::Project(meta) if meta.kind == FileType::Symlink => {
                return parent.symlink(name, &self.moves.link(&original.target(inner)?));
            }
            Found::Tree(Node::Link(target)) | Found::Setup(Node::Link(target)) => {
                return parent.symlink(name, &self.moves.link(target));
            }
            Found::Project(meta) if meta.kind == FileType::RegularFile => {
                (original.file(inner)?, meta.mode)
            }
            Found::Tree(Node::File(blob)) | Found::Setup(Node::File(blob)) => {
                (self.workspace.store.open(*blob)?, blob.mode)
            }
            _ => return Ok(()),
        };
        let mut copy = parent.create(name, mode)?;
        if repoint::may_hold_paths(path, |it| self.stack.find(it).is_ok_and(|it| it.exists())) {
            if let Some(text) = self.moves.text(&read_small(source.try_clone())) {
                return copy.write_all(&text);
            }
            io::Seek::rewind(&mut &source)?;
        }
        disk::copy(&source, &copy)?;
        Ok(rustix::fs::futimens(&copy, &Meta::of(&source)?.modified.into())?)
    }
}
