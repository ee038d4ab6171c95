//! The native worker's tools. Each call is a run of its own, so it is confined, journalled, merged
//! with the user's edits and undoable like any other.

use std::sync::{Arc, OnceLock};

use ganger_protocol::event::{Event, Kind};
use ganger_protocol::tools::Tool;
use ganger_runtime::Order;
use serde_json::Value;

use super::{Answer, Desk};
use crate::Error;

/// The others need a conversation, or a worker that outlives the call.
fn is_offered(tool: &Tool) -> bool {
    !matches!(tool, Tool::GiveUp | Tool::BackgroundJob | Tool::CopySkillResource)
}

pub(super) fn named(name: &str) -> Option<Tool> {
    Tool::named(name).filter(is_offered)
}

pub(super) fn tools() -> impl Iterator<Item = rmcp::model::Tool> {
    Tool::ALL.into_iter().filter(is_offered).map(|tool| {
        let (mut about, mut schema) = (tool.description(), tool.parameters());
        if let (Tool::ExecuteCommand, Value::Object(fields)) = (tool, &mut schema["properties"]) {
            fields.shift_remove("background");
            about = "Run a command in a new bash at the project root, with no input or terminal. \
                All that it starts ends with it.";
        }
        super::tool(tool.name(), about, schema, tool.read_only())
    })
}

pub(super) async fn call(
    Desk { service, calls }: &Desk,
    tool: Tool,
    args: Value,
    cancelled: impl Future,
) -> Result<Answer, Error> {
    let heard = Arc::new(OnceLock::new());
    let listener = heard.clone();
    let observer = move |event: &Event, _: &str| {
        if let Kind::ToolEnd(end) = &event.kind {
            listener.get_or_init(|| (end.ok, end.output.clone()));
        }
    };
    let order = Order::Call { tool: tool.name().into(), args };
    let mut context = service.context.clone();
    if tool != Tool::ExecuteCommand {
        // Only a command needs what `setup` installs.
        (context.settings.setup, context.flags.setup) = (None, None);
    }
    let run = service.runtime.for_jobs().start(order, context, observer).await?;
    let id = run.dir().id().to_owned();
    let end = calls.finish(run, cancelled).await.end;

    let (ok, mut text) = heard.get().cloned().unwrap_or_default();
    let succeeded = end.judgement.verdict.succeeded();
    if !succeeded {
        text += &format!("\nNo file was changed: {}", end.judgement.message);
    } else if !end.applied && !end.changed.is_empty() {
        text += &format!("\nThe project is unchanged until the user runs `ganger apply {id}`.");
    }
    if !end.left_behind.is_empty() {
        text += &format!("\nNot kept: {}", end.left_behind.join(", "));
    }
    Ok((ok && succeeded, text))
}
