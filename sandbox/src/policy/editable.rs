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

/// The folders from which the editable installs in `environment` are imported.
pub(super) fn import_roots(environment: &Path) -> Vec<PathBuf> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let versions = entries(&environment.join("lib")).filter(|it| name(it).starts_with("python"));
    let mut files = Vec::from_iter(versions.flat_map(|it| entries(&it.join("site-packages"))));
    files.retain(|it| name(it).ends_with(".pth") || name(it).starts_with("__editable__"));
    // Python reads them in this order.
    files.sort();
    let texts = files.iter().flat_map(fs::read_to_string);
    let roots = texts.flat_map(|text| Vec::from_iter(text.lines().flat_map(roots_in)));
    roots.filter(|root| root.is_absolute()).map(|root| real(&root)).collect()
}

/// A line of a `.pth` file is a folder. Setuptools may instead write a module with the line
/// `MAPPING = {'name.space': '/root/name/space'}`.
fn roots_in(line: &str) -> Vec<PathBuf> {
    if !line.starts_with("MAPPING") {
        return vec![line.trim_end().into()];
    }
    let quoted = Vec::from_iter(line.split('\'').skip(1).step_by(2));
    let root = |[module, place]: &[&str; 2]| {
        place.strip_suffix(&format!("/{}", module.replace('.', "/"))).map(PathBuf::from)
    };
    quoted.as_chunks().0.iter().filter_map(root).collect()
}
