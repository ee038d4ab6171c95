//! The globs of `writes`, `protect` and `tests`.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

use crate::error::{Error, Result};

const WILD: [char; 5] = ['*', '?', '[', '{', '\\'];

/// Globs over paths relative to the project. `*` stays within one name and `**` crosses folders.
/// A glob that matches a folder covers all that is in it. The default matches nothing.
#[derive(Debug, Clone, Default)]
pub struct Globs {
    set: GlobSet,
    shapes: Vec<Shape>,
}

#[derive(Debug, Clone)]
struct Shape {
    /// The names that come before the first wildcard.
    stem: PathBuf,
    /// Whether the last name says more than "anything".
    picks_files: bool,
}

impl Globs {
    pub fn new(globs: &[impl AsRef<str>]) -> Result<Self> {
        let mut set = GlobSet::builder();
        let mut shapes = Vec::new();
        for glob in globs.iter().map(AsRef::as_ref) {
            let names: Vec<_> = glob.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
            if glob.is_empty() || glob.starts_with('/') || names.contains(&"..") {
                return Err(refuse(glob, "write it as a path inside the project, like src/**"));
            }
            let tidy = if names.is_empty() { "**".into() } else { names.join("/") };
            let shape = Shape {
                stem: names.iter().take_while(|name| !name.contains(WILD)).collect(),
                picks_files: names.last().is_some_and(|name| name.chars().any(|c| c != '*')),
            };
            // Web frameworks put brackets in names, as in `app/[id]/page.tsx`.
            let spelled = tidy.contains('[').then(|| tidy.replace('[', r"\[").replace(']', r"\]"));
            for pattern in [tidy].into_iter().chain(spelled) {
                let built = GlobBuilder::new(&pattern).literal_separator(true).build();
                set.add(built.map_err(|error| refuse(glob, error.kind()))?);
                shapes.push(shape.clone());
            }
        }
        let set = set.build().map_err(|error| refuse(error.glob().unwrap_or(""), error.kind()))?;
        Ok(Self { set, shapes })
    }

    pub fn is_empty(&self) -> bool {
        self.shapes.is_empty()
    }

    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        self.stems_of(path.as_ref()).next().is_some()
    }

    /// The stems of the globs that cover `path`.
    pub(crate) fn stems_of<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        let places = path.ancestors().filter(|place| !place.as_os_str().is_empty());
        places.flat_map(|place| self.set.matches(place)).map(|glob| &*self.shapes[glob].stem)
    }

    /// Whether a glob picks this very file by its name, as `*.log` does.
    pub(crate) fn picks(&self, path: &Path) -> bool {
        self.set.matches(path).into_iter().any(|glob| self.shapes[glob].picks_files)
    }

    /// Whether a glob spells out `folder`, or a path in it.
    pub(crate) fn reach_into(&self, folder: &Path) -> bool {
        self.shapes.iter().any(|shape| shape.stem.starts_with(folder))
    }
}

fn refuse(glob: &str, why: impl ToString) -> Error {
    Error::Glob { glob: glob.into(), why: why.to_string() }
}
