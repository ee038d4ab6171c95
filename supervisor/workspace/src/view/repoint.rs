//! Some files spell out the project's own path: a virtualenv's scripts and editable installs, and
//! git's pointers and config. In a copy they have to name the copy, or work would go on in the
//! original.

use std::path::{Path, PathBuf};

use memchr::memmem;

/// Folders, and where they have moved to.
#[derive(Debug, Default)]
pub(super) struct Moves(Vec<(PathBuf, PathBuf)>);

impl Moves {
    pub(super) fn new(moves: impl Iterator<Item = (PathBuf, PathBuf)>) -> Self {
        Self(moves.filter(|(from, to)| from != to).collect())
    }

    pub(super) fn reversed(self) -> Self {
        Self::new(self.0.into_iter().map(|(from, to)| (to, from)))
    }

    pub(super) fn link(&self, target: &Path) -> PathBuf {
        let mut moved =
            self.0.iter().filter_map(|(from, to)| Some(to.join(target.strip_prefix(from).ok()?)));
        moved.next().map_or_else(|| target.into(), |it| it.components().collect())
    }

    /// The text with the new paths, if it has any of the old.
    pub(super) fn text(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut moved = (!self.0.is_empty() && !text.contains(&0)).then(|| text.to_vec())?;
        for (from, to) in &self.0 {
            moved = replace(
                &moved,
                from.as_os_str().as_encoded_bytes(),
                to.as_os_str().as_encoded_bytes(),
            );
        }
        (moved != text).then_some(moved)
    }
}

/// Replaces `from` where it is not just a part of some other path.
fn replace(text: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
    let (mut moved, mut done) = (Vec::new(), 0);
    for start in memmem::find_iter(text, from) {
        let end = start + from.len();
        if !text[..start].last().is_some_and(in_name) && !text.get(end).is_some_and(in_name) {
            moved.extend([&text[done..start], to].concat());
            done = end;
        }
    }
    moved.extend(&text[done..]);
    moved
}

/// `exists` says whether there is a file at some other path.
pub(super) fn may_hold_paths(path: &Path, exists: impl Fn(&Path) -> bool) -> bool {
    let mut names = path.iter().rev().map(|name| name.to_string_lossy());
    let (name, parent) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
    match &*parent {
        _ if matches!(&*name, "config" | "config.worktree") => {
            path.has_root() || path.iter().any(|folder| folder == ".git")
        }
        "bin" => path.ancestors().nth(2).is_some_and(|venv| exists(&venv.join("pyvenv.cfg"))),
        ".bin" => names.next().is_some_and(|above| above == "node_modules"),
        "site-packages" => {
            name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("_editable_")
        }
        _ => matches!(&*name, ".git" | "gitdir" | "pyvenv.cfg"),
    }
}
