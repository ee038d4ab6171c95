//! The worker's end of the link: this process's standard input and output.

use std::io::{self, Write};

use ganger_protocol::link::{FromWorker, ToWorker};

/// Keeps the link from this process's children. They get other stdio, but could reopen ours
/// through `/proc/PID/fd`, which is shut only while a process is not dumpable.
pub(crate) fn seal() -> io::Result<()> {
    Ok(nix::sys::prctl::set_dumpable(false)?)
}

pub(crate) fn send(message: &FromWorker) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    io::stdout().write_all(&line)
}

pub(crate) fn receive() -> io::Result<ToWorker> {
    let mut line = String::new();
    match io::stdin().read_line(&mut line)? {
        0 => Err(io::Error::other("the supervisor closed the link")),
        _ => Ok(serde_json::from_str(&line)?),
    }
}
