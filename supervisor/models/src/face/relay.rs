//! Passes a provider's answer on to an agent, and notes how it really ended.

use std::mem::take;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, stream};
use ganger_protocol::link::Finish;
use ganger_protocol::value::Wire;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep_until, timeout};

use crate::Session;
use crate::call::{Call, Event, MAX_BYTES};
use crate::fault::{Fault, FaultKind};
use crate::session::Busy;
use crate::wire;

/// A write costs several times more than all else that is done for a delta, so a quick stream goes
/// out in batches. Its end never waits.
const BETWEEN_WRITES: Duration = Duration::from_millis(2);
const BATCH_BYTES: usize = 32 << 10;
/// Providers turn a request away within seconds, but a model may think in silence for longer than
/// an agent waits for headers.
const LONGEST_HOLD: Duration = Duration::from_secs(20);
/// The events that open an answer may repeat the instructions and the tools.
const MOST_HELD: usize = 4 << 20;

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
        self.session.state().signatures.learn(call.signatures());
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
    call: Call,
    wire: Wire,
    hides_usage: bool,
    /// What has been read and not yet passed on.
    batch: Vec<u8>,
    is_over: bool,
}

/// The little of an event that passing it on needs.
#[derive(Deserialize)]
struct Outline {
    choices: Option<Vec<IgnoredAny>>,
}

impl Relay {
    /// Holds events back until the first content. A fault before that is one that the agent need
    /// never hear of.
    pub(super) async fn open(call: Call, wire: Wire, hides_usage: bool) -> Result<Self, Fault> {
        let mut relay = Self { call, wire, hides_usage, batch: Vec::new(), is_over: false };
        let hold = async {
            while !relay.is_over && !relay.has_content() && relay.batch.len() < MOST_HELD {
                relay.is_over = relay.gather(Instant::now()).await.is_none();
            }
        };
        timeout(LONGEST_HOLD, hold).await.ok();
        if relay.is_over && !relay.has_content() {
            relay.call.ending()?;
        }
        Ok(relay)
    }

    pub(super) fn into_stream(self, visit: Visit) -> impl Stream<Item = Bytes> + Send {
        stream::unfold(Some((self, visit, Instant::now())), |state| async move {
            let (mut relay, visit, due) = state?;
            if relay.batch.is_empty() && !relay.is_over {
                relay.is_over = relay.gather(due).await.is_none();
            }
            let mut batch = take(&mut relay.batch);
            if !relay.is_over {
                return Some((batch.into(), Some((relay, visit, Instant::now() + BETWEEN_WRITES))));
            }
            if let Err(fault) = visit.conclude(&relay.call) {
                // Some agents take a stream that just stops for a finished one.
                let error = wire::error(relay.wire, "api_error", &fault.message).to_string();
                let name = (relay.wire != Wire::Chat).then_some("error");
                write_event(&mut batch, name, &error);
            }
            Some((batch.into(), None))
        })
    }

    fn has_content(&mut self) -> bool {
        self.call.draft().written > 0
    }

    /// The next event, and those that follow it by the time `due`. `None` if the answer is over.
    async fn gather(&mut self, due: Instant) -> Option<()> {
        let mut due = pin!(sleep_until(due));
        let mut event = self.call.next().await?;
        loop {
            self.pass(event);
            event = match self.call.draft().ending {
                _ if self.batch.len() > MAX_BYTES => return None,
                // An agent may leave as soon as it has read the ending, so what follows that, the
                // usage above all, is read first.
                Some(_) => self.call.next().await?,
                None if self.batch.len() > BATCH_BYTES => return Some(()),
                None => tokio::select! {
                    biased;
                    event = self.call.next() => event?,
                    () = &mut due => return Some(()),
                },
            };
        }
    }

    fn pass(&mut self, event: Event) {
        let is_only_usage = || {
            serde_json::from_str(&event.data)
                .is_ok_and(|outline: Outline| outline.choices.is_none_or(|list| list.is_empty()))
        };
        if !(self.hides_usage && self.call.draft().ending.is_some() && is_only_usage()) {
            write_event(&mut self.batch, event.name.as_deref(), &event.data);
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
