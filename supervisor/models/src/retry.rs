//! What to do after a fault: try again, wait, turn to the next model, or give up.

use std::time::Duration;

use ganger_protocol::value::Wire;
use tokio::time::{Instant, sleep};

use crate::fault::{Fault, FaultKind};
use crate::pace::jittered;
use crate::{Model, Report, Session};

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_mins(1);

/// A server that has never answered is more likely a wrong address than a passing fault.
const FIRST_CONNECTION_RETRIES: u32 = 2;

/// The tries made for one turn.
pub(crate) struct Retries<'a> {
    session: &'a Session,
    /// Only models that speak this wire will do.
    wire: Option<Wire>,
    /// In the list of models, of the one that was last tried. A name may be there twice.
    position: usize,
    faults: u32,
    waits: u32,
    quota_deadline: Option<Instant>,
}

impl<'a> Retries<'a> {
    pub(crate) fn new(session: &'a Session, wire: Option<Wire>) -> Self {
        Self { session, wire, position: 0, faults: 0, waits: 0, quota_deadline: None }
    }

    /// The model to try now.
    pub(crate) fn model(&mut self) -> Result<&'a Model, Fault> {
        let abandoned = self.session.state().abandoned;
        let (position, model) = self.first_from(abandoned).ok_or_else(|| {
            let wire = self.wire.map(|wire| format!(" on the {wire} wire")).unwrap_or_default();
            Fault::new(FaultKind::Rejected, format!("no configured model can be reached{wire}"))
        })?;
        self.position = position;
        Ok(model)
    }

    pub(crate) fn has_fallen_back(&self) -> bool {
        self.first_from(0).is_some_and(|(first, _)| first < self.position)
    }

    /// Returns when it is time for another try, or else gives the fault back.
    pub(crate) async fn recover(&mut self, fault: Fault) -> Result<(), Fault> {
        let next = self.first_from(self.position + 1);
        let retries = self.session.terms().retries;
        let delay = match fault.kind {
            FaultKind::BadKey | FaultKind::Budget | FaultKind::Turns => return Err(fault),
            FaultKind::RateLimit if next.is_none() || self.waits < retries => {
                if self.waits == 0 {
                    self.session.notice(format!("{fault}; slowing down"));
                }
                self.waits += 1;
                // The provider's pace does the waiting, for all workers at once.
                return Ok(());
            }
            FaultKind::Quota if next.is_none() => self.quota_delay(&fault),
            FaultKind::Unreachable if self.session.usage().tokens() == 0 => {
                self.backoff(&fault, retries.min(FIRST_CONNECTION_RETRIES))
            }
            _ if fault.may_pass() => self.backoff(&fault, retries),
            _ => None,
        };
        match (delay, next) {
            (Some(delay), _) => sleep(delay).await,
            (None, Some((position, next))) => self.turn_to(position, next, &fault),
            (None, None) => return Err(fault),
        }
        Ok(())
    }

    fn first_from(&self, position: usize) -> Option<(usize, &'a Model)> {
        let mut models = self.session.terms().models.iter().enumerate().skip(position);
        models.find(|(_, model)| self.wire.is_none_or(|wire| model.speaks(wire)))
    }

    fn backoff(&mut self, fault: &Fault, retries: u32) -> Option<Duration> {
        if self.faults >= retries {
            return None;
        }
        let delay = doubled(self.faults);
        self.faults += 1;
        // The fix, after the semicolon, is for when the retries have run out.
        let cause = fault.message.split_once("; ").map_or(&*fault.message, |(cause, _)| cause);
        self.session.notice(format!("{cause} (retry {} of {retries})", self.faults));
        Some(fault.retry_after.unwrap_or_default().min(LONGEST_DELAY).max(delay))
    }

    fn quota_delay(&mut self, fault: &Fault) -> Option<Duration> {
        let (patience, now) = (self.session.terms().wait_for_quota?, Instant::now());
        let deadline = *self.quota_deadline.get_or_insert_with(|| {
            let patience_text = humantime::format_duration(patience);
            self.session.notice(format!("{fault}; waiting up to {patience_text}"));
            now + patience
        });
        self.waits += 1;
        let delay =
            fault.retry_after.unwrap_or_default().max(doubled(self.waits)).min(deadline - now);
        self.session.report(Report::QuotaWait(delay));
        (now < deadline).then_some(delay)
    }

    /// The session stays with its new model, whose cache is then warm.
    fn turn_to(&mut self, position: usize, model: &Model, fault: &Fault) {
        self.session.notice(format!("{fault}; going on with {}", model.name()));
        let mut state = self.session.state();
        state.abandoned = state.abandoned.max(position);
        (state.gauge, state.window, state.signatures) = Default::default();
        state.drops_thinking_options = false;
        *self = Self::new(self.session, self.wire);
    }
}

fn doubled(times: u32) -> Duration {
    jittered(FIRST_DELAY.saturating_mul(2_u32.saturating_pow(times)).min(LONGEST_DELAY))
}
