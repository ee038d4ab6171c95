//! The one function that says whether an attempt passed.
//!
//! Checks and reviews cost time and money, so [`judge`] asks for each only when the verdict
//! depends on it. Its caller gathers what was asked for, and calls again.

use ganger_protocol::link::End;
use ganger_protocol::value::Review;
use ganger_protocol::verdict::{Judgement, Reason, StopReason, Verdict};
use ganger_protocol::wording::some_of;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    User,
    /// A model's check can fail a task, but proves nothing.
    Model,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Trial {
    Passed,
    /// With what the one who has to mend it should read.
    Failed(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Opinion {
    Approved,
    Rejected(String),
    /// The reviewer gave no valid answer, for this reason.
    Missing(String),
}

/// What the supervisor has seen for itself.
#[derive(Debug, Clone)]
pub struct Evidence {
    pub end: End,
    /// Set if the supervisor cut the attempt or its judging short: a signal, a budget, a quota.
    pub interruption: Option<Judgement>,
    pub changed_something: bool,
    /// Changed paths under `protect`.
    pub protected: Vec<String>,
    /// The globs of `writes`, if it names some and nothing changed under them.
    pub unkept_promise: Option<Vec<String>>,
    /// Paths whose conflict was handed back and is still there.
    pub unmended: Vec<String>,
    /// Existing tests that an agent changed or deleted, and runner config that it added.
    pub touched_tests: Vec<String>,
    /// How the answer fails to fit `output-schema`.
    pub misfit: Option<String>,
    /// Who wrote the task's check, if it has one.
    pub check_by: Option<Author>,
    /// `Never` for a command, and where there is no model.
    pub review: Review,

    pub check: Option<Trial>,
    pub check_with_old_tests: Option<Trial>,
    pub opinion: Option<Opinion>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ruling {
    Final(Judgement),
    NeedsCheck,
    NeedsCheckWithOldTests,
    NeedsOpinion,
}

pub fn judge(evidence: &Evidence) -> Ruling {
    match hear(evidence) {
        Ok(judgement) => Ruling::Final(judgement),
        Err(ruling) => ruling,
    }
}

/// The rows of the verdict table, in order. `Err` is a request for more evidence.
fn hear(evidence: &Evidence) -> Result<Judgement, Ruling> {
    let failed = |reason, message: String| Ok(Judgement::failed(reason, message));
    let unverified =
        |reason, message: &str| Ok(Judgement::new(Verdict::Unverified, reason, message));

    if let Some(judgement) = evidence.interruption.clone().or_else(|| bad_ending(&evidence.end)) {
        return Ok(judgement);
    }
    if !evidence.protected.is_empty() {
        let paths = some_of(&evidence.protected);
        return failed(Reason::ProtectedPath, format!("it changed what is protected: {paths}"));
    }
    if let Some(globs) = &evidence.unkept_promise {
        return failed(Reason::NoChanges, format!("it changed nothing under {}", some_of(globs)));
    }
    if !evidence.unmended.is_empty() {
        let paths = some_of(&evidence.unmended);
        return failed(Reason::Conflict, format!("it has not resolved the conflict in {paths}"));
    }
    if evidence.check_by.is_some()
        && let Trial::Failed(why) = evidence.check.as_ref().ok_or(Ruling::NeedsCheck)?
    {
        return failed(Reason::CheckFailed, why.clone());
    }
    if let Some(misfit) = &evidence.misfit {
        return failed(Reason::BadOutput, format!("the answer does not fit its schema: {misfit}"));
    }

    let users_check = evidence.check_by == Some(Author::User);
    let weakened = users_check
        && !evidence.touched_tests.is_empty()
        && *evidence.check_with_old_tests.as_ref().ok_or(Ruling::NeedsCheckWithOldTests)?
            != Trial::Passed;
    let proved = users_check && !weakened;
    let reviewed = match evidence.review {
        Review::Always => true,
        Review::Auto => evidence.changed_something && !proved,
        Review::Never => false,
    };
    if reviewed {
        match evidence.opinion.as_ref().ok_or(Ruling::NeedsOpinion)? {
            Opinion::Approved => {}
            Opinion::Rejected(feedback) => {
                return failed(Reason::ReviewRejected, format!("the reviewer said no: {feedback}"));
            }
            Opinion::Missing(why) => {
                return failed(
                    Reason::ReviewFailed,
                    format!("the reviewer gave no verdict: {why}"),
                );
            }
        }
    }

    if weakened {
        Ok(tests_changed(&evidence.touched_tests, reviewed))
    } else if !evidence.changed_something {
        unverified(Reason::NoChanges, "nothing changed")
    } else if proved {
        Ok(Judgement::new(Verdict::Verified, Reason::CheckPassed, "its check passed"))
    } else if evidence.check_by.is_some() {
        unverified(Reason::NoCheck, "its check passed, but a model wrote that check")
    } else {
        unverified(Reason::NoCheck, "no check proved it")
    }
}

/// With no catch-all arm, a new way to end does not compile until someone decides what it means.
fn bad_ending(end: &End) -> Option<Judgement> {
    let (verdict, reason) = match end.stop_reason {
        StopReason::Stop => return None,
        StopReason::Budget => (Verdict::Paused, Reason::Budget),
        // An abort that the supervisor asked for is an interruption, and never gets here.
        StopReason::Aborted
        | StopReason::Length
        | StopReason::Refusal
        | StopReason::Error
        | StopReason::GaveUp
        | StopReason::Stalled
        | StopReason::Timeout
        | StopReason::Crashed => (Verdict::Failed, Reason::StopReason),
    };
    let message = match &end.error_message {
        Some(message) if end.stop_reason == StopReason::Error => message.clone(),
        Some(message) => format!("{}: {message}", end.stop_reason),
        None => format!("it ended with `{}`", end.stop_reason),
    };
    Some(Judgement::new(verdict, reason, message))
}

pub(crate) fn tests_changed(paths: &[String], approved: bool) -> Judgement {
    let fact = format!("the check passes only because of changes to {}", some_of(paths));
    if approved {
        let message = format!("{fact}, which a reviewer approved");
        Judgement::new(Verdict::Unverified, Reason::TestsChanged, message)
    } else {
        Judgement::failed(Reason::TestsChanged, fact)
    }
}

#[cfg(test)]
mod tests;
