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
use nix::fcntl::{AT_FDCWD, OFlag, openat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, unlinkat};

/// Walks give up on folders nested deeper than this, rather than run out of stack.
pub(crate) const DEEPEST: usize = 512;

pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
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

/// Deletes a tree, read-only and unreadable folders included.
pub(crate) fn remove_tree(path: &Path) -> io::Result<()> {
    remove_at(AT_FDCWD, path, 0)
}

pub(crate) fn remove_at(
    parent: BorrowedFd,
    name: &(impl NixPath + ?Sized),
    depth: usize,
) -> io::Result<()> {
    match unlinkat(parent, name, UnlinkatFlags::NoRemoveDir) {
        Err(Errno::EISDIR) if depth < DEEPEST => {}
        removed => return Ok(removed?),
    }
    let folder = subfolder(parent, name)?;
    fs::set_permissions(path_to(&folder), fs::Permissions::from_mode(0o700))?;
    for name in names_in(&folder)? {
        remove_at(folder.as_fd(), name.as_c_str(), depth + 1)?;
    }
    Ok(unlinkat(parent, name, UnlinkatFlags::RemoveDir)?)
}
