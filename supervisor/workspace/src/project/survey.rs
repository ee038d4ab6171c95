//! One quick walk of the project, for what views must hide and for what overlays cannot show.

use std::ffi::OsStr;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::thread;

use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::process::{getegid, geteuid};

use super::{CACHE_MARKS, Project, bytes_path, has_cache_name, secrets};
use crate::disk::read_small;
use crate::folder::Meta;

/// Where a virtualenv keeps what is installed in it.
const VENV_FOLDERS: [&str; 5] = ["bin", "include", "lib", "lib64", "share"];

#[derive(Debug, Default)]
pub(crate) struct Survey {
    /// The untracked files and folders that are secret by their names.
    pub secrets: Vec<PathBuf>,
    /// The folders of this repository and of those inside it.
    pub git_folders: Vec<PathBuf>,
    /// The `.git` files that stand for such folders.
    pub git_pointers: Vec<PathBuf>,
    /// The symbolic links, but for those in caches.
    pub links: Vec<PathBuf>,
    /// Whether an overlay would fail to mount, or refuse writes that work outside.
    pub needs_copy: bool,
    /// How many more files' owners to look at. Every folder's is, but all files' would be too slow.
    files_to_check: usize,
}

impl Survey {
    pub(crate) fn take(project: &Project) -> Self {
        const WORTH_THREADS: usize = 64;
        let mut survey = Self { files_to_check: 256, ..Self::default() };
        let mut pending = vec![PathBuf::new()];
        while !pending.is_empty() && pending.len() < WORTH_THREADS {
            let dir = pending.remove(0);
            survey.read(project, &dir, &mut pending);
        }
        if !pending.is_empty() {
            survey.read_in_parallel(project, pending);
        }
        let targets = survey.secrets.iter().filter_map(|link| secrets::link_target(project, link));
        survey.secrets.extend(targets.collect::<Vec<_>>());
        survey.secrets.sort();
        survey.secrets.dedup();
        survey.secrets = secrets::untracked(project, survey.secrets);
        survey.secrets.extend(other_worktrees(project));
        survey.git_folders.extend(project.repository.iter().map(|it| it.top.clone()));
        survey.git_folders.dedup();
        survey.needs_copy |= has_mount_inside(project);
        survey
    }

    fn read_in_parallel(&mut self, project: &Project, pending: Vec<PathBuf>) {
        let (shared, whole) = (Mutex::new(pending), Mutex::new(self));
        let work = || {
            let mut part = Self::default();
            let mut own = Vec::new();
            while let Some(dir) = own.pop().or_else(|| shared.lock().pop()) {
                part.read(project, &dir, &mut own);
            }
            let mut whole = whole.lock();
            whole.secrets.append(&mut part.secrets);
            whole.git_folders.append(&mut part.git_folders);
            whole.git_pointers.append(&mut part.git_pointers);
            whole.links.append(&mut part.links);
            whole.needs_copy |= part.needs_copy;
        };
        thread::scope(|scope| {
            for _ in 1..thread::available_parallelism().map_or(1, NonZero::get).min(4) {
                // With fewer threads it only takes longer.
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
    }

    /// What cannot be listed here cannot be listed in a view either.
    fn read(&mut self, project: &Project, dir: &Path, pending: &mut Vec<PathBuf>) {
        let Ok(folder) = project.descend(dir) else { return };
        self.needs_copy |= Meta::of(&folder).is_ok_and(|meta| is_foreign(&meta));
        let (mut folders, mut is_cache, mut is_venv) = (Vec::new(), false, false);
        let _ = folder.scan_kinds(|name, kind| {
            let is_dir = kind == FileType::Directory;
            self.links.extend((kind == FileType::Symlink).then(|| dir.join(name)));
            is_cache |= CACHE_MARKS.iter().any(|mark| name == *mark);
            is_venv |= name == "pyvenv.cfg";
            self.note_secret(project, dir, name, is_dir);
            if name == OsStr::new(".git") {
                let found = if is_dir { &mut self.git_folders } else { &mut self.git_pointers };
                found.push(dir.join(name));
            } else if !is_dir && self.files_to_check > 0 {
                self.files_to_check -= 1;
                self.needs_copy |=
                    folder.stat(name.as_ref()).is_ok_and(|it| it.is_some_and(|it| is_foreign(&it)));
            } else if is_dir && !has_cache_name(name.as_ref()) {
                folders.push(dir.join(name));
            } else if is_dir && name != "__pycache__" {
                self.glance_into(project, &dir.join(name));
            }
        });
        // After `python -m venv .`, the user's own folders lie beside those of the packages.
        let is_installed =
            |it: &PathBuf| !is_venv || VENV_FOLDERS.iter().any(|name| it.ends_with(name));
        if is_cache && !project.prefix.starts_with(dir) {
            folders.retain(|it| !is_installed(it));
        }
        pending.append(&mut folders);
    }

    /// What lies deeper in a cache is its packages' own, and too much to walk.
    fn glance_into(&mut self, project: &Project, cache: &Path) {
        let Ok(folder) = project.descend(cache) else { return };
        let _ = folder.scan(|name, is_dir| self.note_secret(project, cache, name, is_dir));
    }

    fn note_secret(&mut self, project: &Project, dir: &Path, name: &OsStr, is_dir: bool) {
        if secrets::is_secret(dir, name) && !(is_dir && project.is_cache(&dir.join(name))) {
            self.secrets.push(dir.join(name));
        }
    }
}

/// A bare repository may hold its worktrees, each with secrets of its own.
fn other_worktrees(project: &Project) -> Vec<PathBuf> {
    let Some(area) = project.areas.get(1) else { return Vec::new() };
    let worktrees = area.top.join("worktrees");
    let names = project.descend(&worktrees).and_then(|folder| folder.names()).unwrap_or_default();
    let places = names.into_iter().filter_map(|name| {
        let own = worktrees.join(name);
        let pointer = read_small(project.file(&own.join("gitdir")));
        let place = project
            .absolute(&own)
            .join(bytes_path(pointer.trim_ascii()).parent()?)
            .canonicalize()
            .ok()?;
        let is_other =
            !project.root().at.starts_with(&place) && !place.starts_with(&project.root().at);
        Some(area.top.join(place.strip_prefix(&area.at).ok().filter(|_| is_other)?))
    });
    places.collect()
}

/// A sandbox maps one user and one group, and an overlay cannot copy up what others own.
fn is_foreign(meta: &Meta) -> bool {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let writable = user == 0 || meta.owner.0 == user || meta.mode & 0o022 != 0;
    writable && meta.kind != FileType::Symlink && meta.owner != (user, group)
}

fn has_mount_inside(project: &Project) -> bool {
    let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    String::from_utf8_lossy(&table).lines().filter_map(|line| line.split(' ').nth(4)).any(|point| {
        let point = PathBuf::from(point.replace(r"\040", " "));
        project.areas.iter().any(|area| point != area.at && point.starts_with(&area.at))
    })
}
