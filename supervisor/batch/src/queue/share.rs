//! A batch's budget, cut into shares. Nodes cannot see each other's spending, so each job is handed
//! what it may spend, and that is held until its reply says how much it did.

use ganger_models::Budget;
use ganger_protocol::settings::Settings;
use ganger_protocol::usage::Usage;
use serde::{Deserialize, Serialize};

/// `None` where the batch has no ceiling.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Share {
    tokens: Option<u64>,
    pub(super) cost: Option<f64>,
}

impl Share {
    /// The whole of a batch's budget.
    pub(super) fn of(flags: &Settings) -> Self {
        Self { tokens: flags.max_tokens.map(|it| it.0), cost: flags.max_cost.map(|it| it.0) }
    }

    pub(super) fn less(self, usage: Usage) -> Self {
        Self {
            tokens: self.tokens.map(|tokens| tokens.saturating_sub(usage.tokens())),
            cost: self.cost.map(|cost| (cost - usage.cost.unwrap_or(0.0)).max(0.0)),
        }
    }

    /// One of `parts`, but no more than a job with these settings can use.
    pub(super) fn part(self, parts: usize, job: &Settings) -> Self {
        Self {
            tokens: self.tokens.map(|tokens| (tokens / parts as u64).min(job.max_tokens().0)),
            cost: self.cost.map(|cost| (cost / parts as f64).min(job.max_cost().0)),
        }
    }

    /// For a job that calls no model.
    pub(super) fn emptied(self) -> Self {
        self.less(self.worst_case())
    }

    /// What the job has used, if it has used it all.
    pub(super) fn worst_case(self) -> Usage {
        let (input, cost) = (self.tokens.unwrap_or(0), Some(self.cost.unwrap_or(0.0)));
        Usage { input, cost, estimated: self.is_at_stake(), ..Usage::default() }
    }

    /// Whether running the job twice could pass the batch's budget.
    pub(super) fn is_at_stake(self) -> bool {
        self.tokens > Some(0) || self.cost > Some(0.0)
    }

    pub(super) fn budget(self) -> Budget {
        Budget::share(self.tokens, self.cost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_a_part_of_what_is_left_and_no_more_than_the_job_can_use() {
        let whole = Share { tokens: Some(1000), cost: Some(100.0) };
        let left = whole.less(Usage { output: 100, cost: Some(10.0), ..Usage::default() });
        let share = left.part(3, &Settings::default());
        assert_eq!(share, Share { tokens: Some(300), cost: Some(20.0) });
        assert_eq!(left.less(share.worst_case()), Share { tokens: Some(600), cost: Some(70.0) });
        assert!(share.is_at_stake() && !share.emptied().is_at_stake());
    }
}
