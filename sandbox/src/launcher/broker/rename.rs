//! Lets a folder of the project be renamed in an overlay.
//!
//! Overlayfs answers `EXDEV` for a folder from a lower layer. `mv` then copies, but `git mv` and
//! most libraries give up. So the folder is first rebuilt in the upper layer, where it can move.

use std::ffi::{CStr, CString, OsString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, RenameFlags, renameat, renameat2};
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, fstat, mkdirat, utimensat};
use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, fstatfs};
use nix::sys::time::TimeSpec;
use nix::unistd::linkat;

use super::call::{Call, DONE, Reply};
use crate::folders::{DEEPEST, names_in, remove_at, subfolder};
use crate::launcher::seccomp::{Pattern, calls};

pub(super) fn patterns() -> Vec<Pattern> {
    calls(&[
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename,
        RENAMEAT,
        libc::SYS_renameat2,
    ])
}

#[cfg(target_arch = "x86_64")]
const RENAMEAT: i64 = libc::SYS_renameat;
/// libc leaves it out here, though the kernel and glibc have it.
#[cfg(target_arch = "aarch64")]
const RENAMEAT: i64 = 38;

/// Any error means that the kernel should have the call as it is, and give its own answer.
pub(super) fn assist(call: &Call) -> io::Result<Reply> {
    let (from, to) = match call.number {
        RENAMEAT | libc::SYS_renameat2 => ((call.int(0), 1), (call.int(2), 3)),
        _ => ((libc::AT_FDCWD, 0), (libc::AT_FDCWD, 1)),
    };
    let from = Entry::find(call, from)?;
    if fstatfs(subfolder(&from.parent, &*from.name)?)?.filesystem_type() != OVERLAYFS_SUPER_MAGIC {
        return Ok(Reply::Proceed);
    }
    let to = Entry::find(call, to)?;
    let flags = if call.number == libc::SYS_renameat2 { call.int(4) } else { 0 };
    let flags = RenameFlags::from_bits_retain(flags.cast_unsigned());
    match renameat2(&from.parent, &*from.name, &to.parent, &*to.name, flags) {
        Ok(()) => return Ok(DONE),
        Err(Errno::EXDEV) if fstat(&from.parent)?.st_dev == fstat(&to.parent)?.st_dev => {
            from.lift()?;
            if flags.contains(RenameFlags::RENAME_EXCHANGE) {
                to.lift()?;
            }
        }
        Err(_) => {}
    }
    Ok(Reply::Proceed)
}

struct Entry {
    parent: OwnedFd,
    name: OsString,
}

impl Entry {
    fn find(call: &Call, (folder, argument): (i32, usize)) -> io::Result<Self> {
        let path = call.path(argument)?;
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::EINVAL)?;
        // `Path` drops a final `.`, which the kernel would refuse to rename.
        if path.as_os_str().as_encoded_bytes().ends_with(b"/.") {
            return Err(Errno::EINVAL.into());
        }
        let parent = call.resolve(folder, &Path::new(".").join(parent), OFlag::O_DIRECTORY)?;
        Ok(Self { parent, name: name.into() })
    }

    /// Replaces the folder by an equal one that is wholly in the upper layer. The original is not
    /// touched until its twin is complete.
    fn lift(&self) -> io::Result<()> {
        let (parent, twin) = (self.parent.as_fd(), format!(".renaming-{:x}", fastrand::u64(..)));
        let original = subfolder(parent, &*self.name)?;
        if let Err(error) = link_tree(&original, parent, &CString::new(&*twin)?, 0) {
            remove_at(parent, &*twin)?;
            return Err(error.into());
        }
        remove_at(parent, &*self.name)?;
        Ok(renameat(parent, &*twin, parent, &*self.name)?)
    }
}

/// Makes `name` in `parent` a folder like `original`, with hard links to the same files.
fn link_tree(original: &OwnedFd, parent: BorrowedFd, name: &CStr, depth: usize) -> nix::Result<()> {
    let stat = fstat(original)?;
    mkdirat(parent, name, Mode::S_IRWXU)?;
    let twin = subfolder(parent, name)?;
    for entry in names_in(original)? {
        match subfolder(original, &*entry) {
            // Something mounted here, such as a hidden folder, cannot come along.
            Ok(inner) if depth == DEEPEST || fstat(&inner)?.st_dev != stat.st_dev => {
                return Err(Errno::EXDEV);
            }
            Ok(inner) => link_tree(&inner, twin.as_fd(), &entry, depth + 1)?,
            Err(_) => linkat(original, &*entry, &twin, &*entry, AtFlags::empty())?,
        }
    }
    let accessed = TimeSpec::new(stat.st_atime, stat.st_atime_nsec);
    let modified = TimeSpec::new(stat.st_mtime, stat.st_mtime_nsec);
    utimensat(&twin, ".", &accessed, &modified, UtimensatFlags::FollowSymlink)?;
    fchmodat(&twin, ".", Mode::from_bits_truncate(stat.st_mode), FchmodatFlags::FollowSymlink)
}
