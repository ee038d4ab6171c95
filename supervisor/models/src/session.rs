//! One attempt's dealings with its models.

use std::sync::Arc;
use std::time::Duration;

use ganger_protocol::usage::Usage;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::SetOnce;
use tokio::time::Instant;

use crate::call::Gauge;
use crate::face::{Endings, KnownTools, Signatures};
use crate::fault::{Fault, FaultKind};
use crate::window::Window;
use crate::{Budget, Gateway, Model};

#[derive(Clone)]
pub struct Terms {
    /// In fallback order.
    pub models: Vec<Model>,
    pub budget: Budget,
    pub max_turns: u64,
    /// Repeats of a call after a passing fault.
    pub retries: u32,
    pub idle_timeout: Duration,
    pub wait_for_quota: Option<Duration>,
    pub listener: Arc<dyn Fn(Report) + Send + Sync>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Report {
    /// A call is about to be sent, and may use this much. `call` is unique in the process.
    Reserved { call: u64, model: String, usage: Usage },
    /// Follows each `Reserved` once, also when the call failed or was dropped.
    Spent { call: u64, model: String, usage: Usage },
    /// Something that a person watching should know, such as a retry.
    Notice(String),
    /// A call begins to wait this long for a spent quota.
    QuotaWait(Duration),
    /// A piece of a turn's text, as it arrives. A turn that is retried starts over.
    Text(String),
    /// A piece of a turn's reasoning, likewise.
    Reasoning(String),
}

#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    gateway: Gateway,
    terms: Terms,
    token: String,
    halt: SetOnce<Fault>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub usage: Usage,
    pub gauge: Gauge,
    /// What is known of the limits of the model in use.
    pub window: Option<Window>,
    /// How many of the models have been given up on.
    pub abandoned: usize,
    pub endings: Endings,
    pub known_tools: KnownTools,
    pub signatures: Signatures,
    /// The model in use is a fallback, and has refused a request that had some.
    pub drops_thinking_options: bool,
    pub told_of_cut_prompt: bool,
    turns: u64,
    busy: usize,
    rested: Option<Instant>,
}

impl Session {
    pub(crate) fn new(gateway: Gateway, terms: Terms) -> Self {
        let mut random = [0; 16];
        getrandom::getrandom(&mut random).expect("Linux has a source of random bytes");
        let token = format!("ganger-{:032x}", u128::from_ne_bytes(random));
        let state = Mutex::new(State { rested: Some(Instant::now()), ..State::default() });
        Self(Arc::new(Shared { gateway, terms, token, halt: SetOnce::new(), state }))
    }

    /// What an agent gives as its key. It opens this session alone.
    pub fn token(&self) -> &str {
        &self.0.token
    }

    /// The sum of the calls that have ended.
    pub fn usage(&self) -> Usage {
        self.state().usage
    }

    /// What went wrong with the last call over HTTP that offered tools, or with the last call if
    /// none did. It overrules whatever the agent claims.
    pub fn last_fault(&self) -> Option<Fault> {
        self.0.halt.get().cloned().or_else(|| self.state().endings.last_fault())
    }

    /// Resolves when a call over HTTP meets a budget, a spent quota or a bad key, or has used up
    /// its retries.
    pub async fn halted(&self) -> Fault {
        self.0.halt.wait().await.clone()
    }

    /// When the last call ended. `None` during one, whose silence the session times itself.
    pub fn idle_since(&self) -> Option<Instant> {
        let state = self.state();
        state.rested.filter(|_| state.busy == 0)
    }

    /// Counts a turn. The session is busy until the result is dropped.
    pub(crate) fn begin_turn(&self) -> Result<Busy, Fault> {
        let (mut state, most) = (self.state(), self.terms().max_turns);
        if state.turns >= most {
            let message =
                format!("the attempt has had its {most} turns; raise --max-turns to go on");
            return Err(Fault::new(FaultKind::Turns, message));
        }
        state.turns += 1;
        state.busy += 1;
        Ok(Busy(self.clone()))
    }

    /// The first fault given here is the one that counts.
    pub(crate) fn halt(&self, fault: Fault) {
        let _ = self.0.halt.set(fault);
    }

    pub(crate) fn halt_reason(&self) -> Option<&Fault> {
        self.0.halt.get()
    }

    pub(crate) fn gateway(&self) -> &Gateway {
        &self.0.gateway
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.0.terms
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    pub(crate) fn report(&self, report: Report) {
        (self.terms().listener)(report);
    }

    pub(crate) fn notice(&self, text: String) {
        self.report(Report::Notice(text));
    }
}

pub(crate) struct Busy(Session);

impl Drop for Busy {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.busy -= 1;
        state.rested = Some(Instant::now());
    }
}
