//! Asks a keeper about its sandbox's private network, which only it can see.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::Confined;
use crate::blueprint::Order;
use crate::channel::AsyncChannel;

const PATIENCE: Duration = Duration::from_secs(5);

/// What is going on in a sandbox.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Census {
    /// The processes besides the program.
    pub others: usize,
    /// The TCP ports on which something listens, other than doors.
    pub ports: Vec<u16>,
}

/// These make sense only with namespaces.
impl Confined {
    pub async fn census(&self) -> io::Result<Census> {
        Ok(self.inquire(&Order::Census).await?.0)
    }

    /// Says that the program is alone and idle, so its limits need no watching until the next census.
    pub fn rest(&self) {
        // This fails only if the keeper has finished.
        let _ = self.channel.send(&Order::Rest, &[]);
    }

    /// Connects to a port on the sandbox's loopback.
    pub async fn dial(&self, port: u16) -> io::Result<TcpStream> {
        let (_, mut fds) = self.inquire::<bool>(&Order::Dial { port }).await?;
        let stream = std::net::TcpStream::from(fds.pop().ok_or(io::ErrorKind::ConnectionRefused)?);
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        TcpStream::from_std(stream)
    }

    async fn inquire<T: DeserializeOwned>(&self, order: &Order) -> io::Result<(T, Vec<OwnedFd>)> {
        let (answers, far) = AsyncChannel::pair()?;
        self.channel.send(order, &[far.as_fd()])?;
        drop(far);
        timeout(PATIENCE, answers.receive()).await??.ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}
