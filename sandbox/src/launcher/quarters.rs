//! A private home and temporary folder, where mounts cannot give them their usual paths.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::blueprint::{Blueprint, Kind, Place};
use crate::folders::remove_tree;

/// Dropping this deletes the temporary folder. The home goes with the scratch folder.
pub(super) struct Quarters {
    temporary: PathBuf,
}

impl Quarters {
    /// Makes both folders, and adds them to the blueprint.
    pub(super) fn make(blueprint: &mut Blueprint) -> io::Result<Self> {
        let home = new_folder(&blueprint.scratch, "home-")?;
        furnish(&home, blueprint)?;
        rebuild_caches(blueprint)?;
        // Programs put sockets here, and a socket's whole path must fit in 107 bytes.
        let temporary = new_folder(Path::new("/tmp"), "ganger-")
            .or_else(|_| new_folder(&blueprint.scratch, "tmp-"))?;
        for (variable, path) in [("HOME", &home), ("TMPDIR", &temporary)] {
            // First, so that the caller's own variables still win.
            blueprint.env.insert(0, (variable.into(), path.into()));
            let kind = Kind::Write { source: path.into() };
            blueprint.places.push(Place { path: path.into(), kind, nested: false });
        }
        tell_java(&home, &temporary, &mut blueprint.env);
        Ok(Self { temporary })
    }

    pub(super) fn temporary(&self) -> &Path {
        &self.temporary
    }
}

impl Drop for Quarters {
    fn drop(&mut self) {
        let _ = remove_tree(&self.temporary);
    }
}

fn new_folder(parent: &Path, prefix: &str) -> io::Result<PathBuf> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix).permissions(fs::Permissions::from_mode(0o700));
    Ok(builder.tempdir_in(parent.canonicalize()?)?.keep())
}

/// Gives the new home the settings, and links to the toolchains, that the real one has.
fn furnish(home: &Path, blueprint: &Blueprint) -> io::Result<()> {
    let mut linked: Option<&Path> = None;
    for place in &blueprint.places {
        let Ok(name) = place.path.strip_prefix(&*blueprint.home) else { continue };
        // Writing below a link would change the real home.
        if name.as_os_str().is_empty() || linked.is_some_and(|link| name.starts_with(link)) {
            continue;
        }
        let path = home.join(name);
        let make_parent = || path.parent().map_or(Ok(()), fs::create_dir_all);
        match &place.kind {
            Kind::Text(text) => make_parent().and_then(|()| fs::write(&path, text))?,
            Kind::Write { .. } if blueprint.metered.contains(&place.path) => {}
            Kind::Read | Kind::Cache(_) | Kind::Link(_) | Kind::Write { .. } => {
                make_parent().and_then(|()| symlink(&*place.path, &path))?;
                linked = Some(name);
            }
            _ => {}
        }
    }
    Ok(())
}

/// Without mounts, no other text can stand at a file's path. So where a cache holds settings with
/// a secret, as cargo's can, its variable names a folder with that text and links to the rest.
fn rebuild_caches(blueprint: &mut Blueprint) -> io::Result<()> {
    let Blueprint { places, env, scratch, .. } = blueprint;
    let mut rebuilt = Vec::new();
    for cache in places.iter().filter(|place| matches!(place.kind, Kind::Cache(_))) {
        let texts = places.iter().filter_map(|place| match &place.kind {
            Kind::Text(text) if place.path.parent() == Some(&*cache.path) => {
                Some((place.path.file_name()?, text))
            }
            _ => None,
        });
        let texts = BTreeMap::from_iter(texts);
        if texts.is_empty() {
            continue;
        }
        let folder = new_folder(scratch, "cache-")?;
        for entry in fs::read_dir(&*cache.path)? {
            let name = entry?.file_name();
            match texts.get(&*name) {
                Some(text) => fs::write(folder.join(name), text)?,
                None => symlink(cache.path.join(&name), folder.join(&name))?,
            }
        }
        for (_, value) in env.iter_mut().filter(|(_, value)| Path::new(value) == &*cache.path) {
            *value = (&folder).into();
        }
        let kind = Kind::Write { source: (&folder).into() };
        rebuilt.push(Place { path: folder.into(), kind, nested: false });
    }
    places.append(&mut rebuilt);
    Ok(())
}

/// The JVM heeds neither `HOME` nor `TMPDIR`. It announces this variable on standard error, but no
/// quieter way reaches every JVM that a build starts.
fn tell_java(home: &Path, temporary: &Path, env: &mut Vec<(OsString, OsString)>) {
    const VARIABLE: &str = "JAVA_TOOL_OPTIONS";
    let (home, temporary) = (home.display(), temporary.display());
    let mut options =
        OsString::from(format!(r#"-Duser.home="{home}" -Djava.io.tmpdir="{temporary}""#));
    for (_, own) in env.extract_if(.., |(name, _)| name == VARIABLE) {
        options.extend([" ".into(), own]);
    }
    env.push((VARIABLE.into(), options));
}
