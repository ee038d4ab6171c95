use std::path::PathBuf;

use ganger_engine::graph::GraphError;
use ganger_models::ModelError;
use ganger_protocol::plan::TaskId;
use ganger_protocol::verdict::{Judgement, Reason};
use ganger_protocol::wording::some_of;
use ganger_sandbox::SetupError;
use ganger_store::StoreError;

/// Each message names the cause and, where there is one, the fix.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("task `{task}`: {cause}")]
    Task { task: TaskId, cause: Box<Error> },
    #[error(transparent)]
    Graph(#[from] GraphError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("{0}")]
    NoWorker(String),
    #[error("{0}")]
    Search(String),
    #[error("the project's path, {0:?}, is not UTF-8; rename it")]
    PathNotText(PathBuf),
    #[error("`allow-write` names {0:?}, which does not exist; create it first")]
    NothingToWrite(PathBuf),
    #[error("`env` takes names only: set {0} in the environment or in .env, and name it here")]
    ValueInEnv(String),
    #[error("`race` can be at most {0}")]
    RaceTooWide(u64),
    #[error(transparent)]
    Net(#[from] ganger_connect::RuleError),
    #[error("`env` names {0}, which holds the model's key; workers never get that, so take it out")]
    KeyInEnv(String),
    #[error("cannot use the `output-schema`{}: {cause}", .file.as_ref().map(|f| format!(" in {}", f.display())).unwrap_or_default())]
    Schema { file: Option<PathBuf>, cause: String },
    #[error("{}{}", .0, .0.hint().map(|hint| format!("; {hint}")).unwrap_or_default())]
    Sandbox(#[from] SetupError),
    #[error(transparent)]
    Workspace(#[from] ganger_workspace::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the code index failed: {0}")]
    Index(std::io::Error),

    #[error(
        "run {0} has succeeded, so there is nothing to resume; `ganger apply` lands work that it still holds"
    )]
    Succeeded(String),
    #[error("run {0} ended before it had begun; start it again")]
    NeverBegan(String),
    #[error("a password or query in a URL was not stored; give --base-url or --web-search again")]
    CredentialsNotKept,
    #[error("run {0} is not going")]
    NotLive(String),
    #[error("no agent is working on task `{0}` just now")]
    NobodyToSteer(TaskId),
    #[error("{0}")]
    Remote(String),
    #[error("the run holds no work of a task `{0}`")]
    NoSuchWork(TaskId),
    #[error("task `{0}` is read-only, so nothing that it wrote can land")]
    ReadOnly(TaskId),
    #[error("nothing was changed, because the task has left conflict markers in {}", some_of(.0))]
    Unresolved(Vec<String>),
    #[error("nothing was changed, because {} would conflict with the project as it is now", some_of(.0))]
    Conflict(Vec<String>),
    #[error("the work replaces a folder that holds {}, which is hidden from workers and never deleted; move it out, and `ganger apply` lands the work", some_of(.0))]
    HiddenInTheWay(Vec<String>),

    #[error("a turn is still going in this session; wait for it, or cancel it")]
    ThreadBusy,
    #[error("run {0} belongs to another project; resume it there")]
    OtherProject(String),
    #[error("no turn of this session has changes left to undo")]
    NoTurnToUndo,
    #[error("the conversation was not compacted: {0}")]
    Compact(String),
    #[error("cannot open port {port}: {cause}")]
    Port { port: u16, cause: std::io::Error },
}

/// Why the supervisor could not finish a step: it was interrupted, or its own work failed.
#[derive(Debug, Clone)]
pub(crate) struct Setback(pub(crate) Judgement);

impl<E: Into<Error>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self(Judgement::failed(Reason::SystemError, error.into().to_string()))
    }
}
