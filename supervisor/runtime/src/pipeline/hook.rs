//! What sees each call of the native worker on its way in, and each result on its way out.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{ToolOutput, ToolUse};

/// Hooks run in order, each on what the one before has left. Their futures are dropped when their
/// attempt ends.
pub trait Hook: Send + Sync {
    fn before_tool<'a>(&'a self, _call: &'a ToolUse) -> BoxFuture<'a, Decision> {
        Box::pin(async { Decision::Pass })
    }

    /// After a call that succeeded.
    fn after_tool<'a>(
        &'a self,
        _call: &'a ToolUse,
        _output: &'a mut ToolOutput,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// After a call that failed or was denied.
    fn on_tool_error<'a>(
        &'a self,
        _call: &'a ToolUse,
        _output: &'a mut ToolOutput,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    /// Leaves the call to the later hooks. It approves nothing.
    Pass,
    /// Likewise, with these arguments in place of the model's.
    Change(Value),
    /// The call is not run, and the model is told this.
    Deny(String),
}
