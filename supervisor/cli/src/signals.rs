//! The signals that stop work.

use std::fs;
use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use nix::libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::sleep;

use crate::error::{Error, Result};

/// One stop often arrives twice: from a wrapper, and through the process group.
const ECHO: Duration = Duration::from_secs(1);
/// How long work that was signalled waits for a reader that is not reading.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub(crate) struct Signals(Vec<(i32, Signal)>);

impl Signals {
    /// From here on, these signals no longer end the process by themselves.
    pub(crate) fn catch() -> Result<Self> {
        let numbers =
            [SIGINT, SIGQUIT, SIGTERM].into_iter().chain((!under_nohup()).then_some(SIGHUP));
        let caught =
            numbers.map(|number| signal(SignalKind::from_raw(number)).map(|it| (number, it)));
        caught.collect::<std::io::Result<_>>().map(Self).map_err(Error::at("cannot catch signals"))
    }

    /// Waits for one, and gives the exit status that goes with it.
    pub(crate) async fn next(&mut self) -> u8 {
        poll_fn(|context| {
            let mut signals = self.0.iter_mut();
            let arrived =
                signals.find_map(|(n, signal)| signal.poll_recv(context).is_ready().then_some(*n));
            arrived.map_or(Poll::Pending, |number| Poll::Ready(128 + number as u8))
        })
        .await
    }
}

/// The first signal asks for an orderly stop, and a later one for a stop at once.
pub(crate) struct Stop {
    signals: Signals,
    first: Option<(u8, Instant)>,
}

impl Stop {
    pub(crate) fn catch() -> Result<Self> {
        Ok(Self { signals: Signals::catch()?, first: None })
    }

    /// The exit status that the first signal calls for.
    pub(crate) fn status(&self) -> Option<u8> {
        self.first.map(|(status, _)| status)
    }

    /// Calls `cancel` for an orderly stop, and gives the exit status for one at once. Cancel-safe.
    pub(crate) async fn watch(&mut self, cancel: impl Fn()) -> u8 {
        loop {
            let status = self.signals.next().await;
            match self.first {
                None => {
                    self.first = Some((status, Instant::now()));
                    cancel();
                }
                Some((_, came)) if came.elapsed() > ECHO => return status,
                Some(_) => {}
            }
        }
    }

    /// Gives an exit status once the last output is no longer worth waiting for.
    pub(crate) async fn impatience(&mut self) -> u8 {
        let Some(status) = self.status() else { return self.signals.next().await };
        sleep(LAST_WORDS).await;
        status
    }
}

/// Catching a hang-up would undo the user's choice to ignore it.
fn under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}
