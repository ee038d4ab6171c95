//! Turning the paths that a model writes into real paths that a tool may use.

use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use super::{Failure, fail};

pub(super) struct Project {
    root: PathBuf,
    /// What the user has opened outside it.
    pub(super) readable: Vec<PathBuf>,
}

/// A real path, which need not exist.
pub(super) struct Place<'a> {
    pub(super) path: PathBuf,
    /// As the model wrote it.
    pub(super) name: &'a str,
}

impl Project {
    /// `root` must hold no symbolic link.
    pub(super) fn at(root: PathBuf) -> Self {
        Self { root, readable: Vec::new() }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// A place inside the project.
    pub(super) fn locate<'a>(&self, name: &'a str) -> Result<Place<'a>, Failure> {
        self.locate_if(name, |_| false)
    }

    /// A place inside the project, the repository around it, or what the user has opened.
    pub(super) fn locate_to_read<'a>(&self, name: &'a str) -> Result<Place<'a>, Failure> {
        self.locate_if(name, |path| {
            let opened = self.readable.iter().filter_map(|it| it.canonicalize().ok());
            opened.chain(self.repository()).any(|top| path.starts_with(top))
        })
    }

    /// Follows links, so that both the rule and the tool apply to their target.
    fn locate_if<'a>(
        &self,
        name: &'a str,
        is_open: impl Fn(&Path) -> bool,
    ) -> Result<Place<'a>, Failure> {
        let outside = || Failure::Outside(name.to_owned());
        let written = match Path::new(name).strip_prefix("~") {
            Ok(rest) => env::home_dir().ok_or_else(outside)?.join(rest),
            Err(_) => self.root.join(name),
        };
        let Some(path) = real_path(&written, &mut 40) else {
            return fail(format!("{name} leads into a loop of symbolic links."));
        };
        if !path.starts_with(&self.root) && !is_open(&path) {
            return Err(outside());
        }
        Ok(Place { path, name })
    }

    /// One that holds the whole home folder is the user's, and not the project's.
    fn repository(&self) -> Option<PathBuf> {
        let home = env::home_dir()?.canonicalize().ok()?;
        let mut folders = self.root.ancestors().take_while(|folder| !home.starts_with(folder));
        folders.find(|folder| folder.join(".git").exists()).map(Path::to_owned)
    }

    pub(super) fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }
}

impl Place<'_> {
    /// A search of a place that is not there must not pass for one that found nothing.
    pub(super) fn must_exist(&self) -> Result<(), Failure> {
        self.path.metadata().map(drop).map_err(|error| self.failure(error))
    }

    pub(super) fn failure(&self, error: io::Error) -> Failure {
        Failure::Other(format!("{}: {error}", self.name))
    }
}

/// Like `canonicalize`, but any part may be missing, or a link to something missing.
/// `None` for a chain of more than `links` links.
fn real_path(path: &Path, links: &mut u32) -> Option<PathBuf> {
    let mut real = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(part);
        if let Ok(target) = fs::read_link(&real) {
            *links = links.checked_sub(1)?;
            real = real_path(&real.with_file_name(target), links)?;
        }
    }
    Some(real)
}
