//! What a run and each of its tasks have spent.

use std::collections::HashMap;

use ganger_protocol::plan::TaskId;
use ganger_protocol::usage::Usage;

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) total: Usage,
    by_task: HashMap<TaskId, Usage>,
}

impl Ledger {
    pub(super) fn add(&mut self, task: Option<&TaskId>, usage: Usage) {
        self.total += usage;
        if let Some(task) = task {
            *self.by_task.entry(task.clone()).or_default() += usage;
        }
    }

    pub(super) fn of(&self, task: &TaskId) -> Usage {
        self.by_task.get(task).copied().unwrap_or_default()
    }
}
