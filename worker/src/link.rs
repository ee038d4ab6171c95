//! The worker's end of the link: this process's standard input and output.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::sync::LazyLock;

use ganger_protocol::link::{Assignment, FromWorker, ToWorker};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::{Mutex, MutexGuard};

static INBOX: LazyLock<Mutex<Inbox>> =
    LazyLock::new(|| Mutex::new(Inbox { lines: BufReader::new(RawInput), aborted: false }));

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
    inbox().receive()
}

/// The supervisor's answer, or `None` if it aborts the task instead.
pub(crate) fn ask(question: &FromWorker) -> io::Result<Option<ToWorker>> {
    let mut inbox = inbox();
    send(question)?;
    while !inbox.aborted {
        match inbox.receive()? {
            // The supervisor puts steering straight into the transcript.
            ToWorker::Abort | ToWorker::Steer { .. } | ToWorker::Task(_) => {}
            answer => return Ok(Some(answer)),
        }
    }
    Ok(None)
}

/// Whether `abort` has come since the task did, or the link has closed. It does not wait.
pub(crate) fn is_aborted() -> bool {
    let mut inbox = inbox();
    while !inbox.aborted && inbox.has_input() {
        inbox.aborted |= inbox.receive().is_err();
    }
    inbox.aborted
}

/// `None` once the link has closed.
pub(crate) fn next_task() -> Option<Assignment> {
    loop {
        if let ToWorker::Task(task) = receive().ok()? {
            return Some(task);
        }
    }
}

fn inbox() -> MutexGuard<'static, Inbox> {
    INBOX.lock()
}

struct Inbox {
    lines: BufReader<RawInput>,
    aborted: bool,
}

impl Inbox {
    fn receive(&mut self) -> io::Result<ToWorker> {
        let mut line = String::new();
        if self.lines.read_line(&mut line)? == 0 {
            return Err(io::Error::other("the supervisor closed the link"));
        }
        let message = serde_json::from_str(&line)?;
        match message {
            ToWorker::Task(_) => self.aborted = false,
            ToWorker::Abort => self.aborted = true,
            _ => {}
        }
        Ok(message)
    }

    fn has_input(&self) -> bool {
        let input = io::stdin();
        let mut state = [PollFd::new(input.as_fd(), PollFlags::POLLIN)];
        !self.lines.buffer().is_empty() || poll(&mut state, PollTimeout::ZERO) == Ok(1)
    }
}

/// Standard input without its own buffer, in which a line could hide from `poll`.
struct RawInput;

impl Read for RawInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(nix::unistd::read(io::stdin(), buffer)?)
    }
}
