//! A view as a copy: where it lies, and what lies around it.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ganger_protocol::value::Tier;
use ganger_sandbox::Mount;

use super::manifest::Manifest;
use super::repoint::Moves;
use super::stack::Stack;
use super::update;
use crate::disk;
use crate::error::At;
use crate::project::relative;
use crate::workspace::{Workspace, resolve};

pub(super) struct Copy<'a> {
    pub workspace: &'a Workspace,
    pub number: usize,
    path: PathBuf,
    /// The folder that `path` stands for. It is above all areas, so relative paths between them hold.
    pub base: &'a Path,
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

    fn manifest_path(&self) -> PathBuf {
        self.path.with_extension("list")
    }

    pub(super) fn manifest(&self) -> io::Result<Manifest> {
        let path = self.manifest_path();
        fs::read(&path).at(&path).map(|bytes| Manifest::from_bytes(&bytes))
    }

    pub(super) fn delete(&self) -> io::Result<()> {
        disk::remove_tree(&self.manifest_path())?;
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
        self.unlink_neighbours()?;
        let manifest = update::update(self, stack)?;
        fs::write(self.manifest_path(), manifest.to_bytes()).at(&self.manifest_path())
    }
}
