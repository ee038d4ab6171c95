//! Brings a copy up to date by difference.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;

use parking_lot::Mutex;
use rustix::fs::FileType;

use super::copy::Copy;
use super::manifest::{Manifest, fingerprint, hash};
use super::repoint::{self, Moves};
use super::stack::{Found, Stack};
use crate::disk::{self, Time, read_small};
use crate::error::{At, if_found};
use crate::folder::{Folder, Meta};
use crate::node::Node;
use crate::parallel;
use crate::workspace::Workspace;

/// Makes `copy` show `stack`, and returns what it then holds.
pub(super) fn update(copy: &Copy<'_>, stack: &Stack<'_>) -> io::Result<Manifest> {
    let workspace = copy.workspace;
    let update = Update {
        workspace,
        stack,
        moves: copy.moves(),
        old: copy.manifest().unwrap_or_default(),
        new: Mutex::default(),
        begun: Time::now(),
        // Nothing here is synced, so a copy from before a reboot is made again.
        salt: hash((workspace.boot(), copy.seen_at(copy.base))),
    };
    for area in &workspace.project.areas {
        let place = copy.of(&area.at);
        disk::make_private(&place)?;
        let meta = Meta::of(&area.folder)?;
        rustix::fs::chmod(&place, (meta.mode | 0o700).into()).at(&place)?;
        update.folder(area.top, &Folder::open(&place)?, meta.modified)?;
    }
    Ok(update.new.into_inner())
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
        self.new.lock().insert(dir, fingerprints);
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
        let name = Path::new(name);
        let source = self.source_fingerprint(path, found)?;
        let present = parent.stat(name)?;
        let mut fingerprints = present.map(|meta| [fingerprint(&meta), source]);
        if fingerprints.is_none() || fingerprints != self.old.get(path) {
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
        if let Some(fingerprints) = fingerprints {
            self.new.lock().insert(path, fingerprints);
        }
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
            let moved = self.moves.text(text.as_bytes());
            return parent
                .create(name, 0o644)?
                .write_all(moved.as_deref().unwrap_or(text.as_bytes()));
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
