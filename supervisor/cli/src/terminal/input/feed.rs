//! The input of a `!command`: the lines that are entered while it runs.

use std::fs::File;
use std::io::{self, Read, Write};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::pty::openpty;
use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};

/// A terminal drops what is beyond this in a line.
const LONGEST: usize = 4000;
const END_OF_INPUT: &[u8] = b"\x04";

/// A pseudo-terminal, since a program such as `rg` would wait to search a pipe.
pub(crate) struct Feed {
    near: File,
    far: File,
    sent: Vec<String>,
}

impl Feed {
    /// Returns it with the command's end.
    pub(crate) fn open() -> io::Result<(Self, File)> {
        let pty = openpty(None, None)?;
        let mut modes = tcgetattr(&pty.slave)?;
        modes.local_flags.remove(LocalFlags::ECHO);
        tcsetattr(&pty.slave, SetArg::TCSANOW, &modes)?;
        // Unlike the originals, these copies are not inherited.
        let (near, far) = (File::from(pty.master.try_clone()?), File::from(pty.slave.try_clone()?));
        fcntl(&near, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok((Self { near, far, sent: Vec::new() }, pty.slave.try_clone()?.into()))
    }

    /// Whether there was room for it.
    pub(crate) fn send(&mut self, text: &str) -> bool {
        let fits =
            text.len() < LONGEST && self.near.write_all(format!("{text}\n").as_bytes()).is_ok();
        self.sent.extend(fits.then(|| text.to_owned()));
        fits
    }

    pub(crate) fn end(&mut self) {
        self.near.write_all(END_OF_INPUT).ok();
    }

    /// The entries that nothing has read, oldest first.
    pub(crate) fn into_unread(mut self) -> Vec<String> {
        let mut unread = Vec::new();
        if fcntl(&self.far, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).is_ok() {
            // It stops with an error once nothing is left.
            self.far.read_to_end(&mut unread).ok();
        }
        let mut left = unread.len();
        let is_read =
            |text: &String| left.checked_sub(text.len() + 1).map(|rest| left = rest).is_none();
        let first = self.sent.iter().rposition(is_read).map_or(0, |last| last + 1);
        self.sent.drain(first..).filter(|text| !text.trim().is_empty()).collect()
    }
}
