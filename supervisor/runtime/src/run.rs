//! A run that has been admitted, as its caller holds it.

use std::sync::Arc;
use std::time::Duration;

use ganger_models::Fault;
use ganger_protocol::event::RunEnd;
use ganger_protocol::plan::{Plan, TaskId};
use ganger_protocol::settings::Settings;
use ganger_protocol::verdict::{Judgement, Reason, Verdict};
use ganger_store::RunDir;

use crate::conduct::Conductor;
use crate::site::Site;
use crate::{Error, remote};

/// Nothing happens until [`Run::finish`] is awaited.
pub struct Run {
    pub(crate) site: Arc<Site>,
    pub(crate) conductor: Conductor,
    /// By the sittings before a resume.
    pub(crate) time_used: Duration,
}

#[derive(Debug, Clone)]
pub struct Outcome {
    pub end: RunEnd,
    /// What the planner made of an [`Order::Draft`].
    pub plan: Option<Plan>,
    /// How the command of an [`Order::Exec`] exited, as a shell would say it.
    pub status: Option<i32>,
    /// The last fault of a model or its provider that ended an attempt.
    pub fault: Option<Fault>,
}

impl Run {
    pub fn dir(&self) -> &RunDir {
        &self.site.dir
    }

    /// The run's settings, with every layer applied.
    pub fn settings(&self) -> &Settings {
        self.site.settings()
    }

    pub fn control(&self) -> Control {
        Control { site: self.site.clone() }
    }

    /// Whatever happens, the last event is `run_end`.
    pub async fn finish(self) -> Outcome {
        let control = self.control();
        tokio::select! {
            biased;
            never = remote::listen(&self.site.dir, control) => match never {},
            never = self.site.halt.keep_time(self.site.settings().max_time, self.time_used) => match never {},
            outcome = self.conductor.conduct() => outcome,
        }
    }

    /// Like [`Self::finish`], and cancels the run if `cancelled` comes first.
    pub async fn finish_or_cancel(self, cancelled: impl Future) -> Outcome {
        let control = self.control();
        let mut finish = Box::pin(self.finish());
        tokio::select! {
            outcome = &mut finish => return outcome,
            _ = cancelled => control.cancel(),
        }
        finish.await
    }
}

/// Reaches into a run from elsewhere.
#[derive(Clone)]
pub struct Control {
    site: Arc<Site>,
}

impl Control {
    /// Ends every attempt and keeps the work for a resume. A landing that has begun is finished.
    pub fn cancel(&self) {
        let why = Judgement::new(Verdict::Cancelled, Reason::Interrupted, "the run was cancelled");
        self.site.halt.stop_everything(why);
    }

    /// Ends one task and those that need it. The others go on, and the run ends as `cancelled`.
    pub fn cancel_task(&self, task: &TaskId) {
        self.site.halt.stop_task(task);
    }

    /// Sends a message to the agent that is working on a task.
    pub fn steer(&self, task: &TaskId, text: &str) -> Result<(), Error> {
        self.site.steering.send(task, text)
    }
}
