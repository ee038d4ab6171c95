//! Stays with the program until it ends or must be ended, and then leaves nothing running.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ganger_protocol::value::Tier;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::time::TimeSpec;
use nix::unistd::Pid;
use parking_lot::Mutex;

use super::broker::Broker;
use super::doors::Doors;
use super::limits::Watch;
use super::{inquiry, tree};
use crate::blueprint::Order;
use crate::channel::Channel;
use crate::{Exit, Limit, sys};

/// How soon to look again for processes that were born while the others were being killed.
const BETWEEN_KILLS: Duration = Duration::from_millis(2);

pub(super) struct Keeper<'a> {
    pub tier: Tier,
    pub supervisor: &'a Channel,
    pub program: Pid,
    pub doors: &'a Doors,
    pub watch: Watch,
}

impl Keeper<'_> {
    pub(super) fn keep(mut self, broker: Option<Broker>) -> Exit {
        let mut exit = None;
        let busy = Arc::new(Mutex::new(()));
        let started = broker.map_or(Ok(()), |broker| broker.start(busy.clone()));
        let passed = started.and_then(|()| self.serve(&mut exit));
        while self.reap(&mut exit) {
            self.signal_all(libc::SIGKILL);
            let _ = wait_for_a_death(BETWEEN_KILLS);
        }
        // The broker must not be left half way through moving a folder.
        let _idle = busy.lock();
        match passed.map(|limit| limit.or_else(|| self.watch.last_look())) {
            Ok(Some(limit)) => Exit::Limit(limit),
            Ok(None) => exit.unwrap_or(Exit::Lost),
            Err(_) => Exit::Lost,
        }
    }

    /// Returns when it is time to kill whatever is left, with the limit that was passed, if any.
    fn serve(&mut self, exit: &mut Option<Exit>) -> io::Result<Option<Limit>> {
        let deaths = deaths()?;
        let (mut grace_ends, mut is_resting) = (None::<Instant>, false);
        loop {
            let any_left = self.reap(exit);
            if !any_left || grace_ends.map_or(exit.is_some(), |end| end <= Instant::now()) {
                return Ok(None);
            }
            if let Some(limit) = self.watch.look() {
                return Ok(Some(limit));
            }
            let wake =
                grace_ends.into_iter().chain((!is_resting).then(|| self.watch.next_look())).min();
            let sources = [self.supervisor.as_fd(), deaths.as_fd()];
            let ready = ready(sources.into_iter().chain(self.doors.listeners()), wake)?;

            if ready[0] {
                let Some((order, mut fds)) = self.supervisor.receive()? else { return Ok(None) };
                is_resting = matches!(order, Order::Rest);
                match (order, fds.pop().map(Channel)) {
                    (Order::Stop { grace }, _) => grace_ends = Some(self.ask_to_stop(grace)),
                    (Order::Rest, _) => {}
                    (Order::Census, Some(asker)) => inquiry::census(self.doors, &asker),
                    (Order::Dial { port }, Some(asker)) => inquiry::dial(port, &asker),
                    _ => return Ok(None),
                }
            }
            if ready[1] {
                deaths.read_signal()?;
            }
            for (door, _) in ready[2..].iter().enumerate().filter(|(_, ready)| **ready) {
                self.doors.admit(door);
            }
        }
    }

    /// Returns when the grace ends.
    fn ask_to_stop(&self, grace: Duration) -> Instant {
        self.signal_all(libc::SIGTERM);
        // A stopped process sees SIGTERM only once it runs again.
        self.signal_all(libc::SIGCONT);
        Instant::now().checked_add(grace).unwrap_or_else(Instant::now)
    }

    /// Collects the dead, and says whether any process is left.
    fn reap(&self, exit: &mut Option<Exit>) -> bool {
        loop {
            match sys::reap() {
                Ok(Some((pid, status))) if pid == self.program.as_raw() && exit.is_none() => {
                    let status = ExitStatus::from_raw(status);
                    *exit = status.code().map(Exit::Code).or(status.signal().map(Exit::Signal));
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn signal_all(&self, signal: i32) {
        let send = |pid| _ = sys::send_signal(pid, signal);
        match self.tier {
            // For the first process of a PID namespace, -1 is exactly the others in it.
            Tier::Namespaces => send(-1),
            Tier::Landlock | Tier::Off => tree::for_each(send),
        }
    }
}

fn deaths() -> nix::Result<SignalFd> {
    SignalFd::with_flags(&SigSet::from(Signal::SIGCHLD), SfdFlags::SFD_NONBLOCK)
}

fn wait_for_a_death(longest: Duration) -> nix::Result<()> {
    let deaths = deaths()?;
    ready([deaths.as_fd()].into_iter(), Some(Instant::now() + longest))?;
    deaths.read_signal().map(drop)
}

/// Waits until `deadline` at most, and says which sources have something to read.
fn ready<'a>(
    sources: impl Iterator<Item = BorrowedFd<'a>>,
    deadline: Option<Instant>,
) -> nix::Result<Vec<bool>> {
    let mut sources: Vec<_> =
        sources.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
    let left = deadline.map(|end| TimeSpec::from(end.saturating_duration_since(Instant::now())));
    match ppoll(&mut sources, left, None) {
        Ok(_) | Err(nix::Error::EINTR) => {
            Ok(sources.iter().map(|source| source.any() == Some(true)).collect())
        }
        Err(errno) => Err(errno),
    }
}
