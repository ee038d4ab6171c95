//! Tools that the supervisor runs, outside the sandbox.

use std::any::Any;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use ganger_models::ToolSpec;
use ganger_protocol::event::Origin;
use serde::Serialize;
use serde_json::Value;

/// A set of tools for the native worker. Its futures are dropped when their attempt ends.
pub trait Toolbox: Any + Send + Sync {
    /// Asked once in each attempt, before the model is. A name that is taken is not offered.
    fn tools(&self) -> BoxFuture<'_, Vec<Offer>>;

    /// Called at most once for each call of the model's, in the model's order.
    fn call<'a>(&'a self, call: &'a ToolUse) -> BoxFuture<'a, ToolOutput>;

    /// Why a person must approve this very call with [`Effect::Outside`], whatever has been allowed.
    fn caution<'a>(&'a self, _call: &'a ToolUse) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }

    /// What the user's `@word` stands for, if it is this toolbox's to say.
    fn mention<'a>(&'a self, _word: &'a str) -> BoxFuture<'a, Option<ToolOutput>> {
        Box::pin(async { None })
    }

    /// What the user should know and has not been told. Asked after [`tools`](Self::tools).
    fn take_notices(&self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Offer {
    pub spec: ToolSpec,
    pub effect: Effect,
}

/// What a tool can change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Nothing. A planner and a reviewer are offered only these.
    ReadOnly,
    /// What ganger can take back: a worker's view, or the memory.
    Confined,
    /// Something else. A call needs the operator's approval.
    Outside,
}

/// One call of a tool, by whichever side it is run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolUse {
    pub run: Arc<str>,
    #[serde(flatten)]
    pub origin: Origin,
    pub call_id: String,
    pub tool: String,
    /// A JSON object.
    pub args: Value,
    pub effect: Effect,
}

/// What the model is told. A failure is a result like any other, and ends nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolOutput {
    pub ok: bool,
    pub text: String,
    /// PNG, JPEG, GIF or WebP files, of any size.
    pub images: Vec<Vec<u8>>,
}

impl ToolOutput {
    pub fn new(ok: bool, text: impl Into<String>) -> Self {
        Self { ok, text: text.into(), images: Vec::new() }
    }
}

impl From<Result<String, String>> for ToolOutput {
    fn from(result: Result<String, String>) -> Self {
        Self::new(result.is_ok(), result.unwrap_or_else(|why| why))
    }
}
