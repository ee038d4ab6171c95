//! One task, from its first attempt to its verdict.

mod evidence;
mod guarded;
mod lane;
mod opening;
mod perform;
mod touched;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use futures_util::future::join_all;
use ganger_engine::verdict::Author;
use ganger_protocol::event::TaskEnd;
use ganger_protocol::usage::Usage;
use ganger_protocol::verdict::{Judgement, StopReason, Verdict};

pub(crate) use self::guarded::Guard;
use self::lane::Lane;
pub(crate) use self::touched::TouchedTests;
use crate::error::Setback;
use crate::halt::Halt;
use crate::journal::{Accepted, TaskHistory};
use crate::resolve::TaskSpec;
use crate::site::Site;

/// A task that is ready to start.
pub(crate) struct ReadyTask {
    pub(crate) spec: Arc<TaskSpec>,
    /// Who wrote its check.
    pub(crate) author: Author,
    /// What its agent is told, the answers that it needs included.
    pub(crate) brief: String,
}

#[derive(Debug, Clone)]
pub(crate) enum TaskResult {
    Accepted(Box<Accepted>),
    Unaccepted { end: Box<TaskEnd>, status: Option<i32> },
}

impl TaskResult {
    pub(crate) fn never_started(judgement: Judgement) -> Self {
        let end = TaskEnd {
            judgement,
            stop_reason: None,
            worker: None,
            text: String::new(),
            output: None,
            changed: Vec::new(),
            usage: Usage::default(),
        };
        Self::Unaccepted { end: end.into(), status: None }
    }

    pub(crate) fn end(&self) -> &TaskEnd {
        match self {
            Self::Accepted(accepted) => &accepted.end,
            Self::Unaccepted { end, .. } => end,
        }
    }

    /// In a race. The lane that got furthest comes first, and speaks for the task.
    fn place(&self) -> (u8, bool, bool) {
        let end = self.end();
        let outlook = match end.judgement.verdict {
            Verdict::Verified | Verdict::Unverified => 0,
            // It might still win, so the task has not failed yet.
            Verdict::Paused | Verdict::Cancelled => 1,
            Verdict::Failed | Verdict::Skipped => 2,
        };
        (outlook, end.changed.is_empty(), end.stop_reason != Some(StopReason::Stop))
    }
}

/// What the lanes of one task share.
struct Race<'a> {
    site: &'a Site,
    task: &'a ReadyTask,
    halt: Halt,
    attempts: AtomicU32,
}

impl Race<'_> {
    fn next_attempt(&self) -> u32 {
        self.attempts.fetch_add(1, Ordering::Relaxed) + 1
    }
}

pub(crate) async fn run(site: &Site, task: &ReadyTask, mut past: TaskHistory) -> TaskResult {
    let _seat = match site.seat(task.spec.lanes.len()).await {
        Ok(seat) => seat,
        Err(Setback(why)) => return TaskResult::never_started(why),
    };
    let halt = site.halt.part(&task.spec.task.id);
    if let Some(why) = halt.interruption() {
        return TaskResult::never_started(why);
    }
    let attempts = past.attempts().into();
    let race = Race { site, task, halt, attempts };
    let lanes = task.spec.lanes.iter().enumerate();
    let lanes = lanes
        .map(|(index, workers)| Lane::new(&race, index, workers).run(past.lanes.remove(&index)));
    let results = join_all(lanes).await.into_iter();
    let mut result = results.min_by_key(TaskResult::place).expect("a task has a lane");
    let usage = site.recorder.usage(Some(&task.spec.task.id));
    match &mut result {
        TaskResult::Accepted(accepted) => accepted.end.usage = usage,
        TaskResult::Unaccepted { end, .. } => end.usage = usage,
    }
    result
}
