//! The file system as a sandbox will have it: a kind for each place, where the innermost decides.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::blueprint::{Kind, Place};

#[derive(Debug, Clone, Default)]
pub(super) struct Map(BTreeMap<PathBuf, Kind>);

impl Map {
    pub(super) fn set(&mut self, path: impl Into<PathBuf>, kind: Kind) {
        self.0.insert(path.into(), kind);
    }

    /// Sets a place that has not been decided yet.
    pub(super) fn offer(&mut self, path: impl Into<PathBuf>, kind: Kind) {
        self.0.entry(path.into()).or_insert(kind);
    }

    /// The real path of `path`, if it exists. The name that was given keeps working inside.
    pub(super) fn resolve(&mut self, path: &Path) -> io::Result<PathBuf> {
        // Most candidates do not exist, and this learns so in one call.
        fs::metadata(path)?;
        let real = path.canonicalize()?;
        let plain = path.is_absolute() && !path.iter().any(|part| part == "..");
        if plain && real != path {
            self.offer(path.components().collect::<PathBuf>(), Kind::Link((&real).into()));
        }
        Ok(real)
    }

    /// Makes readable something that the user did not name. It never opens a private folder, so
    /// having `/` or the home folder on `PATH` gives nothing away.
    pub(super) fn show(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.is_absolute().then(|| self.resolve(path).ok())??;
        (!is_special(&real) && self.private_within(&real).is_empty()).then(|| {
            self.offer(&real, Kind::Read);
            real
        })
    }

    pub(super) fn allow_read(&mut self, path: &Path) {
        let Ok(real) = self.resolve(path) else { return };
        for path in named(real) {
            // A private folder has to stay writable, so its real entries are shown inside it.
            for entry in self.private_within(&path).iter().flat_map(|folder| entries(folder)) {
                let kind = fs::read_link(&entry).map_or(Kind::Read, |to| Kind::Link(to.into()));
                self.offer(entry, kind);
            }
            if matches!(self.0.get(&path), None | Some(Kind::Hidden | Kind::Text(_))) {
                self.set(path, Kind::Read);
            }
        }
    }

    pub(super) fn allow_write(&mut self, path: &Path) -> io::Result<()> {
        for path in named(self.resolve(path)?) {
            self.remove_shown_within(&path);
            self.set(&path, Kind::Write { source: (&path).into() });
        }
        Ok(())
    }

    /// Also pins the folders above, or one could be renamed and a new one put in its place.
    pub(super) fn freeze(&mut self, path: &Path) {
        for folder in path.ancestors().skip(1) {
            if self.0.contains_key(folder) {
                break;
            }
            self.set(folder, Kind::Pinned);
        }
        if self.0.get(path) != Some(&Kind::Hidden) {
            self.set(path, Kind::Frozen);
        }
    }

    pub(super) fn remove_within(&mut self, folder: &Path) {
        self.0.retain(|path, _| !path.starts_with(folder));
    }

    /// Leaves only what is to stay secret in `folder`.
    pub(super) fn remove_shown_within(&mut self, folder: &Path) {
        let secret = |kind: &Kind| matches!(kind, Kind::Hidden | Kind::Text(_));
        self.0.retain(|path, kind| !path.starts_with(folder) || secret(kind));
    }

    fn private_within(&self, folder: &Path) -> Vec<PathBuf> {
        let within =
            self.0.range(folder.to_owned()..).take_while(|(path, _)| path.starts_with(folder));
        let private = within.filter(|(_, kind)| matches!(kind, Kind::Private(_)));
        private.map(|(path, _)| path.clone()).collect()
    }

    /// The places that make a difference, parents first.
    pub(super) fn into_places(self) -> Vec<Place> {
        let mut places: Vec<Place> = Vec::new();
        let mut enclosing: Vec<usize> = Vec::new();
        for (path, kind) in self.0 {
            while enclosing.pop_if(|outer| !path.starts_with(&*places[*outer].path)).is_some() {}
            let outer = enclosing.last().map(|&outer| &places[outer].kind);
            let nested = outer.is_some_and(Kind::shows_real_files);
            let matters = match kind {
                _ if matches!(outer, Some(Kind::Link(_))) => false,
                Kind::Read | Kind::Link(_) => !nested,
                Kind::Hidden | Kind::Frozen | Kind::Pinned => nested,
                _ => true,
            };
            if matters {
                enclosing.push(places.len());
                places.push(Place { path: path.into(), kind, nested });
            }
        }
        places
    }
}

/// The root, and the folders in it that every sandbox has its own form of.
fn is_special(path: &Path) -> bool {
    path == Path::new("/") || path == Path::new("/dev") || path.starts_with("/proc")
}

/// What the user means by `path`: itself, or for the root its ordinary folders.
fn named(path: PathBuf) -> Vec<PathBuf> {
    let mut paths = if path.parent().is_none() { entries(&path).collect() } else { vec![path] };
    paths.retain(|path| !is_special(path) && !path.is_symlink());
    paths
}

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blueprint::Storage;

    fn places(map: Map) -> Vec<(String, Kind)> {
        let places = map.into_places().into_iter();
        places.map(|place| (place.path.display().to_string(), place.kind)).collect()
    }

    #[test]
    fn only_places_that_make_a_difference_are_kept() {
        let mut map = Map::default();
        map.set("/a", Kind::Read);
        map.set("/a/again", Kind::Read);
        map.set("/a/secret", Kind::Hidden);
        map.set("/a/secret/but", Kind::Read);
        map.set("/a-sibling/secret", Kind::Hidden);
        let kept = [("/a", Kind::Read), ("/a/secret", Kind::Hidden), ("/a/secret/but", Kind::Read)];
        assert_eq!(places(map), kept.map(|(path, kind)| (path.to_owned(), kind)));
    }

    #[test]
    fn a_private_folder_opens_only_when_the_user_names_it() {
        let outer = tempfile::tempdir().unwrap();
        let outer = outer.path().canonicalize().unwrap();
        let (home, notes) = (outer.join("home"), outer.join("home/notes"));
        fs::create_dir_all(&notes).unwrap();
        let mut map = Map::default();
        map.set(&home, Kind::Private(Storage::Memory));

        assert_eq!([&outer, &home, Path::new("/")].map(|path| map.show(path)), [None, None, None]);
        map.allow_read(&home);
        assert_eq!(map.0[&home], Kind::Private(Storage::Memory));
        assert_eq!(map.0[&notes], Kind::Read);
    }
}
