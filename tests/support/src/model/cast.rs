//! Scripts put together from lists of replies.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::reply::{Reply, approve, depending, say};
use super::request::{Request, Role};

/// A script that gives one reply to each request as it arrives. The last repeats.
pub fn in_order(
    replies: impl Into<Vec<Reply>>,
) -> impl Fn(&Request) -> Reply + Send + Sync + 'static {
    let (replies, given) = (replies.into(), AtomicUsize::new(0));
    move |_| replies[given.fetch_add(1, Ordering::SeqCst).min(replies.len() - 1)].clone()
}

/// A script for every role of a run.
#[must_use]
pub struct Cast {
    planner: Reply,
    reviewer: Reply,
    workers: Vec<(String, Vec<Reply>)>,
}

impl Default for Cast {
    fn default() -> Self {
        Self { planner: say("I have no plan."), reviewer: approve(), workers: Vec::new() }
    }
}

impl Cast {
    /// Its planner never plans, its reviewer approves, and its workers stop at once.
    pub fn new() -> Self {
        Self::default()
    }

    /// The planner's replies, [`in_order`].
    pub fn planner(self, replies: impl Into<Vec<Reply>>) -> Self {
        Self { planner: depending(in_order(replies)), ..self }
    }

    /// The reviewer's replies, [`in_order`].
    pub fn reviewer(self, replies: impl Into<Vec<Reply>>) -> Self {
        Self { reviewer: depending(in_order(replies)), ..self }
    }

    /// A worker that is told the cue takes these steps, one a turn, and then says "Done.". The cue
    /// that it heard most recently rules, so a word of feedback can set it on a new course.
    ///
    /// The place in the steps is read from the conversation, so a repeated request gets the same
    /// reply, and workers at once do not disturb each other.
    pub fn worker(mut self, cue: &str, steps: impl Into<Vec<Reply>>) -> Self {
        self.workers.push((cue.into(), steps.into()));
        self
    }

    pub fn reply(&self, request: &Request) -> Reply {
        match request.role {
            Role::Planner => self.planner.clone(),
            Role::Reviewer => self.reviewer.clone(),
            Role::Worker => (self.workers.iter())
                .filter_map(|(cue, steps)| Some((request.first_heard(cue)?, steps)))
                .max_by_key(|(heard, _)| *heard)
                .and_then(|(heard, steps)| steps.get(request.turn - heard).cloned())
                .unwrap_or_else(|| say("Done.")),
        }
    }
}
