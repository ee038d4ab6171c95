//! Turning the paths that a model writes into real paths inside the project.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::{Failure, fail};

pub(super) struct Project {
    root: PathBuf,
}

/// A real path inside the project, which need not exist.
pub(super) struct Place<'a> {
    pub(super) path: PathBuf,
    /// As the model wrote it.
    pub(super) name: &'a str,
}

impl Project {
    /// `root` must hold no symbolic link.
    pub(super) fn at(root: PathBuf) -> Self {
        Self { root }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Follows links, so that both the rule and the tool apply to their target.
    pub(super) fn locate<'a>(&self, name: &'a str) -> Result<Place<'a>, Failure> {
        let Some(path) = real_path(&self.root.join(name), &mut 40) else {
            return fail(format!("{name} leads into a loop of symbolic links."));
        };
        if !path.starts_with(&self.root) || Path::new(name).starts_with("~") {
            return Err(Failure::Outside(name.to_owned()));
        }
        Ok(Place { path, name })
    }

    pub(super) fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }
}

impl Place<'_> {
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
