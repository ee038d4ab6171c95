//! Which files commits change.

use std::io;

use super::moves::{HEAD, Refs};
use super::{Call, Git, records};
use crate::node::Key;
use crate::project::bytes_path;

/// Paths, each with the entry that the index would have for its new version, if there is one.
pub(super) type Versions = Vec<(Key, Option<String>)>;

const DIFF: [&str; 5] = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"];

/// What differs in the commit that is checked out, once the refs go from `old` to `new`.
pub(super) fn checked_out(git: &Git, old: &Refs, new: &Refs) -> io::Result<Versions> {
    let [old, new] = [old, new].map(head_commit);
    if old == new {
        return Ok(Versions::new());
    }
    let tree = |commit: Option<&String>| commit.cloned().map_or_else(|| git.empty_tree(), Ok);
    versions(git.command(DIFF).args([tree(old)?, tree(new)?]))
}

/// What the commits change that the `new` branches and tags have, and the `old` ones have not.
pub(super) fn made(git: &Git, old: &Refs, new: &Refs) -> io::Result<Versions> {
    let range = String::from_iter(tips(new, "").chain(tips(old, "^")));
    let commits = git.command(["rev-list", "--stdin"]).input(range).output()?;
    if commits.is_empty() {
        return Ok(Versions::new());
    }
    versions(git.command(DIFF).args(["--stdin", "--root", "--no-commit-id"]).input(commits))
}

/// The files in a commit of notes are none of the project's.
fn tips<'a>(refs: &'a Refs, sign: &'a str) -> impl Iterator<Item = String> + 'a {
    let direct = refs
        .iter()
        .filter(|(name, it)| !name.starts_with("refs/notes/") && !it.starts_with("refs/"));
    direct.map(move |(_, object)| format!("{sign}{object}\n"))
}

fn head_commit(refs: &Refs) -> Option<&String> {
    let head = refs.get(HEAD)?;
    if head.starts_with("refs/") { refs.get(head) } else { Some(head) }
}

/// Reads `:MODE MODE OBJECT OBJECT HOW` and a path, again and again.
fn versions(diff: Call) -> io::Result<Versions> {
    let output = diff.output()?;
    let records = Vec::from_iter(records(&output));
    let version = |[fields, path]: &[&[u8]; 2]| {
        let entry = match Vec::from_iter(String::from_utf8_lossy(fields).split(' '))[..] {
            [_, mode, _, object, how] if how != "D" => Some(format!("{mode} {object} 0\n")),
            _ => None,
        };
        (bytes_path(path).into(), entry)
    };
    Ok(records.as_chunks().0.iter().map(version).collect())
}
