//! Serves C's `tmpfile`, which asks for a nameless file in `/tmp` whatever `TMPDIR` says.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

use super::call::{Call, Reply};
use crate::launcher::seccomp::{Pattern, call};

pub(super) fn patterns() -> Vec<Pattern> {
    vec![call(libc::SYS_openat).with_flag(2, libc::O_TMPFILE)]
}

/// Makes the file in the private `temporary` folder. Landlock decides about any other place.
pub(super) fn create(call: &Call, temporary: &Path) -> io::Result<Reply> {
    if !call.path(1).is_ok_and(|folder| folder == Path::new("/tmp")) {
        return Ok(Reply::Proceed);
    }
    let file = open(temporary, OFlag::O_TMPFILE | OFlag::O_RDWR, Mode::S_IRUSR | Mode::S_IWUSR)?;
    Ok(Reply::Return(call.give(file.as_fd(), call.int(2))?.into()))
}
