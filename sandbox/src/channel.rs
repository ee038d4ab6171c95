//! Small messages, with descriptors attached, between two processes.

use std::io::{self, IoSlice};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, ControlMessage, MsgFlags, SockFlag, SockType, sendmsg, socketpair,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::sys;

/// Room for an error that names the longest path.
const LONGEST_MESSAGE: usize = 8192;

/// A message and its descriptors; `None` once the other end has closed.
pub(crate) type Received<T> = Option<(T, Vec<OwnedFd>)>;

#[derive(Debug)]
pub(crate) struct Channel(pub OwnedFd);

impl Channel {
    pub(crate) fn pair() -> io::Result<(Self, Self)> {
        let (near, far) =
            socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)?;
        Ok((Self(near), Self(far)))
    }

    /// Never waits: a full channel is an error.
    pub(crate) fn send(&self, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
        self.send_with(MsgFlags::MSG_DONTWAIT, message, fds)
    }

    /// For a peer that does nothing but read.
    pub(crate) fn send_waiting(
        &self,
        message: &impl Serialize,
        fds: &[BorrowedFd],
    ) -> io::Result<()> {
        self.send_with(MsgFlags::empty(), message, fds)
    }

    fn send_with(
        &self,
        flags: MsgFlags,
        message: &impl Serialize,
        fds: &[BorrowedFd],
    ) -> io::Result<()> {
        let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
        let fds: Vec<RawFd> = fds.iter().map(AsRawFd::as_raw_fd).collect();
        let rights = [ControlMessage::ScmRights(&fds)];
        let flags = flags | MsgFlags::MSG_NOSIGNAL;
        sendmsg::<()>(self.as_raw_fd(), &[IoSlice::new(&bytes)], &rights, flags, None)?;
        Ok(())
    }

    pub(crate) fn receive<T: DeserializeOwned>(&self) -> io::Result<Received<T>> {
        self.receive_with(MsgFlags::empty())
    }

    fn receive_with<T: DeserializeOwned>(&self, flags: MsgFlags) -> io::Result<Received<T>> {
        let mut bytes = [0; LONGEST_MESSAGE];
        loop {
            return match sys::receive(self.as_fd(), &mut bytes, flags) {
                // A peer that left a message unread causes one reset, ahead of its own last words.
                Err(Errno::EINTR | Errno::ECONNRESET) => continue,
                Err(errno) => Err(errno.into()),
                Ok((0, _)) => Ok(None),
                Ok((length, fds)) => {
                    let message = postcard::from_bytes(&bytes[..length]);
                    Ok(Some((message.map_err(io::Error::other)?, fds)))
                }
            };
        }
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for Channel {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// The supervisor's end of a channel.
#[derive(Debug)]
pub(crate) struct AsyncChannel(AsyncFd<Channel>);

impl AsyncChannel {
    pub(crate) fn pair() -> io::Result<(Self, Channel)> {
        let (near, far) = Channel::pair()?;
        Ok((Self(sys::register(near)?), far))
    }

    pub(crate) fn send(&self, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
        self.0.get_ref().send(message, fds)
    }

    /// Cancel-safe.
    pub(crate) async fn receive<T: DeserializeOwned>(&self) -> io::Result<Received<T>> {
        let receive = |channel: &Channel| channel.receive_with(MsgFlags::MSG_DONTWAIT);
        self.0.async_io(Interest::READABLE, receive).await
    }
}
