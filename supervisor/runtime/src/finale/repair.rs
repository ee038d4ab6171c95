//! The task that mends a failed final check.

use ganger_context::brief;
use ganger_engine::verdict::Author;
use ganger_protocol::plan::{Task, TaskId, Work};
use ganger_protocol::settings::Settings;

use super::Check;
use crate::board::Board;
use crate::site::Site;

pub(crate) struct Repair {
    pub(crate) task: Task,
    /// Who wrote its check.
    pub(crate) author: Author,
}

impl Repair {
    pub(super) fn new(site: &Site, board: &Board, check: &Check, failure: &str) -> Self {
        let own = check.task.map(|task| task.settings.clone()).unwrap_or_default();
        // It gets what the check needs in order to run, and what guards the check.
        let settings = Settings {
            check: Some(check.command.into()),
            protect: own.protect,
            tests: own.tests,
            allow_net: own.allow_net,
            allow_read: own.allow_read,
            allow_write: own.allow_write,
            env: own.env,
            max_memory: own.max_memory,
            max_processes: own.max_processes,
            max_disk: own.max_disk,
            max_output: own.max_output,
            // A quick command's limit is too short for an agent.
            timeout: own.timeout.filter(|&timeout| timeout > site.settings().timeout()),
            ..Settings::default()
        };
        let work = Work::Prompt(brief::repair(failure));
        let task = Task { id: free_id(board), work, needs: Vec::new(), settings };
        Self { task, author: check.author }
    }
}

fn free_id(board: &Board) -> TaskId {
    let numbered = (2..).map(|n| format!("repair-{n}").as_str().into());
    let mut ids = ["repair".into()].into_iter().chain(numbered);
    ids.find(|id| board.all().iter().all(|card| card.id() != id))
        .expect("there are fewer tasks than numbers")
}
