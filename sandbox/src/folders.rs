//! Making, naming and deleting folders that a confined program can reach.

use std::ffi::CString;
use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::NixPath;
use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, openat, renameat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, unlinkat};

/// Walks give up on folders nested deeper than this, rather than run out of stack.
pub(crate) const DEEPEST: usize = 512;

/// Makes a folder, and those above it, for the user alone.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A handle that names a file without opening it.
pub(crate) fn handle(path: &Path) -> nix::Result<OwnedFd> {
    openat(AT_FDCWD, path, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())
}

/// A handle on the folder `name`, which must not be a link.
pub(crate) fn subfolder(parent: impl AsFd, name: &(impl NixPath + ?Sized)) -> nix::Result<OwnedFd> {
    let flags = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    openat(parent, name, flags, Mode::empty())
}

/// A path that leads to exactly the file behind a descriptor, however it is renamed meanwhile.
pub(crate) fn path_to(file: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd()).into()
}

pub(crate) fn names_in(folder: impl AsFd) -> nix::Result<Vec<CString>> {
    let entries = Dir::openat(folder, ".", OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty())?;
    let names = entries.into_iter().map(|entry| Ok(entry?.file_name().to_owned()));
    names
        .filter(|name| !matches!(name, Ok(name) if [c".", c".."].contains(&name.as_c_str())))
        .collect()
}

/// Deletes what is at `path`, if anything is, whatever its modes and however deep it is. No link in
/// it is followed.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    remove_at(AT_FDCWD, path)
}

/// Like [`remove_tree`], for a name in the folder `parent`.
pub fn remove_at(parent: BorrowedFd, name: &(impl NixPath + ?Sized)) -> io::Result<()> {
    unless_gone(|| {
        let Some(top) = remove_or_open(parent, name)? else { return Ok(()) };
        while empty(&top, &top, 0)? {}
        Ok(unlinkat(parent, name, UnlinkatFlags::RemoveDir)?)
    })
}

/// The janitor may be deleting a part of the same tree.
fn unless_gone(remove: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    remove().or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(()),
        _ => Err(error),
    })
}

/// Returns a folder that has something in it, made writable. Anything else is gone.
fn remove_or_open(
    parent: BorrowedFd,
    name: &(impl NixPath + ?Sized),
) -> io::Result<Option<OwnedFd>> {
    let removed = match unlinkat(parent, name, UnlinkatFlags::NoRemoveDir) {
        Err(Errno::EISDIR) => unlinkat(parent, name, UnlinkatFlags::RemoveDir),
        removed => removed,
    };
    match removed {
        Ok(()) => Ok(None),
        Err(Errno::ENOTEMPTY | Errno::EEXIST) => {
            let folder = subfolder(parent, name)?;
            // Another's folder may be writable as it is.
            let _ = fs::set_permissions(path_to(&folder), fs::Permissions::from_mode(0o700));
            Ok(Some(folder))
        }
        Err(errno) => Err(errno.into()),
    }
}

/// Deep folders are moved up into `top` instead, so that neither stack nor descriptors run out.
/// Returns whether any was.
fn empty(folder: &OwnedFd, top: &OwnedFd, depth: usize) -> io::Result<bool> {
    const DEEP: usize = 32;
    let mut moved = false;
    for name in names_in(folder)? {
        unless_gone(|| {
            let Some(inner) = remove_or_open(folder.as_fd(), &*name)? else { return Ok(()) };
            if depth < DEEP {
                moved |= empty(&inner, top, depth + 1)?;
                return Ok(unlinkat(folder, &*name, UnlinkatFlags::RemoveDir)?);
            }
            moved = true;
            Ok(renameat(folder, &*name, top, &*format!(".deep-{:x}", fastrand::u64(..)))?)
        })?;
    }
    Ok(moved)
}

#[cfg(test)]
mod tests {
    use nix::sys::stat::{FchmodatFlags, fchmodat, mkdirat};

    use super::*;

    #[test]
    fn two_can_delete_one_tree_at_once() {
        let root = tempfile::tempdir().unwrap();
        let tree = root.path().join("tree");
        (0..300).for_each(|n| make_private_folder(&tree.join(format!("{n}/a/b"))).unwrap());
        std::thread::scope(|scope| {
            scope.spawn(|| remove_tree(&tree).unwrap());
            remove_tree(&tree).unwrap();
        });
        assert!(!tree.exists());
    }

    #[test]
    fn a_tree_goes_however_deep_and_locked_it_is_but_not_what_its_links_point_at() {
        let root = tempfile::tempdir().unwrap();
        let (tree, outside) = (root.path().join("tree"), root.path().join("outside"));
        make_private_folder(&outside.join("kept")).unwrap();
        make_private_folder(&tree).unwrap();
        std::os::unix::fs::symlink(&outside, tree.join("link")).unwrap();
        let mut folder = handle(&tree).unwrap();
        for _ in 0..3000 {
            mkdirat(&folder, "in", Mode::S_IRWXU).unwrap();
            let inner = subfolder(&folder, "in").unwrap();
            fchmodat(&folder, ".", Mode::empty(), FchmodatFlags::FollowSymlink).unwrap();
            folder = inner;
        }
        remove_tree(&tree).unwrap();
        assert!(!tree.exists() && outside.join("kept").exists());
    }
}
