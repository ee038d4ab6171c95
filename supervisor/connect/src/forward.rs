//! Plain connections to a port or a socket of the host, such as a database.

use std::io;
use std::path::PathBuf;

use tokio::io::{AsyncRead, AsyncWrite, copy_bidirectional};
use tokio::net::UnixStream;

use crate::dial::{connect, loopback};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Forward {
    /// On the host's loopback.
    Port(u16),
    Unix(PathBuf),
}

/// Joins a connection from a sandbox to `target`, until both sides have closed.
pub async fn forward(
    mut inside: impl AsyncRead + AsyncWrite + Unpin,
    target: &Forward,
) -> io::Result<()> {
    match target {
        Forward::Port(port) => {
            copy_bidirectional(&mut inside, &mut connect(&loopback(*port)).await?).await?
        }
        Forward::Unix(path) => {
            copy_bidirectional(&mut inside, &mut UnixStream::connect(path).await?).await?
        }
    };
    Ok(())
}
