//! A handle on a folder through which no path follows a link, so none can lead out of it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use ganger_sandbox::remove_at;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawDir, ResolveFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::disk::Time;
use crate::error::{At, if_found};

#[derive(Debug)]
pub(crate) struct Folder(OwnedFd);

/// What `lstat` says.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Meta {
    pub kind: FileType,
    /// Without setuid, setgid and sticky.
    pub mode: u32,
    pub size: u64,
    pub modified: Time,
    pub changed: Time,
    pub inode: u64,
    pub has_other_names: bool,
    pub owner: (u32, u32),
}

/// Differs once a file has been written or replaced, but not when it is renamed or linked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Signature(u64, u64, Time, u32);

impl Meta {
    fn new(stat: fs::Stat) -> Self {
        Self {
            kind: FileType::from_raw_mode(stat.st_mode),
            mode: stat.st_mode & 0o777,
            size: stat.st_size.unsigned_abs(),
            modified: Time::new(stat.st_mtime, stat.st_mtime_nsec),
            changed: Time::new(stat.st_ctime, stat.st_ctime_nsec),
            inode: stat.st_ino,
            has_other_names: stat.st_nlink > 1,
            owner: (stat.st_uid, stat.st_gid),
        }
    }

    pub(crate) fn of(file: impl AsFd) -> io::Result<Self> {
        Ok(Self::new(fs::fstat(file)?))
    }

    pub(crate) fn is_dir(&self) -> bool {
        self.kind == FileType::Directory
    }

    pub(crate) fn signature(&self) -> Signature {
        Signature(self.inode, self.size, self.modified, self.mode)
    }
}

impl Folder {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        fs::open(path, flags, Mode::empty()).map(Self).at(path)
    }

    /// The folder at `path`. A link on the way counts as "not a directory".
    pub(crate) fn descend(&self, path: &Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        if path.as_os_str().as_bytes().contains(&b'/') {
            let strictly = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
            // Name by name, a link gives the right error, and no path is too long.
            if let at_once @ (Ok(_) | Err(Errno::NOENT)) =
                fs::openat2(self, path, flags, Mode::empty(), strictly)
            {
                return at_once.map(Self).at(path);
            }
        }
        let mut reached: Option<OwnedFd> = None;
        for component in path.components() {
            let Component::Normal(name) = component else {
                return Err(io::ErrorKind::InvalidInput).at(path);
            };
            let from = reached.as_ref().unwrap_or(&self.0);
            reached = Some(fs::openat(from, name, flags, Mode::empty()).at(path)?);
        }
        reached.map_or_else(|| self.0.try_clone(), Ok).map(Self)
    }

    /// Calls `act` with the folder that holds `path`, and its last name.
    pub(crate) fn with<T, E: Into<io::Error>>(
        &self,
        path: &Path,
        act: impl FnOnce(BorrowedFd<'_>, &OsStr) -> Result<T, E>,
    ) -> io::Result<T> {
        let name = path.file_name().unwrap_or(".".as_ref());
        match path.parent().filter(|parent| !parent.as_os_str().is_empty()) {
            Some(parent) => act(self.descend(parent)?.as_fd(), name).at(path),
            None => act(self.as_fd(), name).at(path),
        }
    }

    pub(crate) fn stat(&self, path: &Path) -> io::Result<Option<Meta>> {
        let stat = self.with(path, |at, name| fs::statat(at, name, AtFlags::SYMLINK_NOFOLLOW));
        Ok(if_found(stat)?.map(Meta::new))
    }

    pub(crate) fn has(&self, path: &Path) -> bool {
        matches!(self.stat(path), Ok(Some(_)))
    }

    /// Opens a regular file to read it. A FIFO does not block.
    pub(crate) fn file(&self, path: &Path) -> io::Result<File> {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = self.with(path, |at, name| fs::openat(at, name, flags, Mode::empty()))?;
        match Meta::of(&file)?.kind {
            FileType::RegularFile => Ok(file.into()),
            _ => Err(io::Error::other("not a regular file")).at(path),
        }
    }

    /// Makes a file that must not exist yet.
    pub(crate) fn create(&self, path: &Path, mode: u32) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = self.with(path, |at, name| fs::openat(at, name, flags, Mode::RUSR))?;
        fs::fchmod(&file, mode.into()).at(path)?;
        Ok(file.into())
    }

    pub(crate) fn target(&self, link: &Path) -> io::Result<PathBuf> {
        let target = self.with(link, |at, name| fs::readlinkat(at, name, Vec::new()))?;
        Ok(OsString::from_vec(target.into_bytes()).into())
    }

    pub(crate) fn symlink(&self, path: &Path, target: &Path) -> io::Result<()> {
        self.with(path, |at, name| fs::symlinkat(target, at, name))
    }

    /// Makes a folder that its owner can always enter and write.
    pub(crate) fn make_dir(&self, path: &Path, mode: u32) -> io::Result<()> {
        self.with(path, |at, name| fs::mkdirat(at, name, (mode | 0o700).into()))
    }

    /// Follows a link, so it is only for a file or folder that nobody else is changing.
    pub(crate) fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        self.with(path, |at, name| fs::chmodat(at, name, mode.into(), AtFlags::empty()))
    }

    pub(crate) fn set_modified(&self, path: &Path, time: Time) -> io::Result<()> {
        self.with(path, |at, name| fs::utimensat(at, name, &time.into(), AtFlags::SYMLINK_NOFOLLOW))
    }

    pub(crate) fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.with(from, |old, from| self.with(to, |new, to| fs::renameat(old, from, new, to)))
    }

    pub(crate) fn link(&self, from: &Path, into: &Self, to: &Path) -> io::Result<()> {
        let flags = AtFlags::empty();
        self.with(from, |old, from| into.with(to, |new, to| fs::linkat(old, from, new, to, flags)))
    }

    /// Removes anything but a folder, if it is there.
    pub(crate) fn unlink(&self, path: &Path) -> io::Result<()> {
        if_found(self.with(path, |at, name| fs::unlinkat(at, name, AtFlags::empty()))).map(drop)
    }

    pub(crate) fn remove_empty(&self, path: &Path) -> io::Result<()> {
        self.with(path, |at, name| fs::unlinkat(at, name, AtFlags::REMOVEDIR))
    }

    /// This folder as a descriptor that can be listed, synced and asked for attributes.
    pub(crate) fn readable(&self) -> io::Result<File> {
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(fs::openat(self, c".", flags, Mode::empty())?.into())
    }

    /// Calls `each` with every name in this folder, and whether it is a folder.
    pub(crate) fn scan(&self, mut each: impl FnMut(&OsStr, bool)) -> io::Result<()> {
        self.scan_kinds(|name, kind| each(name, kind == FileType::Directory))
    }

    pub(crate) fn scan_kinds(&self, mut each: impl FnMut(&OsStr, FileType)) -> io::Result<()> {
        let mut buffer = Vec::with_capacity(32 * 1024);
        let mut entries = RawDir::new(self.readable()?, buffer.spare_capacity_mut());
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            let kind = match entry.file_type() {
                FileType::Unknown => self.stat(name.as_ref())?.map(|meta| meta.kind),
                kind => Some(kind),
            };
            each(name, kind.unwrap_or(FileType::Unknown));
        }
        Ok(())
    }

    pub(crate) fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        self.scan(|name, _| names.push(name.to_owned()))?;
        Ok(names)
    }

    /// Removes `path` and all that is in it, whatever the modes and however deep.
    pub(crate) fn remove_all(&self, path: &Path) -> io::Result<()> {
        if_found(self.with(path, remove_at)).map(drop)
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
