//! The globs of `writes`, `protect` and `tests`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

use crate::error::{Error, Result};

const WILD: [char; 4] = ['*', '?', '[', '{'];

/// Globs over paths relative to the project, read much as `.gitignore` is. `*` stays within one name
/// and `**` crosses folders. A glob that matches a folder covers all that is in it, and one that
/// starts with `!` makes an exception to those before it. The default matches nothing.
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
    is_exception: bool,
}

impl Globs {
    /// A glob of one name applies in every folder.
    pub fn new(globs: &[impl AsRef<str>]) -> Result<Self> {
        Self::build(globs, |_| true)
    }

    /// For `writes`, where a name with no wildcard is one path: `dist` must not bring in the `dist`
    /// of every package in `node_modules`.
    pub fn of_writes(globs: &[impl AsRef<str>]) -> Result<Self> {
        Self::build(globs, |name| name.contains(WILD))
    }

    fn build(globs: &[impl AsRef<str>], applies_anywhere: fn(&str) -> bool) -> Result<Self> {
        let mut set = GlobSet::builder();
        let mut shapes = Vec::new();
        for glob in globs.iter().flat_map(|list| readings(list.as_ref())) {
            let (pattern, shape) = read(glob, applies_anywhere)?;
            if shape.is_exception && shapes.is_empty() {
                let why = "`!` makes an exception to the globs before it; put one there, like **";
                return Err(refuse(glob, why));
            }
            // Web frameworks put brackets in names, as in `app/[id]/page.tsx`.
            let spelled =
                pattern.contains('[').then(|| pattern.replace('[', r"\[").replace(']', r"\]"));
            for pattern in [pattern].into_iter().chain(spelled) {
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

    /// The stems of the globs that cover `path`, after the last exception that does.
    pub(crate) fn stems_of(&self, path: &Path) -> impl Iterator<Item = &Path> {
        let places = path.ancestors().filter(|place| !place.as_os_str().is_empty());
        let covering = BTreeSet::from_iter(places.flat_map(|place| self.set.matches(place)));
        let latest_first = covering.into_iter().rev().map(|glob| &self.shapes[glob]);
        latest_first.take_while(|shape| !shape.is_exception).map(|shape| &*shape.stem)
    }

    /// Whether a glob picks this very file by its name, as `*.log` does.
    pub(crate) fn picks(&self, path: &Path) -> bool {
        let mut shapes = self.set.matches(path).into_iter().map(|glob| &self.shapes[glob]);
        shapes.any(|shape| shape.picks_files && !shape.is_exception) && self.matches(path)
    }

    /// Whether a glob spells out `folder`, or a path in it.
    pub(crate) fn reach_into(&self, folder: &Path) -> bool {
        self.shapes.iter().any(|shape| !shape.is_exception && shape.stem.starts_with(folder))
    }
}

/// `a,b` is two globs, and also the name of one file. Commas within braces or brackets stay.
fn readings(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let separates = |letter| {
        depth += i32::from(matches!(letter, '{' | '[')) - i32::from(matches!(letter, '}' | ']'));
        letter == ',' && depth == 0
    };
    let parts = list.split(separates).map(str::trim).filter(|part| !part.is_empty());
    [list].into_iter().chain(parts.filter(|part| *part != list)).collect()
}

fn read(glob: &str, applies_anywhere: fn(&str) -> bool) -> Result<(String, Shape)> {
    let path = glob.strip_prefix('!').unwrap_or(glob);
    let mut names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    if path.is_empty() || path.starts_with('/') || names.contains(&"..") {
        return Err(refuse(glob, "write it as a path inside the project, like src/** or ./name"));
    }
    if path.contains('\\') {
        return Err(refuse(glob, "put / between folders, and write a plain * as [*]"));
    }
    if names.is_empty() || (!path.trim_end_matches('/').contains('/') && applies_anywhere(path)) {
        names.insert(0, "**");
    }
    let shape = Shape {
        stem: names.iter().take_while(|name| !name.contains(WILD)).collect(),
        picks_files: names.last().is_some_and(|name| name.chars().any(|c| c != '*')),
        is_exception: path != glob,
    };
    Ok((names.join("/"), shape))
}

fn refuse(glob: &str, why: impl ToString) -> Error {
    Error::Glob { glob: glob.into(), why: why.to_string() }
}
