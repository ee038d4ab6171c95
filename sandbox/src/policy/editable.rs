//! Python's editable installs, which name their sources by absolute paths.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::map::entries;
use super::real;

/// The environment of the first Python on `path`.
pub(super) fn environment(path: &str) -> Option<PathBuf> {
    let bin = env::split_paths(path).find(|folder| folder.join("python3").exists())?;
    bin.parent().map(real)
}

/// The folders that the `.pth` files of `environment` name. An install that maps single packages is
/// left out: the folder around those would bring in modules that are not installed.
pub(super) fn import_roots(environment: &Path) -> Vec<PathBuf> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let versions = entries(&environment.join("lib")).filter(|it| name(it).starts_with("python"));
    let mut files = Vec::from_iter(versions.flat_map(|it| entries(&it.join("site-packages"))));
    files.retain(|it| name(it).ends_with(".pth"));
    // Python reads them in this order.
    files.sort();
    let texts = files.iter().flat_map(fs::read_to_string);
    let roots = texts
        .flat_map(|text| Vec::from_iter(text.lines().map(|line| PathBuf::from(line.trim_end()))));
    roots.filter(|root| root.is_absolute()).map(|root| real(&root)).collect()
}
