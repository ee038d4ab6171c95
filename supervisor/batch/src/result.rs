//! What is said of a job when it has ended.

use ganger_protocol::usage::Usage;
use ganger_protocol::verdict::{Judgement, Reason, StopReason, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::job::{Job, JobId};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename = "job_end", rename_all = "camelCase")]
pub struct JobEnd {
    pub id: JobId,
    /// `None` if it could not be started.
    pub run: Option<String>,
    pub verdict: Verdict,
    pub reason: Reason,
    pub message: String,
    /// Whether it counts as a success, given `require-verified`.
    pub ok: bool,
    /// False if it was cut short through no fault of its own, so that a later call takes it up.
    #[serde(rename = "final")]
    pub is_final: bool,
    pub stop_reason: Option<StopReason>,
    pub text: String,
    pub output: Option<Value>,
    pub changed: Vec<String>,
    pub patch: String,
    pub usage: Usage,
    pub meta: Option<Box<RawValue>>,
}

impl JobEnd {
    /// The end of a job that has nothing to show.
    pub(crate) fn bare(job: &Job, Judgement { verdict, reason, message }: Judgement) -> Self {
        Self {
            id: job.id.clone(),
            run: None,
            verdict,
            reason,
            message,
            ok: false,
            is_final: !matches!(verdict, Verdict::Paused | Verdict::Cancelled)
                && reason != Reason::SystemError,
            stop_reason: None,
            text: String::new(),
            output: None,
            changed: Vec::new(),
            patch: String::new(),
            usage: Usage::default(),
            meta: job.meta.clone(),
        }
    }
}

/// A job's result, and what it means for the rest of the batch.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub(crate) end: JobEnd,
    /// By this sitting. The result's `usage` also counts those before a resume.
    pub(crate) spent: Usage,
    /// Why no other job would fare better.
    pub(crate) halt: Option<Judgement>,
}

impl Report {
    pub(crate) fn unstarted(job: &Job, why: Judgement) -> Self {
        Self { end: JobEnd::bare(job, why), spent: Usage::default(), halt: None }
    }
}
