//! Changes of mode, owner and time, which Landlock does not guard.

use std::io;
use std::os::fd::OwnedFd;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, fchownat};

use super::Territory;
use super::call::{Call, DONE, Reply};
use crate::folders::path_to;
use crate::launcher::seccomp::{Pattern, calls};

/// The same on every architecture, but not in libc for each.
const FCHMODAT2: i64 = 452;

pub(super) const CALLS: &[i64] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
];

pub(super) fn patterns() -> Vec<Pattern> {
    calls(CALLS)
}

/// What is to change, with the index of the first argument that gives its new value.
enum Change {
    Mode(usize),
    Owner(usize),
    Times(usize),
}

pub(super) fn change(call: &Call, territory: &Territory) -> io::Result<Reply> {
    let (file, change) = decode(call)?;
    if !territory.holds(&file)? {
        return Err(Errno::EPERM.into());
    }
    match change {
        Change::Mode(at) => {
            let mode = Mode::from_bits_truncate(call.int(at).cast_unsigned());
            fchmodat(AT_FDCWD, &path_to(&file), mode, FchmodatFlags::FollowSymlink)?;
        }
        Change::Owner(at) => {
            let [user, group] = [at, at + 1].map(|index| call.int(index).cast_unsigned());
            fchownat(
                &file,
                "",
                Some(Uid::from(user)),
                Some(Gid::from(group)),
                AtFlags::AT_EMPTY_PATH,
            )?;
        }
        Change::Times(at) => {
            let [accessed, modified] = times(call, at)?;
            utimensat(
                AT_FDCWD,
                &path_to(&file),
                &accessed,
                &modified,
                UtimensatFlags::FollowSymlink,
            )?;
        }
    }
    Ok(DONE)
}

fn decode(call: &Call) -> io::Result<(OwnedFd, Change)> {
    let open = || call.descriptor(call.int(0));
    let at = |flags| named(call, call.int(0), 1, flags);
    Ok(match call.number {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (named(call, libc::AT_FDCWD, 0, 0)?, Change::Mode(1)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (named(call, libc::AT_FDCWD, 0, 0)?, Change::Owner(1)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => {
            (named(call, libc::AT_FDCWD, 0, libc::AT_SYMLINK_NOFOLLOW)?, Change::Owner(1))
        }
        libc::SYS_fchmod => (open()?, Change::Mode(1)),
        libc::SYS_fchmodat => (at(0)?, Change::Mode(2)),
        FCHMODAT2 => (at(call.int(3))?, Change::Mode(2)),
        libc::SYS_fchown => (open()?, Change::Owner(1)),
        libc::SYS_fchownat => (at(call.int(4))?, Change::Owner(2)),
        libc::SYS_utimensat if call.arguments[1] == 0 => (open()?, Change::Times(2)),
        libc::SYS_utimensat => (at(call.int(3))?, Change::Times(2)),
        _ => return Err(Errno::ENOSYS.into()),
    })
}

fn named(call: &Call, from: i32, argument: usize, flags: i32) -> io::Result<OwnedFd> {
    let path = call.path(argument)?;
    if path.as_os_str().is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
        return call.descriptor(from);
    }
    let follows = flags & libc::AT_SYMLINK_NOFOLLOW == 0;
    call.resolve(from, &path, if follows { OFlag::empty() } else { OFlag::O_NOFOLLOW })
}

fn times(call: &Call, argument: usize) -> io::Result<[TimeSpec; 2]> {
    if call.arguments[argument] == 0 {
        return Ok([TimeSpec::UTIME_NOW; 2]);
    }
    let mut words = [[0; 8]; 4];
    call.read(argument, words.as_flattened_mut())?;
    let words = words.map(i64::from_ne_bytes);
    Ok([TimeSpec::new(words[0], words[1]), TimeSpec::new(words[2], words[3])])
}
