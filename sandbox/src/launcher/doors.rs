//! The keeper's side of the doors.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;

use nix::sys::socket::{SockFlag, accept4};

use crate::channel::Channel;
use crate::error::During;
use crate::{Address, SetupError, Step};

/// The way out for one door's connections.
#[derive(Debug, Clone)]
pub(super) struct Passage {
    pub address: Address,
    channel: Arc<Channel>,
}

impl Passage {
    pub(super) fn hand_over(&self, connection: BorrowedFd) -> io::Result<()> {
        self.channel.send(&true, &[connection])
    }
}

#[derive(Debug)]
pub(super) struct Doors {
    pub passages: Vec<Passage>,
    /// Only a private network can have these. Elsewhere the broker diverts each `connect`.
    listeners: Vec<(OwnedFd, Passage)>,
}

impl Doors {
    pub(super) fn new(addresses: &[Address], channels: Vec<OwnedFd>) -> Self {
        let mut passages: Vec<Passage> = Vec::new();
        for (address, channel) in addresses.iter().zip(channels) {
            if passages.iter().all(|passage| passage.address != *address) {
                passages.push(Passage {
                    address: address.clone(),
                    channel: Arc::new(Channel(channel)),
                });
            }
        }
        Self { passages, listeners: Vec::new() }
    }

    pub(super) fn listen_on_ports(&mut self) -> Result<(), SetupError> {
        for passage in &self.passages {
            let Address::Port(port) = passage.address else { continue };
            let step = || Step::Door(passage.address.to_string());
            let v4 = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).during_with(step)?;
            // `localhost` may mean either, on a machine that has IPv6 at all.
            for listener in TcpListener::bind((Ipv6Addr::LOCALHOST, port)).into_iter().chain([v4]) {
                listener.set_nonblocking(true).during_with(step)?;
                self.listeners.push((listener.into(), passage.clone()));
            }
        }
        Ok(())
    }

    /// Takes the socket that is mounted at `path`.
    pub(super) fn listen_at(&mut self, path: &Path, listener: UnixListener) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let address = Address::Unix(path.into());
        let passage = self.passages.iter().find(|passage| passage.address == address);
        self.listeners.extend(passage.map(|passage| (listener.into(), passage.clone())));
        Ok(())
    }

    pub(super) fn listeners(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.listeners.iter().map(|(listener, _)| listener.as_fd())
    }

    /// Passes on one connection from the listener at `index`. If nobody takes it, it is closed.
    pub(super) fn admit(&self, index: usize) {
        let (listener, passage) = &self.listeners[index];
        if let Ok(connection) = accept4(listener, SockFlag::SOCK_CLOEXEC) {
            let _ = passage.hand_over(connection.as_fd());
        }
    }
}
