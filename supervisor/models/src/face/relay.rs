//! Passes a provider's answer on to an agent, and notes how it really ended.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, stream};
use ganger_protocol::link::Finish;
use ganger_protocol::value::Wire;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep_until};

use crate::Session;
use crate::call::{Call, Event, MAX_BYTES};
use crate::fault::{Fault, FaultKind};
use crate::session::Busy;
use crate::wire;

/// A write costs several times more than all else that is done for a delta, so a quick stream goes
/// out in batches. Its end never waits.
const BETWEEN_WRITES: Duration = Duration::from_millis(2);
const BATCH_BYTES: usize = 32 << 10;

/// How the latest calls ended: one without tools, and one with.
#[derive(Default)]
pub(crate) struct Endings {
    begun: u64,
    /// Answers in a row that broke off.
    broken: u32,
    latest: [Option<(u64, Option<Fault>)>; 2],
}

impl Endings {
    pub(crate) fn last_fault(&self) -> Option<Fault> {
        self.latest.iter().flatten().next_back()?.1.clone()
    }
}

/// An agent's call, from its arrival until it is dropped.
pub(super) struct Visit {
    session: Session,
    number: u64,
    offers_tools: bool,
    _busy: Busy,
}

impl Visit {
    pub(super) fn begin(session: &Session, offers_tools: bool) -> Result<Self, Fault> {
        let _busy = session.begin_turn().inspect_err(|fault| session.halt(fault.clone()))?;
        let number = {
            let endings = &mut session.state().endings;
            endings.begun += 1;
            endings.begun
        };
        let visit = Self { session: session.clone(), number, offers_tools, _busy };
        let message = "the agent left before the model had finished its answer";
        visit.record(Some(Fault::new(FaultKind::Passing, message)));
        Ok(visit)
    }

    /// Records a fault that the gateway has done all it can about.
    pub(super) fn give_up(&self, fault: &Fault) {
        // Some agents would go on asking for ever.
        if self.offers_tools && fault.may_pass() {
            self.session.halt(fault.clone());
        }
        self.record(Some(fault.clone()));
    }

    fn record(&self, fault: Option<Fault>) {
        use FaultKind::{BadKey, Budget, Quota};
        if let Some(fault) = fault.as_ref().filter(|f| matches!(f.kind, BadKey | Budget | Quota)) {
            self.session.halt(fault.clone());
        }
        let latest = &mut self.session.state().endings.latest[usize::from(self.offers_tools)];
        if latest.as_ref().is_none_or(|(number, _)| *number <= self.number) {
            *latest = Some((self.number, fault));
        }
    }

    /// Records the call's ending, and returns the fault if the answer is not whole.
    pub(super) fn conclude(&self, call: &Call) -> Result<(), Fault> {
        let ending = call.ending();
        let broken = {
            let endings = &mut self.session.state().endings;
            endings.broken = if ending.is_ok() { 0 } else { endings.broken + 1 };
            endings.broken
        };
        if let Err(fault) = &ending
            && broken > self.session.terms().retries
        {
            self.give_up(fault);
        }
        self.record(match &ending {
            Ok(Finish::Complete) => None,
            Ok(Finish::Length) if call.was_cramped() => {
                let fix = "raise --max-tokens or --max-cost to go on";
                Some(Fault::new(
                    FaultKind::Budget,
                    format!("the budget cut an answer short; {fix}"),
                ))
            }
            Ok(Finish::Length) => {
                Some(Fault::new(FaultKind::Length, "the model's answer met its output limit"))
            }
            Ok(Finish::Refusal) => Some(Fault::new(FaultKind::Refusal, "the model refused")),
            Err(fault) => Some(fault.clone()),
        });
        ending.map(drop)
    }
}

pub(super) struct Relay {
    pub call: Call,
    pub visit: Visit,
    pub wire: Wire,
    pub hides_usage: bool,
}

/// The little of an event that passing it on needs.
#[derive(Deserialize)]
struct Outline {
    choices: Option<Vec<IgnoredAny>>,
}

impl Relay {
    pub(super) fn into_stream(self) -> impl Stream<Item = Bytes> + Send {
        stream::unfold(Some((self, Instant::now())), |state| async move {
            let (mut relay, due) = state?;
            let mut batch = Vec::new();
            if relay.gather(&mut batch, due).await.is_some() {
                return Some((batch.into(), Some((relay, Instant::now() + BETWEEN_WRITES))));
            }
            if let Err(fault) = relay.visit.conclude(&relay.call) {
                // Some agents take a stream that just stops for a finished one.
                let error = wire::error(relay.wire, "api_error", &fault.message).to_string();
                let name = (relay.wire != Wire::Chat).then_some("error");
                write_event(&mut batch, name, &error);
            }
            Some((batch.into(), None))
        })
    }

    /// The next event, and those that follow it by the time `due`. `None` if the answer is over.
    async fn gather(&mut self, batch: &mut Vec<u8>, due: Instant) -> Option<()> {
        let mut due = pin!(sleep_until(due));
        let mut event = self.call.next().await?;
        loop {
            self.pass(batch, event);
            event = match self.call.draft().ending {
                _ if batch.len() > MAX_BYTES => return None,
                // An agent may leave as soon as it has read the ending, so what follows that, the
                // usage above all, is read first.
                Some(_) => self.call.next().await?,
                None if batch.len() > BATCH_BYTES => return Some(()),
                None => tokio::select! {
                    biased;
                    event = self.call.next() => event?,
                    () = &mut due => return Some(()),
                },
            };
        }
    }

    fn pass(&mut self, batch: &mut Vec<u8>, event: Event) {
        let is_only_usage = || {
            serde_json::from_str(&event.data)
                .is_ok_and(|outline: Outline| outline.choices.is_none_or(|list| list.is_empty()))
        };
        if !(self.hides_usage && self.call.draft().ending.is_some() && is_only_usage()) {
            write_event(batch, event.name.as_deref(), &event.data);
        }
    }
}

fn write_event(out: &mut Vec<u8>, name: Option<&str>, data: &str) {
    let name = name.map(|name| ("event: ", name));
    for (field, line) in name.into_iter().chain(data.split('\n').map(|line| ("data: ", line))) {
        out.extend_from_slice(field.as_bytes());
        out.extend_from_slice(line.as_bytes());
        out.push(b'\n');
    }
    out.push(b'\n');
}
