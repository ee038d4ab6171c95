//! The task that mends a failed final check.

use std::collections::BTreeSet;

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
    /// There is none in a run that only reads.
    pub(super) fn new(site: &Site, board: &Board, check: &Check, failure: &str) -> Option<Self> {
        if board.planned().all(|card| card.spec.read_only()) {
            return None;
        }
        let own = check.task.map(|task| task.settings.clone()).unwrap_or_default();
        // It gets what the check needs in order to run, and what guards the check.
        let settings = Settings {
            check: Some(check.command.into()),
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
            ..guards(site, board, check)
        };
        let work = Work::Prompt(brief::repair(failure));
        let task = Task { id: free_id(board), work, needs: Vec::new(), settings };
        Some(Self { task, author: check.author })
    }
}

/// The `protect` and `tests` of the check, and of every task that has its command. What the run
/// protects stays protected.
fn guards(site: &Site, board: &Board, check: &Check) -> Settings {
    let tasks = board.planned().map(|card| &card.spec.settings);
    let sharing = tasks.filter(|it| it.check.as_deref() == Some(check.command));
    let all: Vec<_> = sharing.chain([check.errand.settings]).collect();
    let protect = all.iter().filter_map(|it| it.protect.as_ref()).chain(&site.settings().protect);
    let tests = all.iter().filter_map(|it| it.tests.as_ref());
    let (protect, tests) = match all.iter().all(|it| it.tests.is_some()) {
        true => (union(protect), Some(union(tests))),
        // A list would take the place of the usual tests, so what it names is protected instead.
        false => (union(protect.chain(tests)), None),
    };
    Settings { protect: Some(protect), tests, ..Settings::default() }
}

/// An exception would undo the globs of the lists before it, so only the first list keeps any.
fn union<'a>(lists: impl Iterator<Item = &'a Vec<String>>) -> Vec<String> {
    let is_plain = |glob: &&String| !glob.starts_with('!');
    let mut lists = Vec::from_iter(BTreeSet::from_iter(lists));
    lists.sort_by_key(|list| list.iter().all(|glob| is_plain(&glob)));
    let Some((first, rest)) = lists.split_first() else { return Vec::new() };
    first.iter().chain(rest.iter().copied().flatten().filter(is_plain)).cloned().collect()
}

fn free_id(board: &Board) -> TaskId {
    let numbered = (2..).map(|n| format!("repair-{n}").as_str().into());
    let mut ids = ["repair".into()].into_iter().chain(numbered);
    ids.find(|id| board.all().iter().all(|card| card.id() != id))
        .expect("there are fewer tasks than numbers")
}
