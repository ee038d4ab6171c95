//! Waiting for something to happen, with a deadline.

use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// The longest that any one wait may take. It is generous because machines get busy.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Fails the test unless `happened` comes true in time.
#[track_caller]
pub fn wait_until(what: &str, happened: impl FnMut() -> bool) {
    wait_within(PATIENCE, what, happened);
}

#[track_caller]
pub(crate) fn wait_within(patience: Duration, what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        let waited = start.elapsed();
        assert!(waited < patience, "gave up waiting for {what}");
        thread::sleep((waited / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}

/// Holds replies back (see [`Reply::after`](crate::Reply::after)), so that a test can act at a
/// known point of a run.
#[derive(Clone)]
pub struct Gate(Arc<(Mutex<Queue>, Condvar)>);

struct Queue {
    arrived: usize,
    opens_at: usize,
}

impl Gate {
    pub fn closed() -> Self {
        Self::opening_at(usize::MAX)
    }

    /// Opens by itself once this many requests wait at it, which proves that they overlap.
    pub fn opening_at(requests: usize) -> Self {
        Self(Arc::new((Mutex::new(Queue { arrived: 0, opens_at: requests }), Condvar::new())))
    }

    pub fn open(&self) {
        let (queue, changed) = &*self.0;
        queue.lock().unwrap().opens_at = 0;
        changed.notify_all();
    }

    /// How many requests have reached the gate.
    pub fn arrived(&self) -> usize {
        self.0.0.lock().unwrap().arrived
    }

    pub(crate) fn pass(&self) {
        let (queue, changed) = &*self.0;
        let mut queue = queue.lock().unwrap();
        queue.arrived += 1;
        changed.notify_all();
        // The test's own wait should be the one that gives up, since it can say what went wrong.
        drop(changed.wait_timeout_while(queue, 2 * PATIENCE, |q| q.arrived < q.opens_at));
    }
}
