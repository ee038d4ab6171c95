//! The three formats of model APIs. Each has one encoder and one decoder.

mod chat;
mod draft;
mod messages;
mod responses;

use ganger_protocol::value::Wire;
use serde_json::{Value, json};

pub(crate) use chat::{stand_in_for_reasoning, wants_reasoning_back};
pub(crate) use draft::{Draft, Keep};

use crate::Model;
use crate::fault::{Fault, FaultKind};
use crate::transcript::{Opaque, Round, ToolSpec};

pub(crate) const ALL: [Wire; 3] = [Wire::Chat, Wire::Messages, Wire::Responses];

/// How many of the newest rounds carry a cache mark: one to write the cache, and one to find what
/// the turn before wrote, however many blocks lie between.
pub(crate) const MARKED_ROUNDS: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Settled,
    Newest,
}

/// What follows the base URL.
pub(crate) fn path(wire: Wire) -> &'static str {
    match wire {
        Wire::Chat => "/chat/completions",
        Wire::Messages => "/messages",
        Wire::Responses => "/responses",
    }
}

/// The field of a request that holds the conversation.
pub(crate) fn history_field(wire: Wire) -> &'static str {
    match wire {
        Wire::Chat | Wire::Messages => "messages",
        Wire::Responses => "input",
    }
}

/// The fields of a request that limit its output, as JSON without the braces.
pub(crate) fn limit_fields(model: &Model, wire: Wire, output: u64) -> String {
    const LARGEST_THINKING_BUDGET: u64 = 81_920;
    match wire {
        // The model's own budget may be above the limit, and such a request is refused.
        Wire::Chat if model.has_thinking_budget() => {
            let thinking = (output * 3 / 4).min(LARGEST_THINKING_BUDGET);
            format!(r#""max_completion_tokens":{output},"thinking_budget":{thinking}"#)
        }
        Wire::Chat if model.refuses_max_tokens() => format!(r#""max_completion_tokens":{output}"#),
        Wire::Chat | Wire::Messages => format!(r#""max_tokens":{output}"#),
        Wire::Responses => format!(r#""max_output_tokens":{output}"#),
    }
}

/// The start of a request on the model's own wire, up to the open list of its history.
pub(crate) fn begin(model: &Model, system: &str, tools: &[ToolSpec]) -> Vec<u8> {
    let wire = model.wire();
    let mut request = json!({"model": model.id(), "stream": true});
    let mut history = Vec::new();
    let system = Some(system).filter(|text| !text.trim().is_empty());
    let tool = match wire {
        Wire::Chat => {
            history.extend(chat::begin(&mut request, model, system));
            chat::tool
        }
        Wire::Messages => {
            messages::begin(&mut request, system);
            messages::tool
        }
        Wire::Responses => {
            responses::begin(&mut request, model, system);
            responses::tool
        }
    };
    if !tools.is_empty() {
        request["tools"] = tools.iter().map(tool).collect();
    }
    request[history_field(wire)] = history.into();
    let mut json = request.to_string().into_bytes();
    json.truncate(json.len() - "]}".len());
    json
}

/// Adds a round to what [`begin`] began.
pub(crate) fn add_round(json: &mut Vec<u8>, model: &Model, round: &Round, place: Place) {
    let own = round.is_by(model, model.wire());
    let items = match model.wire() {
        Wire::Chat => chat::round(round, model, own),
        Wire::Messages => messages::round(round, model, own, place),
        Wire::Responses => responses::round(round, model, own),
    };
    for item in items {
        if json.last() != Some(&b'[') {
            json.push(b',');
        }
        serde_json::to_writer(&mut *json, &item).expect("a JSON value can be written to memory");
    }
}

/// Adds one event of a stream to the draft. An answer that was not streamed is one event.
pub(crate) fn decode(wire: Wire, draft: &mut Draft, event: &str) -> Result<(), Fault> {
    let decoded = match (event.trim(), wire) {
        ("", _) => Ok(()),
        ("[DONE]", _) => {
            draft.closed = true;
            Ok(())
        }
        (event, Wire::Chat) => serde_json::from_str(event).map(|e| chat::decode(draft, e)),
        (event, Wire::Messages) => serde_json::from_str(event).map(|e| messages::decode(draft, e)),
        (event, Wire::Responses) => {
            serde_json::from_str(event).map(|e| responses::decode(draft, e))
        }
    };
    decoded.map_err(|error| {
        Fault::new(FaultKind::Passing, format!("sent something that is not {wire} JSON: {error}"))
    })
}

/// An error as a client of this wire expects it, as a body or as an event.
pub(crate) fn error(wire: Wire, kind: &str, message: &str) -> Value {
    let error = json!({"type": kind, "code": kind, "message": message});
    match wire {
        Wire::Chat => json!({"error": error}),
        Wire::Messages => json!({"type": "error", "error": error}),
        Wire::Responses => {
            json!({"type": "error", "code": kind, "message": message, "error": error})
        }
    }
}

fn count(usage: &Value, pointer: &str) -> Option<u64> {
    usage.pointer(pointer)?.as_u64()
}

/// Puts opaque fields back on the item that they came with, if it goes to their author.
fn restore(item: &mut Value, opaque: &Opaque, own: bool) {
    if let Some(item) = item.as_object_mut().filter(|_| own) {
        item.extend(opaque.clone());
    }
}
