//! Output that never holds a run up. A thread does the writing, and what a slow reader has not
//! taken yet waits in memory, then on disk.

use std::io::{self, Seek, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, mpsc};
use std::thread;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;
use tempfile::SpooledTempFile;
use tokio::sync::oneshot;

const IN_MEMORY: usize = 4 << 20;

pub(crate) struct Outlet {
    backlog: Arc<Mutex<Backlog>>,
    wake: mpsc::SyncSender<()>,
    finished: oneshot::Receiver<io::Result<()>>,
}

enum Backlog {
    Empty,
    Waiting(SpooledTempFile),
    /// Nothing more can be written, so nothing more is kept.
    Broken(io::Error),
}

impl Outlet {
    pub(crate) fn open(stream: impl AsFd + Send + 'static) -> Self {
        let backlog = Arc::new(Mutex::new(Backlog::Empty));
        let (wake, woken) = mpsc::sync_channel(1);
        let (finish, finished) = oneshot::channel();
        let shared = backlog.clone();
        thread::spawn(move || {
            let mut stream = Patient(stream);
            let written = woken.iter().try_for_each(|()| drain(&shared, &mut stream));
            *shared.lock() = Backlog::Broken(io::ErrorKind::BrokenPipe.into());
            finish.send(written)
        });
        Self { backlog, wake, finished }
    }

    pub(crate) fn write(&self, bytes: &[u8]) {
        let mut backlog = self.backlog.lock();
        if let Backlog::Empty = *backlog {
            *backlog = Backlog::Waiting(SpooledTempFile::new(IN_MEMORY));
        }
        if let Backlog::Waiting(spool) = &mut *backlog
            && let Err(error) = spool.write_all(bytes)
        {
            *backlog = Backlog::Broken(error);
        }
        // If it is full, the thread is about to look anyway.
        let _ = self.wake.try_send(());
    }

    pub(crate) fn is_behind(&self) -> bool {
        !matches!(*self.backlog.lock(), Backlog::Empty)
    }

    /// Waits until the reader has taken everything.
    pub(crate) async fn close(self) -> io::Result<()> {
        drop(self.wake);
        self.finished.await.map_err(io::Error::other)?
    }
}

fn drain(backlog: &Mutex<Backlog>, stream: &mut impl Write) -> io::Result<()> {
    let taken = std::mem::replace(&mut *backlog.lock(), Backlog::Empty);
    match taken {
        Backlog::Empty => Ok(()),
        Backlog::Waiting(mut spool) => spool.rewind().and(io::copy(&mut spool, stream)).map(drop),
        Backlog::Broken(error) => Err(error),
    }
}

/// A stream that waits for room, even if whoever shares it has made it non-blocking.
struct Patient<F>(F);

impl<F: AsFd> Write for Patient<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match nix::unistd::write(&self.0, bytes) {
                Err(Errno::EAGAIN) => {
                    poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLOUT)], PollTimeout::NONE)?
                }
                written => return Ok(written?),
            };
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::unix::net::UnixStream;

    use super::*;

    #[tokio::test]
    async fn a_reader_that_comes_late_gets_everything_in_order() {
        let (mut reader, writer) = UnixStream::pair().unwrap();
        writer.set_nonblocking(true).unwrap();
        let outlet = Outlet::open(writer);
        let blocks: Vec<_> = (0..=255).map(|byte| vec![byte; IN_MEMORY / 100]).collect();
        blocks.iter().for_each(|block| outlet.write(block));

        let mut read = vec![0; blocks.concat().len()];
        reader.read_exact(&mut read).unwrap();
        assert!(read == blocks.concat());
        outlet.close().await.unwrap();
    }

    #[tokio::test]
    async fn a_reader_that_left_is_an_error_only_at_the_end() {
        let outlet = Outlet::open(io::pipe().unwrap().1);
        outlet.write(b"one");
        outlet.write(b"two");
        assert_eq!(outlet.close().await.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}
