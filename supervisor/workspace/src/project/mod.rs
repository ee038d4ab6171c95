//! The user's files: where they are, and what git says of them.
//!
//! In a subfolder of a repository, views show the whole repository. So inside this crate a path is
//! relative to the *root*, and only the paths under `prefix` are the project's. Where git's folder
//! lies outside the root, as in a linked worktree, its paths start with `/`.

mod ignores;
pub(crate) mod secrets;
pub(crate) mod snapshot;
pub(crate) mod survey;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::disk::{open_at_once, read_small};
use crate::folder::{Folder, Meta};
use crate::git::{self, Git};
use crate::workspace::Options;

const CACHE_NAMES: [&str; 7] =
    ["node_modules", "__pycache__", "__pypackages__", ".tox", ".nox", ".gradle", ".hypothesis"];

/// A folder that holds one of these is a cache.
pub(crate) const CACHE_MARKS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];

pub(crate) fn has_cache_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| CACHE_NAMES.iter().any(|cache| name == *cache))
}

/// A folder that views show.
#[derive(Debug)]
pub(crate) struct Area {
    pub at: PathBuf,
    pub folder: Folder,
    /// How its paths start.
    pub top: &'static Path,
}

#[derive(Debug, Clone)]
pub(crate) struct Repository {
    /// The folder of objects and refs.
    pub common: PathBuf,
    /// The folder of `HEAD` and the index, relative to `common`.
    pub own: PathBuf,
    /// `common`, as a path of this crate.
    pub top: PathBuf,
}

#[derive(Debug)]
pub(crate) struct Project {
    /// The root, and then git's folder if that lies elsewhere.
    pub areas: Vec<Area>,
    pub prefix: PathBuf,
    pub repository: Option<Repository>,
    pub git: Git,
    ignores: ignores::Ignores,
    tracked: OnceLock<BTreeSet<PathBuf>>,
}

impl Project {
    pub(crate) fn open(options: &Options) -> io::Result<Self> {
        // A repository of dotfiles must not bring the whole home folder into view.
        let mut roots = options.project.ancestors().take_while(|it| !options.home.starts_with(it));
        if let Some((root, repository)) = roots.find_map(|it| Some((it, Repository::find(it)?))) {
            let project = Self::new(options, root, Some(repository))?;
            let holds_state = options.dir.starts_with(root) || options.shared.starts_with(root);
            let mut way_down = project.prefix.ancestors().filter(|it| it.file_name().is_some());
            if !holds_state && !way_down.any(|folder| project.ignores(folder, true)) {
                return Ok(project);
            }
        }
        Self::new(options, &options.project, None)
    }

    fn new(options: &Options, root: &Path, repository: Option<Repository>) -> io::Result<Self> {
        let area = |at: &Path, top: &'static str| {
            Folder::open(at).map(|folder| Area { at: at.into(), folder, top: Path::new(top) })
        };
        let mut areas = vec![area(root, "")?];
        if let Some(repository) = repository.as_ref().filter(|it| it.top.has_root()) {
            areas.push(area(&repository.common, "/")?);
        }
        Ok(Self {
            areas,
            prefix: relative(&options.project, root).into(),
            repository,
            git: Git::new(root, &options.env),
            ignores: ignores::Ignores::new(options),
            tracked: OnceLock::new(),
        })
    }

    pub(crate) fn root(&self) -> &Area {
        &self.areas[0]
    }

    /// The number of the area that holds `path`, and the path within it.
    pub(crate) fn split<'a>(&self, path: &'a Path) -> (usize, &'a Path) {
        path.strip_prefix("/").map_or((0, path), |inner| (1, inner))
    }

    pub(crate) fn locate<'a>(&self, path: &'a Path) -> (&Folder, &'a Path) {
        let (area, inner) = self.split(path);
        (&self.areas[area].folder, inner)
    }

    pub(crate) fn absolute(&self, path: &Path) -> PathBuf {
        let (area, inner) = self.split(path);
        self.areas[area].at.join(inner)
    }

    pub(crate) fn stat(&self, path: &Path) -> io::Result<Option<Meta>> {
        let (folder, inner) = self.locate(path);
        folder.stat(inner)
    }

    pub(crate) fn file(&self, path: &Path) -> io::Result<File> {
        let (folder, inner) = self.locate(path);
        folder.file(inner)
    }

    pub(crate) fn descend(&self, path: &Path) -> io::Result<Folder> {
        let (folder, inner) = self.locate(path);
        folder.descend(inner)
    }

    /// The path as users see it: relative to the project.
    pub(crate) fn shown(&self, path: &Path) -> String {
        let shared = self.prefix.iter().zip(path).take_while(|(a, b)| a == b).count();
        let up = self.prefix.iter().skip(shared).map(|_| OsStr::new(".."));
        up.chain(path.iter().skip(shared)).collect::<PathBuf>().to_string_lossy().into()
    }

    /// The part of `path` within git's folder, if it lies there.
    pub(crate) fn in_git<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(&self.repository.as_ref()?.top).ok()
    }

    pub(crate) fn is_cache(&self, path: &Path) -> bool {
        has_cache_name(path) || CACHE_MARKS.iter().any(|it| self.root().folder.has(&path.join(it)))
    }

    /// Whether git tracks `path`, or something in it. The first call starts git.
    pub(crate) fn tracks(&self, path: &Path) -> bool {
        let tracked = self.tracked.get_or_init(|| self.tracked_among(&[]));
        let mut from_here = tracked.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        from_here.next().is_some_and(|first| first.starts_with(path))
    }

    /// The tracked files at or under `paths`, or all of them. With no git, nothing is tracked.
    pub(crate) fn tracked_among(&self, paths: &[&Path]) -> BTreeSet<PathBuf> {
        let listing = self.repository.as_ref().and_then(|_| {
            let list = self.git.command(["ls-files", "-z", "--recurse-submodules", "--"]);
            list.args(paths).output().ok()
        });
        git::records(&listing.unwrap_or_default()).map(|path| bytes_path(path).into()).collect()
    }

    /// A git folder, and those of its submodules and worktrees.
    pub(crate) fn git_folders(&self, top: &Path) -> Vec<PathBuf> {
        let mut found = vec![top.to_owned()];
        let mut pending = vec![top.join("modules"), top.join("worktrees")];
        while let Some(dir) = pending.pop() {
            let Ok(folder) = self.descend(&dir) else { continue };
            if folder.has("HEAD".as_ref()) {
                pending.push(dir.join("modules"));
                found.push(dir);
            } else {
                let _ = folder.scan(|name, is_dir| pending.extend(is_dir.then(|| dir.join(name))));
            }
        }
        found
    }

    pub(crate) fn submodules(&self, main: &Repository) -> Vec<Repository> {
        let folders = self.git_folders(&main.top.join(&main.own)).into_iter().skip(1);
        let folders = folders.filter(|top| self.descend(&top.join("objects")).is_ok());
        folders
            .map(|top| Repository { common: self.absolute(&top), own: PathBuf::new(), top })
            .collect()
    }

    /// Whether this path of git's folder is the root, as when a bare repository holds its worktrees.
    pub(crate) fn is_root_again(&self, path: &Path) -> bool {
        path.has_root() && self.absolute(path) == self.root().at
    }

    /// The folders from which the repository borrows objects.
    pub(crate) fn alternates(&self) -> Vec<PathBuf> {
        let Some(repository) = &self.repository else { return Vec::new() };
        let listing = read_small(self.file(&repository.top.join("objects/info/alternates")));
        let objects = repository.common.join("objects");
        let lines = listing.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        let folders = lines.filter_map(|line| objects.join(bytes_path(line)).canonicalize().ok());
        folders.filter(|it| it.ends_with("objects") && it.join("pack").is_dir()).collect()
    }
}

impl Repository {
    /// Whether this path of the crate holds the repository's `HEAD` or other refs.
    pub(crate) fn holds_refs(&self, path: &Path) -> bool {
        path.strip_prefix(&self.top).is_ok_and(|inner| git::holds_refs(relative(inner, &self.own)))
    }

    pub(crate) fn find(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let own = if fs::metadata(&dot_git).ok()?.is_file() {
            let pointer = read_small(File::open(&dot_git));
            root.join(bytes_path(pointer.strip_prefix(b"gitdir:")?.trim_ascii()))
        } else {
            dot_git
        };
        let own = own.canonicalize().ok()?;
        let pointer = read_small(open_at_once(own.join("commondir")));
        let common = match pointer.trim_ascii() {
            [] => own.clone(),
            pointer => own.join(bytes_path(pointer)).canonicalize().ok()?,
        };
        (own.join("HEAD").exists() && common.join("objects").is_dir()).then_some(())?;
        let top = common.strip_prefix(root).unwrap_or("/".as_ref());
        top.iter().next()?;
        Some(Self { own: own.strip_prefix(&common).ok()?.into(), top: top.into(), common })
    }
}

pub(crate) fn bytes_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// `path` without `base`, or all of it if it does not start so.
pub(crate) fn relative<'a>(path: &'a Path, base: &Path) -> &'a Path {
    path.strip_prefix(base).unwrap_or(path)
}
