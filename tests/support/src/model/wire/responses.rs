//! OpenAI's Responses.

use serde_json::{Value, json};

use super::{Rendered, Tokens, Turn, deltas};

pub(super) fn render(turn: &Turn) -> Rendered {
    let mut out = Rendered { document: opening(turn), ..Rendered::default() };
    out.push_delta(json!({"type": "response.created", "response": out.document}));
    let (number, reasoning, text) = (turn.number, &turn.reply.reasoning, &turn.reply.text);
    if !reasoning.is_empty() {
        let id = format!("rs_{number}");
        let item = json!({"type": "reasoning", "id": id, "encrypted_content": turn.seal()});
        add_item(&mut out, item, &SUMMARY, reasoning);
    }
    if !text.is_empty() {
        let item = json!({"type": "message", "id": format!("msg_{number}"), "role": "assistant"});
        add_item(&mut out, item, &TEXT, text);
    }
    for (index, (call_id, name, arguments)) in turn.calls().enumerate() {
        let id = format!("fc_{number}_{index}");
        let item = json!({"type": "function_call", "id": id, "call_id": call_id, "name": name});
        add_item(&mut out, item, &ARGUMENTS, arguments);
    }
    let status = if turn.reply.finish.is_some() { "incomplete" } else { "completed" };
    out.document["status"] = status.into();
    out.document["usage"] = turn.tokens.map(usage).into();
    if let Some(finish) = turn.reply.finish.as_deref() {
        let reason = if finish == "length" { "max_output_tokens" } else { finish };
        out.document["incomplete_details"] = json!({"reason": reason});
    }
    out.events.push(json!({"type": format!("response.{status}"), "response": out.document}));
    for (number, event) in out.events.iter_mut().enumerate() {
        event["sequence_number"] = number.into();
    }
    out
}

fn opening(turn: &Turn) -> Value {
    json!({
        "id": format!("resp_{}", turn.number),
        "object": "response",
        "created_at": 1,
        "model": turn.request.body["model"],
        "status": "in_progress",
        "output": [],
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": true,
    })
}

/// How one kind of output item streams its text.
struct Streamed {
    /// The item's field that holds the text.
    field: &'static str,
    events: &'static str,
    /// Where the field is a list of parts: the name of their events, and their type.
    part: Option<(&'static str, &'static str)>,
}

const SUMMARY: Streamed = Streamed {
    field: "summary",
    events: "reasoning_summary_text",
    part: Some(("reasoning_summary_part", "summary_text")),
};
const TEXT: Streamed = Streamed {
    field: "content",
    events: "output_text",
    part: Some(("content_part", "output_text")),
};
const ARGUMENTS: Streamed =
    Streamed { field: "arguments", events: "function_call_arguments", part: None };

fn add_item(out: &mut Rendered, mut item: Value, streamed: &Streamed, text: &str) {
    let (id, index) = (item["id"].clone(), out.document["output"].as_array().unwrap().len());
    let event = |name: &str, stage: &str, field: &str, value: Value| {
        let mut event = json!({"type": format!("response.{name}.{stage}"), "output_index": index});
        (event["item_id"], event[field]) = (id.clone(), value);
        if streamed.part.is_some() {
            event[format!("{}_index", streamed.field)] = 0.into();
        }
        event
    };
    let part = |kind, text| json!({"type": kind, "text": text, "annotations": []});

    item["status"] = "in_progress".into();
    item[streamed.field] = streamed.part.map_or(json!(""), |_| json!([]));
    out.events.push(event("output_item", "added", "item", item.clone()));
    out.events
        .extend(streamed.part.map(|(name, kind)| event(name, "added", "part", part(kind, ""))));
    for delta in deltas(text) {
        out.push_delta(event(streamed.events, "delta", "delta", delta.into()));
    }
    let whole = streamed.part.map_or("arguments", |_| "text");
    out.events.push(event(streamed.events, "done", whole, text.into()));
    out.events
        .extend(streamed.part.map(|(name, kind)| event(name, "done", "part", part(kind, text))));
    item["status"] = "completed".into();
    item[streamed.field] = streamed.part.map_or(text.into(), |(_, kind)| json!([part(kind, text)]));
    out.events.push(event("output_item", "done", "item", item.clone()));
    out.document["output"].as_array_mut().unwrap().push(item);
}

fn usage(tokens: Tokens) -> Value {
    let input = tokens.input + tokens.cache_read + tokens.cache_write;
    json!({
        "input_tokens": input,
        "input_tokens_details": {"cached_tokens": tokens.cache_read},
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": input + tokens.output,
    })
}
