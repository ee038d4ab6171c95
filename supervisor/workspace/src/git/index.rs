//! Reads and changes git's index, with the marks that an entry can bear.

use std::collections::{BTreeMap, HashSet};
use std::io;

use super::moves::Changes;
use super::{Git, records, split_at_tab};
use crate::node::Key;
use crate::project::bytes_path;

/// For each path, `MODE OBJECT STAGE` of its entries, one a line. A mark may end the line.
pub(super) type Index = BTreeMap<Key, String>;

/// How the entry of a submodule starts.
pub(super) const GITLINK: &str = "160000";

/// The file is outside a sparse checkout.
const SKIPPED: &str = " skipped\n";
/// `git add -N` has named the file, and staged nothing.
const INTENDED: &str = " intended\n";

/// How the names of the empty blob start, in SHA-1 and SHA-256.
const EMPTY: [&str; 2] = [" e69de29bb2d1", " 473a0f4c3be8"];

pub(super) fn read(git: &Git) -> io::Result<Index> {
    // Git would otherwise drop the mark from files that are there, until the landing deletes them.
    let list = ["-c", "sparse.expectFilesOutsideOfPatterns=true", "ls-files", "-stz"];
    let mut index = Index::new();
    for (entry, path) in records(&git.command(list).output()?).filter_map(split_at_tab) {
        let (tag, entry) = entry.split_once(' ').unwrap_or_default();
        index
            .entry(path.into())
            .or_default()
            .extend([entry, if tag == "S" { SKIPPED } else { "\n" }]);
    }
    mark_intended(git, &mut index)?;
    Ok(index)
}

/// Such an entry looks like that of an empty file, but a diff leaves it out.
fn mark_intended(git: &Git, index: &mut Index) -> io::Result<()> {
    let is_empty =
        |entry: &str| entry.ends_with(" 0\n") && EMPTY.iter().any(|it| entry.contains(it));
    let empty = Vec::from_iter(index.iter_mut().filter(|(_, entry)| is_empty(entry)));
    if empty.is_empty() {
        return Ok(());
    }
    let nothing = git.empty_tree()?;
    let diff =
        ["diff-index", "--cached", "--ita-invisible-in-index", "--name-only", "-z", &nothing];
    let staged = git.command(diff).output()?;
    let staged: HashSet<_> = records(&staged).map(bytes_path).collect();
    for (_, entry) in empty.into_iter().filter(|(path, _)| !staged.contains(&***path)) {
        *entry = entry.replace('\n', INTENDED);
    }
    Ok(())
}

/// Outside a sparse checkout, a new mark would only keep a change out of `git status`.
pub(super) fn drop_new_skips(old: &Index, new: &mut Index, is_sparse: impl FnOnce() -> bool) {
    let was_skipped = |path: &Key| old.get(path).is_some_and(|entry| entry.ends_with(SKIPPED));
    let marked = new.iter_mut().filter(|(path, it)| it.ends_with(SKIPPED) && !was_skipped(path));
    let marked = Vec::from_iter(marked);
    if !marked.is_empty() && !is_sparse() {
        marked.into_iter().for_each(|(_, entry)| *entry = unmarked(entry));
    }
}

fn unmarked(entry: &str) -> String {
    entry.replace(SKIPPED, "\n").replace(INTENDED, "\n")
}

/// Whether `index` has this entry for `path`, whatever its marks.
pub(super) fn has(index: &Index, path: &Key, entry: &Option<String>) -> bool {
    index.get(path).map(|it| unmarked(it)) == entry.as_deref().map(unmarked)
}

/// Whether each path has its old entry or its new one.
pub(super) fn fits(git: &Git, changes: &Changes<Key>) -> bool {
    let fits = |now| changes.iter().all(|(path, sides)| sides.iter().any(|it| has(&now, path, it)));
    changes.is_empty() || read(git).is_ok_and(fits)
}

/// Makes those changes whose paths still have their old entries.
pub(super) fn apply(git: &Git, changes: &Changes<Key>) -> io::Result<()> {
    let now = read(git)?;
    let top = git.work_tree()?;
    let is_file = |path: &Key| top.join(&**path).symlink_metadata().is_ok_and(|it| !it.is_dir());
    let (mut entries, mut skipped, mut intended) = (Vec::new(), Vec::new(), Vec::new());
    for (path, [old, new]) in changes {
        if old == new || !has(&now, path, old) {
            continue;
        }
        let name = [path.as_os_str().as_encoded_bytes(), b"\0"].concat();
        let mut put = |line: &str| entries.extend([line.as_bytes(), b"\t", &name].concat());
        // Mode 0 removes all of a path's entries.
        old.iter().filter_map(|old| old.split(' ').nth(1)).for_each(|id| put(&format!("0 {id}")));
        match new {
            Some(new) if !new.ends_with(INTENDED) => unmarked(new).lines().for_each(put),
            // Git can mark only a file that is there.
            Some(_) if is_file(path) => intended.extend(&name),
            _ => {}
        }
        if new.as_ref().is_some_and(|new| new.ends_with(SKIPPED)) {
            skipped.extend(name);
        }
    }
    let steps = [
        (["update-index", "--replace", "-z", "--index-info"], entries),
        (["update-index", "--skip-worktree", "-z", "--stdin"], skipped),
        (["add", "-Nf", "--pathspec-file-nul", "--pathspec-from-file=-"], intended),
    ];
    let mut needed = steps.into_iter().filter(|(_, input)| !input.is_empty());
    needed.try_for_each(|(args, input)| git.command(args).input(input).run())
}
