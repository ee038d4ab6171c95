//! Ending a run early.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ganger_protocol::plan::TaskId;
use ganger_protocol::verdict::{Judgement, Reason, Verdict};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub(crate) struct Halt {
    token: CancellationToken,
    why: Arc<OnceLock<Judgement>>,
    pause: Arc<OnceLock<Judgement>>,
    tasks: Arc<Mutex<HashMap<TaskId, CancellationToken>>>,
    /// The token of the task that this is a part of.
    task: Option<CancellationToken>,
}

impl Halt {
    /// Ends every attempt. The first reason given becomes the run's verdict.
    pub(crate) fn stop_everything(&self, why: Judgement) {
        self.why.set(why).ok();
        self.token.cancel();
    }

    /// Lets running tasks go on as far as they can.
    pub(crate) fn start_nothing_more(&self, why: Judgement) {
        self.pause.set(why).ok();
    }

    pub(crate) fn why(&self) -> Option<&Judgement> {
        self.why.get()
    }

    /// How tasks end that have not started, if they are not to start.
    pub(crate) fn for_waiting_tasks(&self) -> Option<Judgement> {
        self.interruption().or_else(|| self.pause.get().cloned())
    }

    /// A part that stops with the run or its task, and can be stopped alone: the lanes of a race.
    pub(crate) fn part(&self, task: &TaskId) -> Self {
        let task = self.token_of(task);
        Self { token: task.child_token(), task: Some(task), ..self.clone() }
    }

    /// A task that has not started is cancelled when its turn comes.
    pub(crate) fn stop_task(&self, task: &TaskId) {
        self.token_of(task).cancel();
    }

    fn token_of(&self, task: &TaskId) -> CancellationToken {
        let mut tasks = self.tasks.lock();
        tasks.entry(task.clone()).or_insert_with(|| self.token.child_token()).clone()
    }

    pub(crate) fn stop_this_part(&self) {
        self.token.cancel();
    }

    /// How work ends that has been stopped, or `None` if it may go on.
    pub(crate) fn interruption(&self) -> Option<Judgement> {
        let cancelled = |why: &str| Judgement::new(Verdict::Cancelled, Reason::Interrupted, why);
        self.token.is_cancelled().then(|| match self.why() {
            // The failure is the run's, and not that of each task that it cut short.
            Some(why) if why.verdict == Verdict::Failed => cancelled("the run could not go on"),
            Some(why) => why.clone(),
            None if self.task.as_ref().is_some_and(CancellationToken::is_cancelled) => {
                cancelled("the task was cancelled")
            }
            None => cancelled("another attempt won the race"),
        })
    }

    pub(crate) async fn interrupted(&self) -> Judgement {
        self.token.cancelled().await;
        self.interruption().expect("the token is cancelled")
    }

    /// Pauses the run once `max-time` is used up, counting what earlier sittings have `used`.
    pub(crate) async fn keep_time(&self, limit: Option<Duration>, used: Duration) -> Infallible {
        if let Some(limit) = limit {
            if used < limit {
                tokio::time::sleep(limit - used).await;
            }
            let message = format!("`max-time` ({}) ran out", humantime::format_duration(limit));
            self.stop_everything(Judgement::new(Verdict::Paused, Reason::Budget, message));
        }
        std::future::pending().await
    }
}
