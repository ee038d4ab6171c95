//! A view as an overlay: records become layers of hard links and whiteouts.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ganger_sandbox::Mount;
use rustix::fs::{FileType, Mode, mknodat};

use super::stack::{Stack, decided, is_covered};
use crate::disk;
use crate::error::At;
use crate::folder::{Folder, Meta};
use crate::handles::{Id, Tree, ViewId};
use crate::node::{Key, Node, parents};
use crate::record::State;
use crate::workspace::Workspace;

/// How many layers of one size are squashed into one of the next size.
const FAN: usize = 8;

/// The name of each area's folder in a layer.
const AREAS: [&str; 2] = ["files", "git"];

pub(super) fn upper(view_folder: &Path, area: usize) -> PathBuf {
    view_folder.join(AREAS[area])
}

/// Whether a folder of an upper layer replaces the one below, instead of adding to it.
pub(super) fn is_opaque(folder: &Folder) -> io::Result<bool> {
    let mut value = [0];
    let found = rustix::fs::fgetxattr(folder.readable()?, "user.overlay.opaque", &mut value);
    Ok(found.is_ok() && value == *b"y")
}

/// Workers can make no device, so any is the overlay's mark of a deletion.
pub(super) fn is_whiteout(meta: &Meta) -> bool {
    meta.kind == FileType::CharacterDevice
}

impl Workspace {
    pub(super) fn overlays(&self, view: &ViewId, stack: &Stack<'_>) -> io::Result<Vec<Mount>> {
        let folder = self.view_folder(view.id);
        let mut layers = Vec::from_iter(self.mask_layer(&folder.join("mask"), stack)?);
        layers.extend(self.layers(view.start.tree())?);
        layers.extend(self.layers(view.setup_tree())?);
        let areas = self.project.areas.iter().enumerate().map(|(number, area)| {
            let upper = upper(&folder, number);
            let work = upper.with_extension("work");
            disk::make_private(&work)?;
            // The top of an overlay has the mode of its upper folder.
            rustix::fs::mkdir(&upper, (Meta::of(&area.folder)?.mode | 0o700).into()).at(&upper)?;
            let layers = layers.iter().map(|layer| layer.join(AREAS[number]));
            let layers = layers.chain([area.at.clone()]).collect();
            Ok(Mount::Overlay { at: area.at.clone(), layers, upper, work })
        });
        areas.collect()
    }

    /// Hidden files are whiteouts, so that `git add .` finds nothing in their place.
    fn mask_layer(&self, path: &Path, stack: &Stack<'_>) -> io::Result<Option<PathBuf>> {
        let mut layer = None;
        for (secret, instead) in &stack.mask.0 {
            if !stack.find(secret)?.exists() {
                continue;
            }
            let layer = match &mut layer {
                Some(layer) => layer,
                None => layer.insert(Layer::new(self, path, &stack.tree)?),
            };
            match instead {
                Some(text) => layer.write(secret, text)?,
                None => layer.put(secret, &Node::Absent)?,
            }
        }
        Ok(layer.map(|_| path.into()))
    }

    /// The layers of a tree, top first. They follow the digits of its depth in base [`FAN`], so
    /// they are few and trees share them. The top record is never squashed, as it may be one of
    /// very many with the same parent.
    fn layers(&self, tree: Tree) -> io::Result<Vec<PathBuf>> {
        let mut layers = Vec::new();
        let mut next = tree;
        while let Some(id) = next.0 {
            let mut span = 1;
            let depth = self.store.state(next)?.depth;
            while next != tree && depth.is_multiple_of(span * FAN) {
                span *= FAN;
            }
            let path = self.scratch().join(format!("{id}-{span}"));
            let mut built = self.views.layers.lock();
            next = match built.get(&path) {
                Some(below) => *below,
                None => self.build_layer(&path, id, span)?,
            };
            built.insert(path.clone(), next);
            layers.push(path);
        }
        Ok(layers)
    }

    /// Builds one layer from the `span` records that end in `top`, and returns the tree below them.
    fn build_layer(&self, path: &Path, top: Id, span: usize) -> io::Result<Tree> {
        let mut below = Tree(Some(top));
        let state = self.store.state(below)?;
        let mut paths = BTreeSet::<Key>::new();
        for link in self.store.chain(below).take(span) {
            let (_, state) = link?;
            paths.extend(state.record.entries.keys().cloned());
            below = state.record.parent;
        }
        let under = self.store.state(below)?;
        disk::remove_tree(path)?;
        let mut layer = Layer::new(self, path, &state)?;
        for path in paths.iter().filter(|path| !is_covered(&state, path)) {
            let node = &state.files[path].after;
            // A whiteout with nothing under it can show up in a listing.
            let is_needed = node.exists()
                || match decided(&under, path) {
                    Some(node) => node.exists(),
                    None => self.project.stat(path)?.is_some(),
                };
            if is_needed {
                layer.put(path, node)?;
            }
        }
        Ok(below)
    }
}

struct Layer<'a> {
    workspace: &'a Workspace,
    state: &'a State,
    folder: Folder,
    made: HashSet<PathBuf>,
}

impl<'a> Layer<'a> {
    fn new(workspace: &'a Workspace, path: &Path, state: &'a State) -> io::Result<Self> {
        let areas = &AREAS[..workspace.project.areas.len()];
        areas.iter().try_for_each(|area| disk::make_private(&path.join(area)))?;
        Ok(Self { workspace, state, folder: Folder::open(path)?, made: HashSet::new() })
    }

    fn put(&mut self, path: &Path, node: &Node) -> io::Result<()> {
        let place = self.make_way(path)?;
        match node {
            Node::Dir { .. } => self.make_dir(path),
            Node::Link(target) => self.folder.symlink(&place, target),
            Node::File(blob) => self.workspace.store.link_into(*blob, &self.folder, &place),
            Node::Absent => self.folder.with(&place, |at, name| {
                mknodat(at, name, FileType::CharacterDevice, Mode::empty(), 0)
            }),
            Node::Unsaved { .. } | Node::Unknown => Ok(()),
        }
    }

    fn write(&mut self, path: &Path, text: &str) -> io::Result<()> {
        let place = self.make_way(path)?;
        self.folder.create(&place, 0o644)?.write_all(text.as_bytes())
    }

    /// Makes the folders above `path`, and returns its place in the layer.
    fn make_way(&mut self, path: &Path) -> io::Result<PathBuf> {
        let missing: Vec<_> = parents(path).take_while(|it| !self.made.contains(*it)).collect();
        missing.into_iter().rev().try_for_each(|dir| self.make_dir(dir))?;
        Ok(self.place(path))
    }

    fn make_dir(&mut self, path: &Path) -> io::Result<()> {
        let mode = match decided(self.state, path) {
            Some(Node::Dir { mode }) => mode,
            _ => self.workspace.project.stat(path)?.map_or(0o755, |meta| meta.mode),
        };
        self.made.insert(path.into());
        self.folder.make_dir(&self.place(path), mode)
    }

    fn place(&self, path: &Path) -> PathBuf {
        let (area, inner) = self.workspace.project.split(path);
        Path::new(AREAS[area]).join(inner)
    }
}
