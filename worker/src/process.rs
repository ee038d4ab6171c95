//! Reading a child's output until the child exits, whatever its own children do with the pipe.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::Child;
use std::time::Instant;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::link;

/// Ends when the child has exited and all that it wrote has been read. A read fails with
/// `TimedOut` once the deadline has passed.
pub(crate) struct Output {
    /// `None` once every writer has closed it.
    pipe: Option<PipeReader>,
    exit: OwnedFd,
    deadline: Option<Instant>,
    abortable: bool,
    /// What the pipe held when the child exited, less what has been read since.
    left_at_exit: Option<usize>,
}

impl Output {
    pub(crate) fn of(
        child: &Child,
        pipe: PipeReader,
        deadline: Option<Instant>,
    ) -> io::Result<Self> {
        let exit = pidfd_open(Pid::from_child(child), PidfdFlags::empty())?;
        Ok(Self { pipe: Some(pipe), exit, deadline, abortable: false, left_at_exit: None })
    }

    /// Makes a read fail with `ConnectionAborted` once the supervisor has aborted the task.
    pub(crate) fn abortable(self) -> Self {
        Self { abortable: true, ..self }
    }

    pub(crate) fn set_deadline(&mut self, deadline: Instant) {
        self.deadline = Some(deadline);
    }

    /// Hands `sink` what background jobs go on to write, since closing the pipe would kill them.
    pub(crate) fn leave_to(self, mut sink: impl Write + Send + 'static) -> io::Result<()> {
        let Some(mut pipe) = self.pipe else { return Ok(()) };
        let mut state = [PollFd::new(pipe.as_fd(), PollFlags::empty())];
        let hung_up = poll(&mut state, PollTimeout::ZERO)? > 0;
        if !hung_up {
            std::thread::Builder::new().spawn(move || io::copy(&mut pipe, &mut sink))?;
        }
        Ok(())
    }

    /// Waits for output, the child's exit or a line on the link. True if the pipe can be read.
    fn wait(&mut self) -> io::Result<bool> {
        if self.abortable && link::is_aborted() {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        let timeout = match self.deadline.map(|at| at.checked_duration_since(Instant::now())) {
            None => PollTimeout::NONE,
            Some(Some(left)) => PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX),
            Some(None) => return Err(io::ErrorKind::TimedOut.into()),
        };
        let sources = [self.exit.as_fd()].into_iter().chain(self.pipe.as_ref().map(AsFd::as_fd));
        let link = io::stdin();
        let sources = sources.chain(self.abortable.then(|| link.as_fd()));
        let mut sources: Vec<_> = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        match poll(&mut sources, timeout) {
            Err(Errno::EINTR) => return Ok(false),
            Ok(0) => return Err(io::ErrorKind::TimedOut.into()),
            ready => ready?,
        };
        if sources[0].any() == Some(true) {
            let held = self.pipe.as_ref().map_or(Ok(0), rustix::io::ioctl_fionread)?;
            self.left_at_exit = Some(held as usize);
            return Ok(false);
        }
        Ok(self.pipe.is_some() && sources[1].any() == Some(true))
    }
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left_at_exit.is_none() {
            if let (true, Some(pipe)) = (self.wait()?, &mut self.pipe) {
                match pipe.read(buffer)? {
                    0 => self.pipe = None,
                    count => return Ok(count),
                }
            }
        }
        let (Some(left @ 1..), Some(pipe)) = (&mut self.left_at_exit, &mut self.pipe) else {
            return Ok(0);
        };
        let count = pipe.take(*left as u64).read(buffer)?;
        *left -= count;
        Ok(count)
    }
}
