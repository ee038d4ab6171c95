//! What a job's result takes from the events of its run.

use std::sync::Arc;

use ganger_models::FaultKind;
use ganger_protocol::event::{Event, Kind, RunEnd};
use ganger_protocol::plan::TaskId;
use ganger_protocol::usage::Usage;
use ganger_protocol::verdict::{Reason, StopReason, Verdict};
use ganger_runtime::{Observer, Outcome};
use ganger_store::RunDir;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Map, Value};

use crate::JobEnd;
use crate::job::Job;
use crate::result::Report;

#[derive(Clone, Default)]
pub(super) struct Notes(Arc<Mutex<Taken>>);

#[derive(Default)]
struct Taken {
    /// In the order in which they ended.
    tasks: Vec<(TaskId, Option<StopReason>, Option<Value>)>,
    spent: Usage,
}

impl Notes {
    pub(super) fn observer(&self) -> impl Observer {
        let notes = self.clone();
        move |event: &Event, _: &str| notes.taken().add(event)
    }

    /// Reads a run that has ended.
    pub(super) fn replay(&self, run: &RunDir) -> Option<Outcome> {
        let Kind::RunEnd(end) = run.last_event().ok()??.kind else { return None };
        run.events().ok()?.map_while(Result::ok).for_each(|event| self.taken().add(&event));
        Some(Outcome { end, plan: None, status: None, fault: None })
    }

    /// The calls seen so far were an earlier sitting's.
    pub(super) fn forget_spending(&self) {
        self.taken().spent = Usage::default();
    }

    /// All but the patch.
    pub(super) fn report(&self, job: &Job, run: &str, outcome: Outcome) -> Report {
        let (RunEnd { judgement, text, changed, usage, .. }, taken) = (outcome.end, self.taken());
        let fault = outcome.fault.map(|fault| fault.kind).filter(|_| {
            use Reason::*;
            matches!(judgement.reason, StopReason | ReviewFailed | NoPlan | Quota | Budget)
        });
        let halts = match fault {
            Some(FaultKind::BadKey | FaultKind::Quota) => true,
            // Not one call could be paid for, and the job's own keys are not the cause.
            Some(FaultKind::Budget) => {
                let own = job.settings.max_tokens.is_some() || job.settings.max_cost.is_some();
                usage.tokens() == 0 && !own
            }
            _ => false,
        };
        let halt = halts.then(|| judgement.clone());
        let mut end = JobEnd {
            run: Some(run.to_owned()),
            ok: judgement.verdict.succeeded(),
            stop_reason: taken.stop_reason(),
            output: taken.output(),
            text,
            changed,
            usage,
            ..JobEnd::bare(job, judgement)
        };
        end.is_final &= !(end.verdict == Verdict::Failed && fault.is_some_and(is_the_providers));
        Report { end, spent: taken.spent, halt }
    }

    fn taken(&self) -> MutexGuard<'_, Taken> {
        self.0.lock()
    }
}

impl Taken {
    fn add(&mut self, event: &Event) {
        match (&event.kind, &event.origin.task) {
            (Kind::RunStart(_), _) => self.tasks.clear(),
            (Kind::Plan { replaces, .. }, _) => self.tasks.retain(|it| !replaces.contains(&it.0)),
            (Kind::ModelCall { usage, .. }, _) => self.spent += *usage,
            (Kind::TaskEnd(end), Some(task)) => {
                self.tasks.push((task.clone(), end.stop_reason, end.output.clone()));
            }
            _ => {}
        }
    }

    /// That of the first task which did not simply stop.
    fn stop_reason(&self) -> Option<StopReason> {
        let reasons = self.tasks.iter().filter_map(|(_, reason, _)| *reason);
        reasons.min_by_key(|reason| *reason == StopReason::Stop)
    }

    /// A lone task's, or those of several by task id.
    fn output(&self) -> Option<Value> {
        if let [(_, _, output)] = &self.tasks[..] {
            return output.clone();
        }
        let named =
            |(id, _, output): &(TaskId, _, Option<_>)| Some((id.to_string(), output.clone()?));
        let outputs: Map<_, _> = self.tasks.iter().filter_map(named).collect();
        (!outputs.is_empty()).then(|| outputs.into())
    }
}

/// Whether the same job might well succeed another time.
fn is_the_providers(fault: FaultKind) -> bool {
    use FaultKind::*;
    match fault {
        BadKey | Quota | RateLimit | Passing | Unreachable | Stalled | Rejected => true,
        Budget | Turns | Length | Refusal | Overflow | OutputLimit | StaleReasoning => false,
    }
}
