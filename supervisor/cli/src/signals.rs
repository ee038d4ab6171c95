//! The signals that cancel a run.

use std::fs;
use std::future::poll_fn;
use std::task::Poll;

use nix::libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::{Error, Result};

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

/// Catching a hang-up would undo the user's choice to ignore it.
fn under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}
