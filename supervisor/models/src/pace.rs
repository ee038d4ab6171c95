//! One pace for all calls to a provider, so that a rate limit slows every worker together.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

const FIRST_GAP: Duration = Duration::from_millis(250);
const WIDEST_GAP: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(crate) struct Pace(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// No call starts before this.
    next: Option<Instant>,
    /// The time between two starts; zero at full speed.
    gap: Duration,
    slowed: Option<Instant>,
}

impl Pace {
    pub(crate) async fn wait_for_turn(&self) {
        while let Some(next) = self.try_start() {
            sleep_until(next).await;
        }
    }

    fn try_start(&self) -> Option<Instant> {
        let (mut state, now) = (self.0.lock(), Instant::now());
        let later = state.next.filter(|next| *next > now);
        if later.is_none() {
            state.next = Some(now + state.gap);
        }
        later
    }

    /// A call that was sent at `sent` met a rate limit.
    pub(crate) fn slow_down(&self, sent: Instant, retry_after: Option<Duration>) {
        let (mut state, now) = (self.0.lock(), Instant::now());
        // Calls that were in flight together bring the same news.
        if state.slowed.is_none_or(|slowed| slowed <= sent) {
            state.gap = (state.gap * 2).clamp(FIRST_GAP, WIDEST_GAP);
            state.slowed = Some(now);
        }
        let pause = retry_after.unwrap_or_default() + jittered(state.gap);
        state.next = state.next.max(Some(now + pause));
    }

    /// A call was accepted.
    pub(crate) fn speed_up(&self) {
        let mut state = self.0.lock();
        state.gap = (state.gap * 3 / 4).saturating_sub(FIRST_GAP / 8);
    }
}

/// Between half of `delay` and all of it, so that those who failed together do not return together.
pub(crate) fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(0.5 + fastrand::f64() / 2.0)
}
