//! The hook that keeps a call from having an effect that the user has not agreed to.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{Decision, Effect, Hook, Route, ToolUse, route};
use crate::attempt::Attempt;

pub(super) struct Approvals<'a> {
    pub(super) attempt: &'a Attempt<'a>,
    pub(super) routes: Arc<[Route<'a>]>,
}

impl Hook for Approvals<'_> {
    fn before_tool<'a>(&'a self, call: &'a ToolUse) -> BoxFuture<'a, Decision> {
        Box::pin(async move {
            let toolbox = route(&self.routes, &call.tool).and_then(|route| route.toolbox.as_ref());
            if let Some(toolbox) = toolbox
                && let Some(why) = toolbox.caution(call).await
            {
                return Decision::Deny(format!("this needs the user's approval: {why}"));
            }
            let allowed = self.attempt.settings.allow_tool().0;
            if call.effect != Effect::Outside || allowed.iter().any(|it| names(it, &call.tool)) {
                return Decision::Pass;
            }
            Decision::Deny(format!("the user has not given --allow-tool {}.", call.tool))
        })
    }
}

/// A rule that ends in `*` names every tool that begins like it.
fn names(rule: &str, tool: &str) -> bool {
    rule.strip_suffix('*').map_or(rule == tool, |start| tool.starts_with(start))
}
