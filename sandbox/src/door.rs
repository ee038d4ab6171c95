//! Addresses inside a sandbox whose connections come out to the supervisor.
//!
//! The keeper accepts each connection and hands over the socket itself, so nothing relays bytes.

use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::{fmt, future, io};

use ganger_protocol::value::Tier;
use nix::sys::socket::{SockaddrStorage, getsockname};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream, UnixStream};

use crate::channel::{AsyncChannel, Channel};

/// Above the ports that Linux hands out by itself, and away from round numbers that people pick.
const FIRST_FREE_PORT: u16 = 61_403;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Address {
    /// Some port on `127.0.0.1`; [`Door::port`] says which.
    AnyPort,
    Port(u16),
    Unix(PathBuf),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AnyPort => write!(f, "localhost"),
            Self::Port(port) => write!(f, "localhost:{port}"),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

/// The inside of a door. Clones may be given to any number of sandboxes.
#[derive(Debug, Clone)]
pub struct Door(pub(crate) Arc<Inside>);

#[derive(Debug)]
pub(crate) struct Inside {
    pub address: Address,
    pub channel: Channel,
}

impl Door {
    /// The port on `127.0.0.1` inside; 0 for a Unix socket.
    pub fn port(&self) -> u16 {
        match self.0.address {
            Address::Port(port) => port,
            Address::AnyPort | Address::Unix(_) => 0,
        }
    }
}

/// The outside of a door.
#[derive(Debug)]
pub struct Doorway {
    channel: AsyncChannel,
    /// With the sandbox off there is no inside, so a real port stands in.
    listener: Option<TcpListener>,
    door: Door,
}

impl Doorway {
    /// The next connection. Cancel-safe; it goes on waiting after the sandboxes have ended.
    pub async fn accept(&self) -> io::Result<Stream> {
        if let Some(listener) = &self.listener {
            return Stream::new(listener.accept().await?.0.into_std()?.into());
        }
        match self.channel.receive::<bool>().await?.and_then(|(_, mut fds)| fds.pop()) {
            Some(socket) => Stream::new(socket),
            None => future::pending().await,
        }
    }

    pub fn port(&self) -> u16 {
        self.door.port()
    }
}

/// The doors that exist, so that no two that might meet in one sandbox share a port.
#[derive(Debug, Default)]
pub(crate) struct Doors(Mutex<Vec<Weak<Inside>>>);

impl Doors {
    pub(crate) fn open(&self, tier: Tier, mut address: Address) -> io::Result<(Door, Doorway)> {
        let mut doors = self.0.lock();
        doors.retain(|door| door.strong_count() > 0);
        let mut listener = None;
        if address == Address::AnyPort && tier == Tier::Off {
            let real = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            real.set_nonblocking(true)?;
            address = Address::Port(real.local_addr()?.port());
            listener = Some(TcpListener::from_std(real)?);
        } else if address == Address::AnyPort {
            let mut taken: Vec<_> =
                doors.iter().filter_map(Weak::upgrade).map(|door| Door(door).port()).collect();
            taken.sort_unstable();
            let free = (FIRST_FREE_PORT..=u16::MAX).find(|port| taken.binary_search(port).is_err());
            address = Address::Port(free.ok_or(io::ErrorKind::AddrInUse)?);
        }
        let (outside, channel) = AsyncChannel::pair()?;
        let door = Door(Arc::new(Inside { address, channel }));
        doors.push(Arc::downgrade(&door.0));
        Ok((door.clone(), Doorway { channel: outside, listener, door }))
    }
}

trait Socket: AsyncRead + AsyncWrite + Send + Sync + fmt::Debug {}
impl Socket for TcpStream {}
impl Socket for UnixStream {}

/// A connection that came through a door.
#[derive(Debug)]
pub struct Stream(Pin<Box<dyn Socket>>);

impl Stream {
    fn new(socket: OwnedFd) -> io::Result<Self> {
        if getsockname::<SockaddrStorage>(socket.as_raw_fd())?.as_unix_addr().is_some() {
            let stream = std::os::unix::net::UnixStream::from(socket);
            stream.set_nonblocking(true)?;
            return Ok(Self(Box::pin(UnixStream::from_std(stream)?)));
        }
        let stream = std::net::TcpStream::from(socket);
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        Ok(Self(Box::pin(TcpStream::from_std(stream)?)))
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_read(context, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.as_mut().poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_shutdown(context)
    }
}
