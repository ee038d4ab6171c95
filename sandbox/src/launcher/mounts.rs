//! Builds a new root out of the blueprint's places, and moves into it.
//!
//! A view can hold links that an earlier worker planted, so every mount point is found through a
//! descriptor, with no link followed.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::CString;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::{fs, io};

use libc::{AT_RECURSIVE, MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::{Mode, SFlag, fstat, mkdirat, mknodat};
use nix::unistd::{chdir, fchdir, pivot_root, symlinkat};

use super::doors::Doors;
use crate::blueprint::{Blueprint, Kind, Place, Storage};
use crate::error::During;
use crate::folders::handle;
use crate::{SetupError, Step, sys};

/// Where the parts are put together. It exists on every Linux, and covers nothing that is needed.
const STAGE: &str = "/proc/fs";
const READ_ONLY: u64 = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
const NONE: Option<&str> = None;

pub(super) fn build(blueprint: &Blueprint, doors: &mut Doors) -> Result<(), SetupError> {
    let mut root = Root::new(&blueprint.scratch).during(Step::Namespaces)?;
    for place in &blueprint.places {
        root.add(place, doors).during_at(Step::Mount, &place.path)?;
    }
    root.enter().during(Step::Namespaces)
}

struct Root<'a> {
    root: OwnedFd,
    scratch: &'a Path,
    /// Folders that become read-only once all mount points in them are made.
    to_seal: Vec<OwnedFd>,
    /// The file that holds each text.
    covers: BTreeMap<String, PathBuf>,
}

impl<'a> Root<'a> {
    fn new(scratch: &'a Path) -> io::Result<Self> {
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
        let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
        mount(Some("tmpfs"), STAGE, Some("tmpfs"), flags, Some("mode=755"))?;
        // From here a descriptor's number is a path: short enough for 500 layers to fit in one
        // mount's options, and free of the commas and colons that those would need escaped.
        chdir("/proc/self/fd")?;
        let folder = new_folder(Path::new(STAGE))?;
        let root = clone(&folder)?;
        sys::attach_mount(root.as_fd(), handle(&folder)?.as_fd())?;
        Ok(Self { root, scratch, to_seal: Vec::new(), covers: BTreeMap::new() })
    }

    fn add(&mut self, place: &Place, doors: &mut Doors) -> io::Result<()> {
        let added = self.try_add(place, doors);
        let missing = |error: &io::Error| {
            use libc::{EACCES, ELOOP, ENOENT, ENOTDIR};
            matches!(error.raw_os_error(), Some(ENOENT | ENOTDIR | ELOOP | EACCES))
        };
        let essential = match place.kind {
            Kind::Overlay { .. } | Kind::Proc | Kind::Terminals | Kind::Door => true,
            Kind::Write { .. } | Kind::Private(_) => !place.nested,
            _ => false,
        };
        // What is gone, or out of this user's reach, needs neither showing nor hiding.
        added.or_else(|error| if missing(&error) && !essential { Ok(()) } else { Err(error) })
    }

    fn try_add(&mut self, place: &Place, doors: &mut Doors) -> io::Result<()> {
        match &place.kind {
            Kind::Read => self.bind(place, clone(&place.path)?, READ_ONLY),
            Kind::Write { source } => self.bind(place, clone(source)?, MOUNT_ATTR_NOSUID),
            // A device can be written through a read-only mount, but not given another mode.
            Kind::Device { source } => self.bind(place, clone(source)?, MOUNT_ATTR_RDONLY),
            Kind::Private(storage) => self.bind(place, clone(&self.new_folder(*storage)?)?, 0),
            Kind::Overlay { layers, upper, work } => {
                self.overlay(place, layers.iter().map(|layer| &**layer), upper, work)
            }
            Kind::Cache(storage) => self.cache(place, *storage),
            Kind::Hidden => self.cover(place, ""),
            Kind::Text(text) if place.nested => self.cover(place, text),
            Kind::Text(text) => self.write(&place.path, text),
            Kind::Link(target) => {
                let (parent, name) = self.parent(&place.path)?;
                Ok(symlinkat(&**target, parent, name)?)
            }
            Kind::Frozen => self.rebind(place, READ_ONLY),
            Kind::Pinned => self.rebind(place, 0),
            // Read-only, since root may write to /proc/sys even with no capability.
            Kind::Proc => {
                let flags = MsFlags::MS_RDONLY | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
                self.mount(place, "proc", flags, "")
            }
            Kind::Terminals => {
                self.mount(place, "devpts", MsFlags::MS_NOEXEC, "ptmxmode=666,mode=620")
            }
            Kind::Door => {
                let socket = new_name(Path::new(STAGE));
                doors.listen_at(&place.path, UnixListener::bind(&socket)?)?;
                self.bind(place, clone(&socket)?, 0)
            }
        }
    }

    fn bind(&self, place: &Place, mounts: OwnedFd, attributes: u64) -> io::Result<()> {
        let target = self.mount_point(place, is_folder(&mounts)?)?;
        attach(&mounts, &target, attributes)
    }

    fn rebind(&self, place: &Place, attributes: u64) -> io::Result<()> {
        let target = self.find(&place.path)?;
        attach(&sys::clone_mounts(target.as_fd(), c"")?, &target, attributes)
    }

    /// Puts an empty folder over a folder, or `text` over a file.
    fn cover(&mut self, place: &Place, text: &str) -> io::Result<()> {
        let target = self.find(&place.path)?;
        if is_folder(&target)? {
            let empty = clone(&new_folder(Path::new(STAGE))?)?;
            attach(&empty, &target, 0)?;
            self.to_seal.push(empty);
            return Ok(());
        }
        let file = match self.covers.entry(text.into()) {
            Entry::Occupied(made) => made.into_mut(),
            Entry::Vacant(slot) => {
                let file = new_name(Path::new(STAGE));
                fs::write(&file, text)?;
                slot.insert(file)
            }
        };
        attach(&clone(file)?, &target, READ_ONLY)
    }

    fn write(&self, path: &Path, text: &str) -> io::Result<()> {
        let (parent, name) = self.parent(path)?;
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL;
        let file = openat(parent, name, flags, Mode::S_IRUSR | Mode::S_IWUSR)?;
        io::Write::write_all(&mut fs::File::from(file), text.as_bytes())
    }

    fn cache(&self, place: &Place, storage: Storage) -> io::Result<()> {
        // An overlay marks folders with attributes, which tmpfs has only since Linux 6.6.
        let storage = if sys::has_user_attributes(&c_path(Path::new(STAGE))?) {
            storage
        } else {
            Storage::Disk
        };
        let (upper, work) = (self.new_folder(storage)?, self.new_folder(storage)?);
        // A cache with a mount inside it cannot be overlaid, but is still worth reading.
        self.overlay(place, [&*place.path].into_iter(), &upper, &work)
            .or_else(|_| self.bind(place, clone(&place.path)?, READ_ONLY))
    }

    fn overlay<'p>(
        &self,
        place: &Place,
        layers: impl Iterator<Item = &'p Path>,
        upper: &Path,
        work: &Path,
    ) -> io::Result<()> {
        let layers = layers.map(handle).collect::<Result<Vec<_>, _>>()?;
        let (upper, work) = (handle(upper)?, handle(work)?);
        let lower = layers.iter().map(number).collect::<Vec<_>>().join(":");
        // Without `volatile`, unmounting waits for all the dirty data on the disk.
        let options = format!(
            "lowerdir={lower},upperdir={},workdir={},userxattr,volatile,index=off",
            number(&upper),
            number(&work),
        );
        self.mount(place, "overlay", MsFlags::MS_NODEV, &options)
    }

    fn mount(&self, place: &Place, kind: &str, flags: MsFlags, options: &str) -> io::Result<()> {
        let target = self.mount_point(place, true)?;
        Ok(mount(
            Some(kind),
            &*number(&target),
            Some(kind),
            flags | MsFlags::MS_NOSUID,
            Some(options),
        )?)
    }

    fn new_folder(&self, storage: Storage) -> io::Result<PathBuf> {
        new_folder(match storage {
            Storage::Memory => Path::new(STAGE),
            Storage::Disk => self.scratch,
        })
    }

    fn find(&self, path: &Path) -> nix::Result<OwnedFd> {
        let resolve = ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_SYMLINKS;
        openat2(&self.root, path, OpenHow::new().flags(OFlag::O_PATH).resolve(resolve))
    }

    fn mount_point(&self, place: &Place, folder: bool) -> nix::Result<OwnedFd> {
        if place.nested { self.find(&place.path) } else { self.make(&place.path, folder) }
    }

    fn make(&self, path: &Path, folder: bool) -> nix::Result<OwnedFd> {
        let (parent, name) = self.parent(path)?;
        let mode = Mode::from_bits_truncate(0o755);
        match if folder {
            mkdirat(parent, name, mode)
        } else {
            mknodat(parent, name, SFlag::S_IFREG, mode, 0)
        } {
            Ok(()) | Err(Errno::EEXIST) => self.find(path),
            Err(errno) => Err(errno),
        }
    }

    /// The folder that holds `path`, made if need be, and the name in it.
    fn parent<'p>(&self, path: &'p Path) -> nix::Result<(OwnedFd, &'p Path)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::EINVAL)?;
        let folder = match self.find(parent) {
            Err(Errno::ENOENT) => self.make(parent, true),
            found => found,
        };
        Ok((folder?, Path::new(name)))
    }

    fn enter(self) -> io::Result<()> {
        for folder in self.to_seal.iter().chain([&self.root]) {
            sys::restrict_mount(folder.as_fd(), READ_ONLY, 0)?;
        }
        // This stacks the old root on top of the new one, from where it is taken away.
        fchdir(&self.root)?;
        pivot_root(".", ".")?;
        Ok(umount2(".", MntFlags::MNT_DETACH)?)
    }
}

fn clone(path: &Path) -> io::Result<OwnedFd> {
    Ok(sys::clone_mounts(AT_FDCWD, &c_path(path)?)?)
}

fn attach(mounts: &OwnedFd, target: &OwnedFd, attributes: u64) -> io::Result<()> {
    if attributes != 0 {
        sys::restrict_mount(mounts.as_fd(), attributes, AT_RECURSIVE)?;
    }
    Ok(sys::attach_mount(mounts.as_fd(), target.as_fd())?)
}

/// A scratch folder may have served before, so its names are never used again.
fn new_name(parent: &Path) -> PathBuf {
    parent.join(format!("{:x}", fastrand::u64(..)))
}

fn new_folder(parent: &Path) -> io::Result<PathBuf> {
    let path = new_name(parent);
    fs::create_dir(&path).map(|()| path)
}

fn is_folder(file: &OwnedFd) -> nix::Result<bool> {
    Ok(fstat(file)?.st_mode & libc::S_IFMT == libc::S_IFDIR)
}

fn number(file: &OwnedFd) -> String {
    file.as_raw_fd().to_string()
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
