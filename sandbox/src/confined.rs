//! The supervisor's handle on one sandbox.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use bytesize::ByteSize;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, killpg};
use nix::unistd::{getpgrp, tcgetpgrp, tcsetpgrp};
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::time::timeout;

use crate::blueprint::{Blueprint, Order, Report};
use crate::channel::AsyncChannel;
use crate::error::During;
use crate::{Door, SetupError, Stdio, Step, sys};

/// How long a keeper may take to start or to stop. Only a hung file system comes near it.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    Limit(Limit),
    /// Something outside killed the keeper, so the program's own end is unknown.
    Lost,
}

impl Exit {
    /// The status that a shell would report.
    pub fn status(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal,
            Self::Limit(_) | Self::Lost => 128 + libc::SIGKILL,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(number) => match Signal::try_from(number) {
                Ok(signal) => write!(f, "was killed by {signal}"),
                Err(_) => write!(f, "was killed by signal {number}"),
            },
            Self::Limit(limit) => write!(f, "went past {limit}"),
            Self::Lost => write!(f, "was killed together with its sandbox"),
        }
    }
}

/// A limit that was passed, and its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Memory(u64),
    Processes(u64),
    Disk(u64),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Memory(bytes) => write!(f, "max-memory ({})", ByteSize(bytes)),
            Self::Processes(count) => write!(f, "max-processes ({count})"),
            Self::Disk(bytes) => write!(f, "max-disk ({})", ByteSize(bytes)),
        }
    }
}

/// A running program and all that it started. Dropping this kills them.
#[derive(Debug)]
pub struct Confined {
    pub stdin: Option<Sender>,
    pub stdout: Option<Receiver>,
    pub stderr: Option<Receiver>,
    /// Also the lifeline: the keeper kills everything when this closes, however that comes about.
    pub(crate) channel: AsyncChannel,
    /// A descriptor of its process, once it has sent one.
    launcher: Option<OwnedFd>,
    terminal: bool,
    exit: Option<Exit>,
}

impl Confined {
    /// `channel` leads to a launcher that has had no order yet.
    pub(crate) fn new(channel: AsyncChannel) -> Self {
        let (stdin, stdout, stderr) = (None, None, None);
        Self { stdin, stdout, stderr, channel, launcher: None, terminal: false, exit: None }
    }

    pub(crate) async fn start(
        mut self,
        blueprint: &Blueprint,
        stdio: Stdio,
        doors: &[Door],
    ) -> Result<Self, SetupError> {
        self.terminal = blueprint.terminal;
        let failure = match self.order_start(blueprint, stdio, doors) {
            // A launcher that has already failed has left its reason.
            Err(error) if is_hang_up(&error) => error,
            Err(error) => return Err(error).during(Step::Launch),
            Ok(()) => io::Error::other("its launcher ended without a word"),
        };
        loop {
            let report = timeout(PATIENCE, self.channel.receive()).await.during(Step::Launch)?;
            match report.during(Step::Launch)? {
                Some((Report::Born, mut fds)) => self.launcher = fds.pop(),
                Some((Report::Started, _)) => return Ok(self),
                Some((Report::Failed(error), _)) => return Err(error),
                Some((Report::Ended(_), _)) | None => return Err(failure).during(Step::Launch),
            }
        }
    }

    fn order_start(
        &mut self,
        blueprint: &Blueprint,
        stdio: Stdio,
        doors: &[Door],
    ) -> io::Result<()> {
        let mut file = File::from(memfd_create("blueprint", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(&postcard::to_stdvec(blueprint).map_err(io::Error::other)?)?;
        let streams = self.connect(stdio)?;
        let mut fds = vec![file.as_fd()];
        fds.extend(streams.iter().map(AsFd::as_fd));
        fds.extend(doors.iter().map(|door| door.0.channel.as_fd()));
        self.channel.send(&Order::Start, &fds)
    }

    /// Keeps this side's ends of the program's streams, and returns the other side's.
    fn connect(&mut self, stdio: Stdio) -> io::Result<[OwnedFd; 3]> {
        let output = |near: &mut Option<Receiver>| -> io::Result<OwnedFd> {
            let (reader, writer) = io::pipe()?;
            *near = Some(Receiver::from_owned_fd(reader.into())?);
            Ok(writer.into())
        };
        Ok(match stdio {
            Stdio::Link => {
                let (reader, writer) = io::pipe()?;
                self.stdin = Some(Sender::from_owned_fd(writer.into())?);
                [reader.into(), output(&mut self.stdout)?, output(&mut self.stderr)?]
            }
            Stdio::Captured => {
                let both = output(&mut self.stdout)?;
                [File::open("/dev/null")?.into(), both.try_clone()?, both]
            }
            Stdio::Inherited => [
                io::stdin().as_fd().try_clone_to_owned()?,
                io::stdout().as_fd().try_clone_to_owned()?,
                io::stderr().as_fd().try_clone_to_owned()?,
            ],
        })
    }

    /// Returns once the program has ended and every process that it started is dead. Cancel-safe,
    /// and may be called again.
    pub async fn wait(&mut self) -> Exit {
        if let Some(exit) = self.exit {
            return exit;
        }
        let exit = if let Ok(Some((Report::Ended(exit), _))) = self.channel.receive().await {
            exit
        } else {
            // The launcher outlasts everything in its PID namespace.
            if let Some(launcher) = &self.launcher {
                let _ = timeout(PATIENCE, sys::process_exit(launcher.as_fd())).await;
            }
            Exit::Lost
        };
        if self.terminal {
            let _ = reclaim_terminal();
        }
        *self.exit.insert(exit)
    }

    /// Sends SIGTERM to every process, and SIGKILL to those left after `grace`. All are dead on
    /// return, and [`wait`](Self::wait) then says at once how the program ended.
    pub async fn stop(&mut self, grace: Duration) {
        // This fails only if the keeper has finished, which the wait then sees.
        let _ = self.channel.send(&Order::Stop { grace }, &[]);
        if timeout(grace.saturating_add(PATIENCE), self.wait()).await.is_err() {
            let _ = self.launcher.as_ref().map(|launcher| sys::kill_process(launcher.as_fd()));
            self.exit = Some(Exit::Lost);
        }
    }
}

fn is_hang_up(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset)
}

/// A shell inside takes the terminal's foreground, and cannot name the group to give it back to.
fn reclaim_terminal() -> nix::Result<()> {
    if killpg(tcgetpgrp(io::stdin())?, None) == Err(nix::Error::ESRCH) {
        let mask = SigSet::from(Signal::SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let reclaimed = tcsetpgrp(io::stdin(), getpgrp());
        mask.thread_set_mask()?;
        reclaimed?;
    }
    Ok(())
}
