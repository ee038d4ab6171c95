//! The person at the controls, if a run has one.

mod clock;
mod desk;
mod intercom;

use std::path::PathBuf;
use std::sync::Arc;

use ganger_protocol::event::Origin;
use ganger_protocol::plan::Plan;
use ganger_protocol::tools::Tool;
use ganger_protocol::usage::Usage;
pub use ganger_protocol::value::Oversight;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

pub(crate) use self::clock::Clock;
pub(crate) use self::desk::Desk;
pub use self::intercom::Intercom;

/// Someone whom a run can ask. Without one, what needs an approval is denied and plans run unseen.
#[derive(Clone)]
pub struct Operator {
    attend: Arc<Attend>,
    oversight: Arc<Mutex<Oversight>>,
}

type Attend = dyn Fn(&Origin, Request) + Send + Sync;

/// What a run has for its operator. It comes in order with the run's events.
#[derive(Debug)]
pub enum Request {
    Approve(Access, Reply<Approval>),
    Question(String, Reply<String>),
    /// The first plan of a run, before any of it starts. Its final check is in its settings.
    Review(Box<Plan>, Reply<PlanReview>),
    /// A budget has run out. `true` adds as much again; otherwise the run pauses.
    Extend {
        spent: Usage,
        reply: Reply<bool>,
    },
    /// A piece of a reply. The whole of it follows as a `message` event; a retry starts over.
    Text(String),
    /// A piece of reasoning, likewise.
    Reasoning(String),
    /// Between a thread's turns: a background command listens on this port.
    Listening(u16),
    /// Something that happened to a thread's background commands.
    Notice(String),
}

/// What an agent wants to do.
#[derive(Debug, Clone, PartialEq)]
pub enum Access {
    /// Reach a host, written as for `allow-net`. Any answer holds for the rest of the run.
    Host(String),
    /// Read a file that is hidden from workers.
    File(PathBuf),
    /// Call a tool that acts outside the sandbox.
    Tool { tool: String, args: Value },
    /// Likewise, but no approval covers more than this one call.
    Sensitive { tool: String, args: Value },
    /// Write or run something inside the sandbox. Only [`Oversight::Always`] asks about these.
    Step { tool: String, args: Value },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    Deny,
    Once,
    ForRun,
    ForProject,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PlanReview {
    /// Its checks become the user's own.
    Run,
    Cancel,
    /// Plan again, with this wish.
    Amend(String),
}

/// The way back to whoever asked. Dropping it says no.
#[derive(Debug)]
pub struct Reply<T>(oneshot::Sender<T>);

impl<T> Reply<T> {
    pub fn send(self, answer: T) {
        self.0.send(answer).ok();
    }

    /// Whether the asker has ended, so that the question can be taken down.
    pub fn is_withdrawn(&self) -> bool {
        self.0.is_closed()
    }
}

impl Operator {
    /// `attend` must not block: it keeps each [`Reply`] until there is an answer.
    pub fn new(attend: impl Fn(&Origin, Request) + Send + Sync + 'static) -> Self {
        Self { attend: Arc::new(attend), oversight: Arc::default() }
    }

    pub fn oversight(&self) -> Oversight {
        *self.oversight.lock()
    }

    /// Takes effect at once, in runs that are going too.
    pub fn set_oversight(&self, oversight: Oversight) {
        *self.oversight.lock() = oversight;
    }

    async fn ask<T>(
        &self,
        origin: &Origin,
        request: impl FnOnce(Reply<T>) -> Request,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        (self.attend)(origin, request(Reply(reply)));
        answer.await.ok()
    }
}

impl Access {
    /// What a remembered approval covers: a command word for word, and other tools whole.
    fn scope(&self) -> Option<String> {
        Some(match self {
            Self::Sensitive { .. } => return None,
            Self::Host(host) => format!("host {host}"),
            Self::File(path) => format!("file {path:?}"),
            Self::Step { tool, args } if tool == Tool::ExecuteCommand.name() => {
                format!("command {}", args["command"])
            }
            Self::Tool { tool, .. } | Self::Step { tool, .. } => format!("tool {tool}"),
        })
    }
}
