//! The terminal device: its modes, its size and its input.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::{panic, thread};

use nix::sys::signal::{Signal, killpg};
use nix::sys::termios::{OutputFlags, SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};
use nix::unistd::getpgrp;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::input::keys::{Decoder, Key};

const MARK_PASTES: &[u8] = b"\x1b[?2004h";
/// Unmarked pastes, a visible cursor and wrapped lines.
const USUAL_MODES: &[u8] = b"\x1b[?2004l\x1b[?25h\x1b[?7h";

/// Raw mode, until this is dropped or the program panics.
pub(super) struct Raw(Termios);

impl Raw {
    pub(super) fn enter() -> io::Result<Self> {
        let raw = Self(tcgetattr(io::stdin())?);
        // A release build aborts on a panic, and drops nothing.
        let (usual, report) = (Mutex::new(raw.0.clone()), panic::take_hook());
        panic::set_hook(Box::new(move |panic| {
            restore(&usual.lock());
            report(panic);
        }));
        raw.apply().map(|()| raw)
    }

    /// What Ctrl+Z does in any other program. Returns once the shell brings this one back.
    pub(super) fn suspend(&self) -> io::Result<()> {
        restore(&self.0);
        killpg(getpgrp(), Signal::SIGTSTP)?;
        self.apply()
    }

    fn apply(&self) -> io::Result<()> {
        let mut modes = self.0.clone();
        cfmakeraw(&mut modes);
        modes.output_flags |= OutputFlags::OPOST | OutputFlags::ONLCR;
        tcsetattr(io::stdin(), SetArg::TCSANOW, &modes)?;
        send(MARK_PASTES)
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        restore(&self.0);
    }
}

/// A terminal that has hung up needs no restoring.
fn restore(usual: &Termios) {
    tcsetattr(io::stdin(), SetArg::TCSANOW, usual).ok();
    send(USUAL_MODES).ok();
}

fn send(bytes: &[u8]) -> io::Result<()> {
    io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
}

pub(super) struct Keyboard {
    chunks: mpsc::Receiver<Vec<u8>>,
    decoder: Decoder,
    keys: VecDeque<Key>,
    last_heard: Instant,
}

impl Keyboard {
    /// A thread reads, since making the terminal non-blocking would change it for the shell too.
    pub(super) fn listen(decoder: Decoder) -> Self {
        let (sender, chunks) = mpsc::channel(16);
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            loop {
                match io::stdin().read(&mut buffer) {
                    Ok(length @ 1..) if sender.blocking_send(buffer[..length].to_vec()).is_ok() => {
                    }
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    _ => break,
                }
            }
        });
        Self { chunks, decoder, keys: VecDeque::new(), last_heard: Instant::now() }
    }

    pub(super) fn has_more(&self) -> bool {
        !self.keys.is_empty()
    }

    /// `None` once the input has ended. No key is lost if the wait is dropped.
    pub(super) async fn next(&mut self) -> Option<Key> {
        while self.keys.is_empty() {
            let chunk = match self.decoder.patience() {
                Some(patience) => {
                    timeout_at(self.last_heard + patience, self.chunks.recv()).await.ok().flatten()
                }
                None => Some(self.chunks.recv().await?),
            };
            self.last_heard = Instant::now();
            match chunk {
                Some(bytes) => self.keys.extend(self.decoder.feed(&bytes)),
                None => self.keys.extend(self.decoder.settle()),
            }
        }
        self.keys.pop_front()
    }
}
