//! What a caller tells the runtime.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use ganger_protocol::config::Tables;
use ganger_protocol::event::Mode;
use ganger_protocol::plan::{Plan, Task, TaskId, Work};
use ganger_protocol::settings::Settings;
use ganger_protocol::value::Review;
use serde::{Deserialize, Serialize};

use crate::pipeline::{Hook, Toolbox};
use crate::{Operator, Pool};

/// The machine and the user. Every path is absolute.
#[derive(Clone)]
pub struct Host {
    /// A `ganger` binary, which is started as each sandbox's launcher.
    pub binary: PathBuf,
    pub state: PathBuf,
    pub config: PathBuf,
    pub home: PathBuf,
    /// The user's whole environment. Workers get only an allow-listed part.
    pub env: BTreeMap<String, String>,
}

/// A project and its settings. Whoever fills this in has applied the trust rule.
#[derive(Clone, Default)]
pub struct Context {
    /// Canonical.
    pub project: PathBuf,
    /// The layers below a plan file.
    pub settings: Settings,
    /// The layer above a plan file.
    pub flags: Settings,
    /// A resumed run takes those two layers in place of its own.
    pub replaces_kept_settings: bool,
    pub tables: Tables,
    /// The variables of the project's `.env` files.
    pub dotenv: BTreeMap<String, String>,
    /// Limits that the run shares with others.
    pub pool: Option<Pool>,
    pub operator: Option<Operator>,
    /// More tools for the native worker.
    pub toolboxes: Vec<Arc<dyn Toolbox>>,
    /// They see each of its calls, before the hooks of `tables` do.
    pub hooks: Vec<Arc<dyn Hook>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// One agent, one task.
    Ask(String),
    /// A model plans and workers work. A team has a reviewer on every task.
    Plan {
        goal: String,
        team: bool,
    },
    /// A model plans, and that is all: the plan is in the [`crate::Outcome`].
    Draft {
        goal: String,
    },
    Run {
        plan: Box<Plan>,
        title: String,
    },
    /// One command on this process's own stdio.
    Exec(Vec<OsString>),
    /// One call of a tool of the native worker's. Its result is the run's `tool_end`.
    Call {
        tool: String,
        args: serde_json::Value,
    },
}

impl Order {
    pub(crate) fn mode(&self) -> Mode {
        match self {
            Self::Ask(_) => Mode::Ask,
            Self::Plan { team: true, .. } => Mode::Team,
            Self::Plan { team: false, .. } | Self::Draft { .. } => Mode::Plan,
            Self::Run { .. } => Mode::Run,
            Self::Exec(_) | Self::Call { .. } => Mode::Exec,
        }
    }

    pub(crate) fn goal(&self) -> Option<&str> {
        match self {
            Self::Plan { goal, .. } | Self::Draft { goal } => Some(goal),
            Self::Ask(_) | Self::Run { .. } | Self::Exec(_) | Self::Call { .. } => None,
        }
    }

    pub(crate) fn title(&self) -> String {
        let first_line =
            |text: &str| text.trim().chars().take_while(|&c| c != '\n').take(200).collect();
        match self {
            Self::Ask(text)
            | Self::Plan { goal: text, .. }
            | Self::Draft { goal: text }
            | Self::Run { title: text, .. }
            | Self::Call { tool: text, .. } => first_line(text),
            Self::Exec(argv) => first_line(&command_line(argv)),
        }
    }

    /// The run's settings: every layer, in order.
    pub(crate) fn settings(&self, context: &Context) -> Settings {
        let mut settings = context.settings.clone();
        match self {
            Self::Run { plan, .. } => settings = settings.overlaid(&plan.settings),
            Self::Plan { team: true, .. } => settings.review = Some(Review::Always),
            Self::Exec(_) => {
                // A project's check is for its tasks, not for every command that is wrapped.
                (settings.apply, settings.check, settings.writes) = (Some(false), None, None);
                settings.require_verified = None;
            }
            // Nor is it for a question, whose agent could do nothing about a failure.
            Self::Ask(_) if context.flags.is_read_only() => {
                (settings.check, settings.require_verified) = (None, None);
            }
            Self::Ask(_) | Self::Plan { .. } | Self::Draft { .. } => {}
            Self::Call { .. } => {
                // Not even flags make one call answer for a whole task.
                let all = settings.overlaid(&context.flags);
                let (check, writes, output_schema, require_verified, branch, race) =
                    Default::default();
                return Settings {
                    check,
                    writes,
                    output_schema,
                    require_verified,
                    branch,
                    race,
                    ..all
                };
            }
        }
        settings.overlaid(&context.flags)
    }

    /// The tasks that the user gave. A goal has none until it is planned.
    pub(crate) fn tasks(&self, settings: &Settings) -> Vec<Task> {
        let main = |work| {
            let settings = Settings { check: settings.check.clone(), ..Settings::default() };
            vec![Task { id: TaskId::main(), work, needs: Vec::new(), settings }]
        };
        match self {
            Self::Ask(prompt) => main(Work::Prompt(prompt.clone())),
            Self::Exec(argv) => main(Work::Run(command_line(argv))),
            Self::Call { tool, .. } => main(Work::Run(tool.clone())),
            Self::Run { plan, .. } => plan.tasks.clone(),
            Self::Plan { .. } | Self::Draft { .. } => Vec::new(),
        }
    }
}

/// For people to read; the command itself never goes through a shell.
fn command_line(argv: &[OsString]) -> String {
    argv.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
