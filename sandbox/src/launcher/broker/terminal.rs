//! Opens the program's own pseudo-terminals, since Landlock cannot tell them from the user's.

use std::io;
use std::os::fd::AsFd;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

use super::call::{Call, Reply};
use crate::launcher::seccomp::{Pattern, call};
use crate::launcher::tree;

pub(super) fn patterns() -> Vec<Pattern> {
    vec![call(libc::SYS_ioctl).with(1, libc::TIOCGPTPEER as _)]
}

/// `openpty` asks a terminal's master for its other end. Holding the master is the proof of owning it.
pub(super) fn open_peer(call: &Call) -> io::Result<Reply> {
    let master = format!("/proc/{}/fdinfo/{}", call.thread, call.int(0));
    let index = tree::sum_of_fields(&master, &["tty-index:"]).ok_or(Errno::ENOTTY)?;
    let flags = OFlag::from_bits_truncate(call.int(2)) & (OFlag::O_ACCMODE | OFlag::O_NONBLOCK);
    let peer = open(&*format!("/dev/pts/{index}"), flags | OFlag::O_NOCTTY, Mode::empty())?;
    Ok(Reply::Return(call.give(peer.as_fd(), call.int(2))?.into()))
}
