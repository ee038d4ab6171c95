//! The public events of a run: what `--json` prints, one object a line.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::plan::{Task, TaskId};
use crate::usage::Usage;
use crate::value::Tier;
use crate::verdict::{Judgement, StopReason};

/// The version of the events and of the journal that holds them.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Event {
    #[serde(flatten)]
    pub kind: Kind,
    pub seq: u64,
    #[cfg_attr(test, schemars(with = "String", extend("format" = "date-time")))]
    pub time: Timestamp,
    pub run: Arc<str>,
    #[serde(flatten)]
    pub origin: Origin,
}

/// The part of a run that an event is about.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Origin {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    /// Counts from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    /// Absent for a task's own worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Planner,
    Reviewer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Kind {
    /// Always first, and again each time that the run is resumed.
    RunStart(RunStart),
    /// Tasks that join the run, and earlier ones that no longer count because of them.
    Plan {
        tasks: Vec<Task>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        check: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        replaces: Vec<TaskId>,
    },
    /// `worker` is `run` for a shell command.
    AttemptStart {
        worker: String,
    },
    /// What the supervisor told an agent: its task, feedback, or a steering message.
    Prompt {
        text: String,
    },
    Reasoning {
        text: String,
    },
    Message {
        text: String,
    },
    ToolStart(ToolStart),
    ToolEnd(ToolEnd),
    Denied(Denied),
    /// One line of the ledger.
    ModelCall {
        model: String,
        usage: Usage,
    },
    AttemptEnd {
        stop_reason: StopReason,
        error_message: Option<String>,
        usage: Usage,
    },
    Setup(CommandRun),
    /// With no `task`, it ran on the final tree.
    Check(CommandRun),
    Review {
        approved: bool,
        feedback: String,
    },
    /// Something that a person watching should know, such as a retry or a skipped worker.
    Notice {
        text: String,
    },
    TaskEnd(TaskEnd),
    /// Always last, once.
    RunEnd(RunEnd),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// `ganger -p`.
    Ask,
    Plan,
    Team,
    Run,
    Exec,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunStart {
    pub format: u32,
    pub mode: Mode,
    pub cwd: PathBuf,
    pub sandbox: Tier,
    /// The first line of the prompt, goal or command, or the plan's file name.
    pub title: String,
    pub model: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ToolStart {
    pub call_id: String,
    pub tool: String,
    #[serde(default)]
    pub args: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ToolEnd {
    pub call_id: String,
    #[serde(default)]
    pub tool: String,
    pub ok: bool,
    #[serde(default)]
    pub output: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Denied {
    pub what: Wall,
    pub target: String,
    /// The flag that would allow it, where there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Wall {
    Net,
    Path,
    Command,
    Tool,
}

/// A shell command that the supervisor ran for itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CommandRun {
    pub command: String,
    pub ok: bool,
    pub output: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct TaskEnd {
    #[serde(flatten)]
    pub judgement: Judgement,
    /// `None`, like `worker`, for a task that never started.
    pub stop_reason: Option<StopReason>,
    pub worker: Option<String>,
    pub text: String,
    /// The answer as JSON, where it fits an `output-schema`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    pub changed: Vec<String>,
    pub usage: Usage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RunEnd {
    #[serde(flatten)]
    pub judgement: Judgement,
    pub text: String,
    pub applied: bool,
    /// The new branch, if the work landed there instead of in the project's files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    pub changed: Vec<String>,
    pub ignored: Vec<String>,
    pub left_behind: Vec<String>,
    pub usage: Usage,
    /// What the user may want to do next.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
}
