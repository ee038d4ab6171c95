//! What a run and each of its tasks have spent.

use std::collections::HashMap;

use ganger_protocol::plan::TaskId;
use ganger_protocol::usage::Usage;

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) total: Usage,
    /// One call with no price makes the total's cost unknown, but not this.
    known_cost: f64,
    by_task: HashMap<TaskId, Usage>,
}

impl Ledger {
    pub(super) fn add(&mut self, task: Option<&TaskId>, usage: Usage) {
        self.total += usage;
        self.known_cost += usage.cost.unwrap_or_default();
        if let Some(task) = task {
            *self.by_task.entry(task.clone()).or_default() += usage;
        }
    }

    pub(super) fn against_budget(&self) -> Usage {
        Usage { cost: Some(self.known_cost), ..self.total }
    }

    pub(super) fn of(&self, task: &TaskId) -> Usage {
        self.by_task.get(task).copied().unwrap_or_default()
    }
}
