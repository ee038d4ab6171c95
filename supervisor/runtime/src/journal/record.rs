//! The private lines of a journal: all that a resume needs beyond the public events.
//!
//! This is a stored format. A change that an older journal would not fit needs a new
//! [`ganger_protocol::event::FORMAT`] and a migration.

use ganger_engine::verdict::Author;
use ganger_models::Entry;
use ganger_protocol::event::{Origin, TaskEnd};
use ganger_protocol::link::End;
use ganger_protocol::plan::{Task, TaskId};
use ganger_protocol::settings::Settings;
use ganger_protocol::usage::Usage;
use ganger_protocol::verdict::Judgement;
use ganger_workspace::{ChangeSet, ViewId};
use serde::{Deserialize, Serialize};

use crate::Order;
use crate::setup::Base;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
pub(crate) enum Record {
    /// Once for each sitting; the last counts.
    Begun(Box<Begun>),
    Admitted(Admitted),
    Opened {
        lane: LaneId,
        opened: Opened,
    },
    /// More of the native worker's transcript.
    Said {
        lane: LaneId,
        entries: Vec<Entry>,
    },
    Sealed {
        lane: LaneId,
        sealed: Sealed,
    },
    Rejected {
        lane: LaneId,
        judgement: Judgement,
    },
    Accepted {
        task: TaskId,
        accepted: Box<Accepted>,
    },
    /// A model call is about to be sent. If it is never settled, it is charged at its worst.
    Reserved {
        call: u64,
        origin: Origin,
        model: String,
        usage: Usage,
    },
    Settled {
        call: u64,
    },
    /// What a worker printed that was not for the link.
    Log {
        origin: Origin,
        text: String,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Begun {
    pub(crate) order: Order,
    pub(crate) settings: Settings,
    pub(crate) flags: Settings,
    /// The thread of which the run is a turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) thread: Option<String>,
}

impl Begun {
    /// Those of every layer.
    pub(crate) fn urls_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let plan = match &mut self.order {
            Order::Run { plan, .. } => Some(&mut plan.settings),
            _ => None,
        };
        let layers = [&mut self.settings, &mut self.flags].into_iter().chain(plan);
        layers.flat_map(Settings::urls_mut)
    }
}

/// Tasks that were not in the order: a planner's, or a repair.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Admitted {
    pub(crate) tasks: Vec<Task>,
    /// Who wrote their checks.
    pub(crate) author: Author,
    /// The planner's final check from here on.
    pub(crate) check: Option<String>,
    pub(crate) replaces: Vec<TaskId>,
    #[serde(default)]
    pub(crate) is_repair: bool,
}

/// One line of attempts at a task. Only a race has more than one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LaneId {
    pub(crate) task: TaskId,
    pub(crate) index: usize,
}

/// An attempt has its view.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Opened {
    pub(crate) attempt: u32,
    pub(crate) worker: String,
    pub(crate) base: Base,
    pub(crate) view: ViewId,
    /// It goes on with the files and the transcript of the attempt before.
    pub(crate) continues: bool,
    /// Paths at which a conflict has cost it its change, since no marker fits there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) to_redo: Vec<String>,
    /// Its work as the last conflict left it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) handed_back: Option<ChangeSet>,
}

/// An attempt's processes are dead, and its changes are safe.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Sealed {
    pub(crate) end: End,
    pub(crate) changes: ChangeSet,
}

/// A task has succeeded, and its changes are merged.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Accepted {
    pub(crate) end: TaskEnd,
    pub(crate) changes: ChangeSet,
    /// The run's tree with these changes.
    pub(crate) trunk: Base,
    /// A reviewer saw the changes and approved.
    pub(crate) approved: bool,
    /// Its changes were left behind, whatever `writes` a resume has given since.
    #[serde(default)]
    pub(crate) read_only: bool,
}
