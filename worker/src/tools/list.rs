//! `list_dir` and `glob_files`.

use std::fs::{self, DirEntry};
use std::path::Path;

use ganger_protocol::tools::{GlobFiles, ListDir};

use super::project::Project;
use super::{Failure, Outcome};
use crate::walk::{self, Found, Glob, SKIPPED};

const MAX_ENTRIES: usize = 500;

pub(super) fn list_dir(project: &Project, args: ListDir) -> Outcome {
    let place = project.locate_to_read(args.path.as_deref().unwrap_or("."))?;
    let entries = fs::read_dir(&place.path).map_err(|error| place.failure(error))?;
    let mut names: Vec<_> = entries.flatten().map(|entry| describe(&entry)).collect();
    if names.is_empty() {
        return Ok("[The folder is empty.]".into());
    }
    names.sort_unstable();
    if let more @ 1.. = names.len().saturating_sub(MAX_ENTRIES) {
        names.truncate(MAX_ENTRIES);
        names.push(format!("[{more} more left out. glob_files can pick among them.]"));
    }
    Ok(names.join("\n"))
}

fn describe(entry: &DirEntry) -> String {
    let name = entry.file_name().to_string_lossy().into_owned();
    match entry.file_type() {
        Ok(kind) if kind.is_dir() => name + "/",
        Ok(kind) if kind.is_symlink() => {
            format!("{name} -> {}", fs::read_link(entry.path()).unwrap_or_default().display())
        }
        _ => name,
    }
}

pub(super) fn glob_files(project: &Project, args: GlobFiles) -> Outcome {
    if let Some(path) = &args.path {
        project.locate_to_read(path)?.must_exist()?;
    }
    // Starting at the folder that the pattern names saves a walk, and reaches ignored folders.
    let (folder, rest) = split_at_wildcard(&args.pattern);
    let start = Path::new(args.path.as_deref().unwrap_or("")).join(folder);
    let base = match project.locate_to_read(&start.to_string_lossy()) {
        Err(Failure::Outside(_)) if !folder.is_empty() => {
            Err(Failure::Outside(args.pattern.clone()))
        }
        place => place.map(|place| place.path),
    }?;
    let glob = Glob::new(&if folder.is_empty() { rest.into() } else { format!("./{rest}") })?;
    let found = walk::gather(&base, || {
        |entry: &ignore::DirEntry| {
            let path = entry.path();
            let line = || project.relative(path).display().to_string();
            glob.takes(&[path.strip_prefix(&base).ok()?])
                .then(|| Found { lines: vec![line()], more: 0 })
        }
    });
    let named = || {
        let file = project.locate(&start.join(rest).to_string_lossy()).ok()?.path;
        file.is_file().then(|| format!("{}\n", project.relative(&file).display()))
    };
    Ok(found.or_else(named).unwrap_or_else(|| format!("No file matches. {SKIPPED}")))
}

/// Splits a glob into its leading folders, which hold no wildcard, and the rest.
fn split_at_wildcard(pattern: &str) -> (&str, &str) {
    let wildcard = pattern.find(['!', '*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
    pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1))
}
