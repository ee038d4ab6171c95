//! An attempt's clock, which stands still while a person or a quota is being waited for.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

#[derive(Clone)]
pub(crate) struct Clock(watch::Sender<Dial>);

#[derive(Clone, Copy)]
struct Dial {
    deadline: Instant,
    waits: usize,
    stopped_at: Instant,
    excused_until: Instant,
}

/// The clock goes on when the last of these is dropped.
pub(super) struct Stop<'a>(&'a Clock);

impl Clock {
    pub(crate) fn start(limit: Duration) -> Self {
        let now = Instant::now();
        let dial = Dial { deadline: now + limit, waits: 0, stopped_at: now, excused_until: now };
        Self(watch::Sender::new(dial))
    }

    /// Leaves a wait that begins now uncounted, and only once where it overlaps another.
    pub(crate) fn excuse(&self, wait: Duration) {
        let now = Instant::now();
        self.0.send_modify(|dial| {
            let from = dial.excused_until.max(now);
            dial.excused_until = from.max(now + wait);
            dial.deadline += dial.excused_until - from;
        });
    }

    pub(crate) async fn run_out(&self) {
        let mut changes = self.0.subscribe();
        loop {
            let dial = *changes.borrow_and_update();
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = sleep_until(dial.deadline), if dial.waits == 0 => return,
            }
        }
    }

    pub(super) fn stop(&self) -> Stop<'_> {
        self.0.send_modify(|dial| {
            if dial.waits == 0 {
                dial.stopped_at = Instant::now();
            }
            dial.waits += 1;
        });
        Stop(self)
    }
}

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|dial| {
            dial.waits -= 1;
            if dial.waits == 0 {
                dial.deadline += dial.stopped_at.elapsed();
            }
        });
    }
}
