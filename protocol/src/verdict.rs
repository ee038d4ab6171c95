//! How attempts, tasks and runs end.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How an attempt ended. Only `Stop` can succeed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Stop,
    Length,
    Refusal,
    Error,
    GaveUp,
    Stalled,
    Timeout,
    Budget,
    Aborted,
    /// The worker went away without a final event.
    Crashed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Verified,
    Unverified,
    Failed,
    Skipped,
    Paused,
    Cancelled,
}

impl Verdict {
    pub fn succeeded(self) -> bool {
        matches!(self, Self::Verified | Self::Unverified)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    DependencyFailed,
    Budget,
    Quota,
    Interrupted,
    StopReason,
    ProtectedPath,
    NoChanges,
    Conflict,
    CheckFailed,
    BadOutput,
    ReviewRejected,
    ReviewFailed,
    TestsChanged,
    NoCheck,
    CheckPassed,
    /// The planner gave no plan that could run.
    NoPlan,
    SetupFailed,
    /// The supervisor could not do its own part, as when the disk is full.
    SystemError,
}

/// A verdict, its reason for programs, and a sentence for people.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: Reason,
    pub message: String,
}

impl Judgement {
    pub fn new(verdict: Verdict, reason: Reason, message: impl Into<String>) -> Self {
        Self { verdict, reason, message: message.into() }
    }

    pub fn failed(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Verdict::Failed, reason, message)
    }
}

macro_rules! display_as_in_events {
    ($($name:ty),+) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )+};
}

display_as_in_events!(StopReason, Verdict, Reason);
