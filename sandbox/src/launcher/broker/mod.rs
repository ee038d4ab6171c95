//! Answers the system calls that a filter cannot decide, because their arguments are in memory.
//!
//! Another thread can change that memory after the broker has read it. So where safety depends on
//! it, the broker does the work itself, on its own copy, and never just lets the call go on.

mod call;
mod listeners;
mod metadata;
mod rename;
mod route;
mod signals;
mod sockets;
mod terminal;
mod tmpfile;

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io, thread};

use ganger_protocol::value::Tier;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;
use parking_lot::Mutex;

use super::doors::Doors;
use super::seccomp::Pattern;
use super::tree;
use crate::Program;
use crate::blueprint::{Blueprint, Entry, Kind};
use crate::folders::path_to;
use crate::sys::Listener;
use call::{Call, Reply};
use sockets::Sockets;

pub(super) fn patterns(tier: Tier, blueprint: &Blueprint) -> Vec<Pattern> {
    if tier == Tier::Namespaces {
        return rename::patterns();
    }
    let signals = signals::patterns(blueprint.landlock_scopes_signals());
    let files = [metadata::patterns(), terminal::patterns(), tmpfile::patterns()].concat();
    [sockets::patterns(blueprint), files, signals].concat()
}

pub(super) struct Broker {
    listener: Arc<Listener>,
    tier: Tier,
    territory: Territory,
    sockets: Sockets,
    /// What stands for `/tmp`.
    temporary: PathBuf,
    /// Ganger's own worker, whose memory not even the broker can read.
    worker: Option<Pid>,
}

impl Broker {
    pub(super) fn new(
        listener: OwnedFd,
        tier: Tier,
        blueprint: &Blueprint,
        program: Pid,
        doors: &Doors,
        temporary: &Path,
    ) -> Self {
        Self {
            listener: Arc::new(Listener::new(listener)),
            tier,
            territory: Territory::new(blueprint),
            sockets: Sockets::new(blueprint, doors.passages.clone()),
            temporary: temporary.into(),
            worker: matches!(blueprint.entry, Entry::Program(Program::Worker)).then_some(program),
        }
    }

    /// Serves on a thread of its own, which holds `busy` while it works on a call.
    pub(super) fn start(mut self, busy: Arc<Mutex<()>>) -> io::Result<()> {
        let serve = move || {
            while let Some(call) = self.next_call() {
                let _busy = busy.lock();
                call.reply(self.decide(&call));
            }
        };
        thread::Builder::new().spawn(serve).map(drop)
    }

    /// `None` once no process is left to make one.
    fn next_call(&self) -> Option<Call> {
        loop {
            let mut source = [PollFd::new(self.listener.as_fd(), PollFlags::POLLIN)];
            if poll(&mut source, PollTimeout::NONE).is_ok()
                && source[0].revents()?.contains(PollFlags::POLLHUP)
            {
                return None;
            }
            match self.listener.next() {
                Ok(notice) => return Some(Call::new(self.listener.clone(), notice)),
                // The caller was interrupted or killed in between.
                Err(Errno::ENOENT | Errno::EINTR) => {}
                Err(_) => return None,
            }
        }
    }

    fn decide(&mut self, call: &Call) -> io::Result<Reply> {
        use libc::{
            SYS_bind, SYS_connect, SYS_ioctl, SYS_listen, SYS_openat, SYS_socket, SYS_socketpair,
        };
        #[allow(non_upper_case_globals, reason = "these are libc's names")]
        match call.number {
            _ if self.tier == Tier::Namespaces => {
                Ok(rename::assist(call).unwrap_or(Reply::Proceed))
            }
            SYS_socket => self.sockets.create(call),
            SYS_socketpair => sockets::create_datagram_pair(call),
            SYS_bind => Ok(self.sockets.bind()),
            SYS_listen => self.sockets.listen(call),
            SYS_connect => self.sockets.connect(call, &self.territory),
            SYS_ioctl => terminal::open_peer(call),
            SYS_openat => tmpfile::create(call, &self.temporary),
            number if !metadata::CALLS.contains(&number) => signals::decide(call),
            // Its file tools keep to the project by themselves, and no command can tamper with it.
            _ if self.is_worker(call) => Ok(Reply::Proceed),
            _ => metadata::change(call, &self.territory),
        }
    }

    fn is_worker(&self, call: &Call) -> bool {
        self.worker.is_some_and(|worker| {
            tree::status_field(call.thread, "Tgid:") == Some(worker.as_raw() as u64)
        })
    }
}

/// The places that the program may change (`true`), and those inside them that it may not.
struct Territory(Vec<(PathBuf, bool)>);

impl Territory {
    fn new(blueprint: &Blueprint) -> Self {
        let places = blueprint.places.iter().filter_map(|place| match &place.kind {
            Kind::Write { source } => Some((source.to_path_buf(), true)),
            kind => (place.nested && kind.conceals()).then(|| (place.path.to_path_buf(), false)),
        });
        Self(places.collect())
    }

    fn holds(&self, file: &OwnedFd) -> io::Result<bool> {
        let path = fs::read_link(path_to(file))?;
        let around = self.0.iter().filter(|(place, _)| path.starts_with(place));
        Ok(match around.max_by_key(|(place, _)| place.as_os_str().len()) {
            Some((_, writable)) => *writable,
            // Pipes, sockets and files in memory are in no folder.
            None => {
                path.is_relative() || path.as_os_str().as_encoded_bytes().starts_with(b"/memfd:")
            }
        })
    }
}
