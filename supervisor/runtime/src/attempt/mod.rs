//! One confined process tree doing one piece of work. A task's worker, the planner, a reviewer
//! and a check are all attempts.

mod berth;
mod call;
mod cell;
mod command;
mod compile_cache;
mod conversation;
mod index;
mod link;
mod linked;
mod native;
mod reporter;
mod warden;

use std::sync::Arc;

use ganger_models::{Budget, Fault, FaultKind, Model, Report, Session, Terms};
use ganger_protocol::link::End;
use ganger_protocol::settings::Settings;
use ganger_protocol::verdict::{Judgement, Reason, StopReason, Verdict};

pub(crate) use self::berth::Dock;
pub(crate) use self::conversation::{Conversation, Submission, Toolset};
pub(crate) use self::native::Sitting;
pub(crate) use self::reporter::Reporter;
use crate::halt::Halt;
use crate::operator::{Clock, Intercom, Request};
use crate::resolve::Walls;
use crate::site::Site;

pub(crate) struct Attempt<'a> {
    pub(crate) site: &'a Site,
    pub(crate) settings: &'a Settings,
    pub(crate) walls: &'a Walls,
    halt: &'a Halt,
    pub(crate) reporter: Reporter,
    clock: Clock,
}

/// How an attempt's process tree ended.
#[derive(Debug, Clone)]
pub(crate) struct Ending {
    pub(crate) end: End,
    /// Set if the supervisor cut it short, through no fault of the worker's.
    pub(crate) interruption: Option<Judgement>,
    /// A command's exit status, as a shell would give it.
    pub(crate) status: Option<i32>,
}

/// What ends the talk with a worker.
enum LastWord {
    End(End),
    Fault(Fault),
}

impl From<End> for LastWord {
    fn from(end: End) -> Self {
        Self::End(end)
    }
}

impl From<End> for Ending {
    fn from(end: End) -> Self {
        Self { end, interruption: None, status: None }
    }
}

impl Ending {
    fn interrupted(why: Judgement) -> Self {
        let paused = why.verdict == Verdict::Paused;
        let stop_reason = if paused { StopReason::Budget } else { StopReason::Aborted };
        Self { end: End::because(stop_reason, &why.message), interruption: Some(why), status: None }
    }

    /// What went wrong, for an ending that is not `stop`.
    pub(crate) fn complaint(&self) -> String {
        let End { stop_reason, error_message, .. } = &self.end;
        error_message.clone().unwrap_or_else(|| format!("it ended with `{stop_reason}`"))
    }
}

impl<'a> Attempt<'a> {
    /// Its `timeout` counts from here.
    pub(crate) fn new(
        site: &'a Site,
        settings: &'a Settings,
        walls: &'a Walls,
        halt: &'a Halt,
        reporter: Reporter,
    ) -> Self {
        Self { site, settings, walls, halt, reporter, clock: Clock::start(settings.timeout()) }
    }

    /// `None` if the run has no operator.
    pub(crate) fn intercom(&self) -> Option<Intercom> {
        let desk = self.site.desk.clone()?;
        Some(Intercom { desk, reporter: self.reporter.clone(), clock: self.clock.clone() })
    }

    /// This attempt's access to `models`, if there are any.
    pub(crate) fn session(&self, models: &[Model]) -> Option<Session> {
        let (reporter, intercom, clock) =
            (self.reporter.clone(), self.intercom(), self.clock.clone());
        let listener = move |report| match (report, &intercom) {
            (Report::QuotaWait(wait), _) => clock.excuse(wait),
            (Report::Text(text), Some(intercom)) => intercom.tell(Request::Text(text)),
            (Report::Reasoning(text), Some(intercom)) => intercom.tell(Request::Reasoning(text)),
            (report, _) => reporter.gateway_said(report),
        };
        (!models.is_empty()).then(|| {
            self.site.runtime.gateway().session(Terms {
                models: models.to_vec(),
                budget: self.budget(),
                max_turns: self.settings.max_turns().0,
                retries: self.settings.model_retries(),
                idle_timeout: self.settings.idle_timeout(),
                wait_for_quota: self.settings.wait_for_quota,
                listener: Arc::new(listener),
            })
        })
    }

    /// The run's budget, which an operator may extend when it has run out.
    fn budget(&self) -> Budget {
        let (budget, settings) = (self.site.budget.clone(), self.site.settings());
        let Some(intercom) = self.intercom() else { return budget };
        let (tokens, cost) = (settings.max_tokens().0, settings.max_cost().0);
        let recorder = self.site.recorder.clone();
        budget.clone().with_appeal(move || {
            let (intercom, budget, spent) =
                (intercom.clone(), budget.clone(), recorder.usage(None));
            Box::pin(async move { intercom.extend(spent, || budget.raise(tokens, cost)).await })
        })
    }

    /// Ends the attempt with a model's fault. Some faults concern the whole run.
    fn fail(&self, fault: &Fault) -> Ending {
        *self.site.fault.lock() = Some(fault.clone());
        let pause = |reason| {
            let why = Judgement::new(Verdict::Paused, reason, &fault.message);
            if fault.kind != FaultKind::Turns {
                self.halt.start_nothing_more(why.clone());
            }
            Ending::interrupted(why)
        };
        match fault.kind {
            FaultKind::Budget | FaultKind::Turns => return pause(Reason::Budget),
            FaultKind::Quota => return pause(Reason::Quota),
            FaultKind::BadKey => {
                self.site
                    .halt
                    .stop_everything(Judgement::failed(Reason::StopReason, &fault.message));
            }
            _ => {}
        }
        End::because(fault.stop_reason(), &fault.message).into()
    }
}
