//! OpenAI Responses, with no state kept by the provider.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::count;
use super::draft::Draft;
use crate::Model;
use crate::transcript::{Block, CallPart, Opaque, Part, Round, ToolSpec};

pub(super) fn begin(request: &mut Value, model: &Model, system: Option<&str>) {
    request["store"] = false.into();
    // Models that do not reason refuse this.
    if !model.id().starts_with("gpt-4") {
        request["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(text) = system {
        request["instructions"] = text.into();
    }
}

pub(super) fn tool(tool: &ToolSpec) -> Value {
    let ToolSpec { name, description, parameters } = tool;
    // Strict, the default here, would make every optional parameter required.
    json!({
        "type": "function", "name": name, "description": description, "parameters": parameters,
        "strict": false,
    })
}

pub(super) fn round(round: &Round, model: &Model, own: bool) -> Vec<Value> {
    let reply = round.parts().iter().filter_map(|part| match part {
        Part::Text { text, opaque } => {
            let content = json!([{"type": "output_text", "text": text}]);
            let mut item = json!({"type": "message", "role": "assistant", "content": content});
            super::restore(&mut item, opaque, own);
            Some(item)
        }
        Part::Call(call) => Some(json!({
            "type": "function_call", "call_id": round.wire_id(call, own), "name": call.tool,
            "arguments": call.args,
        })),
        Part::Reasoning { opaque } => own.then(|| opaque.clone().into()),
    });
    let results = round.answers().map(|(call, result)| {
        let id = round.wire_id(call, own);
        json!({"type": "function_call_output", "call_id": id, "output": result.text()})
    });
    let said = round.blocks(model).into_iter().map(|block| match block {
        Block::Text(text) => json!({"role": "user", "content": text}),
        Block::Image(shown) => json!({"role": "user", "content": [
            {"type": "input_image", "image_url": shown.url(), "detail": "auto"},
        ]}),
    });
    reply.chain(results).chain(said).collect()
}

/// An event, or a response: a whole answer has the fields of the latter at its top.
#[derive(Deserialize)]
pub(super) struct Event<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    delta: Option<Value>,
    #[serde(borrow)]
    item: Option<&'a RawValue>,
    response: Option<Box<Event<'a>>>,
    code: Option<Value>,
    message: Option<Value>,

    status: Option<Value>,
    output: Option<&'a RawValue>,
    usage: Option<Value>,
    incomplete_details: Option<Value>,
    error: Option<Value>,
}

pub(super) fn decode(draft: &mut Draft, mut event: Event) {
    let Some(kind) = event.kind.take() else { return conclude(draft, event, "") };
    let delta = match event.delta {
        Some(Value::String(text)) => text,
        _ => String::new(),
    };
    match kind.strip_prefix("response.").unwrap_or(&kind) {
        "output_text.delta" | "refusal.delta" => draft.add_text(delta),
        "reasoning_summary_text.delta" | "reasoning_text.delta" => draft.add_reasoning(&delta),
        "output_item.done" if draft.keeps() => {
            let item = event.item.and_then(|item| serde_json::from_str(item.get()).ok());
            item.into_iter().for_each(|item| add_item(draft, item));
        }
        status @ ("completed" | "incomplete" | "failed") => {
            event.response.into_iter().for_each(|response| conclude(draft, *response, status));
        }
        "error" => {
            draft.fail(
                &event.error.unwrap_or(json!({"code": event.code, "message": event.message})),
            );
        }
        other => {
            draft.refused |= other == "refusal.done";
            draft.hear(&delta);
        }
    }
}

fn conclude(draft: &mut Draft, response: Event, event_status: &str) {
    let output = response.output.filter(|_| draft.keeps());
    let items: Option<Vec<Opaque>> = output.and_then(|raw| serde_json::from_str(raw.get()).ok());
    // Some servers leave out here what they have streamed.
    if let Some(items) = items.filter(|items| !items.is_empty()) {
        draft.parts.clear();
        items.into_iter().for_each(|item| add_item(draft, item));
    }
    if let Some(usage) = response.usage {
        let field = |pointer| count(&usage, pointer).unwrap_or(0);
        let cache_read = field("/input_tokens_details/cached_tokens");
        let cache_write = field("/input_tokens_details/cache_write_tokens");
        draft.count(field("/input_tokens"), cache_read, cache_write, field("/output_tokens"));
        draft.note_bill(&usage);
    }
    let status = response.status.as_ref().and_then(Value::as_str).unwrap_or(event_status);
    let reason = response.incomplete_details.as_ref().and_then(|why| why["reason"].as_str());
    match response.error {
        Some(error) => draft.fail(&error),
        None => draft.finish(reason.unwrap_or(status)),
    }
    draft.closed = true;
}

fn add_item(draft: &mut Draft, mut item: Opaque) {
    let field = |name| item.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
    match field("type").as_str() {
        "message" => {
            let content = item.get("content").and_then(Value::as_array).into_iter().flatten();
            draft.refused |= content.clone().any(|part| part["type"] == "refusal");
            let text =
                content.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
            let text: String = text.collect();
            // The item takes the place of its deltas.
            draft.parts.pop_if(|last| *last == Part::text(&text));
            item.retain(|name, value| name == "phase" && !value.is_null());
            draft.parts.push(Part::Text { text, opaque: item });
        }
        "function_call" => {
            let (id, tool, args) = (field("call_id"), field("name"), field("arguments"));
            draft.parts.push(Part::Call(CallPart { id, tool, args, opaque: Opaque::new() }));
        }
        // With nothing stored, an id alone would name something that the provider does not have.
        "reasoning" if !field("encrypted_content").is_empty() => {
            item.retain(|name, value| name != "status" && !value.is_null());
            draft.parts.push(Part::Reasoning { opaque: item });
        }
        _ => {}
    }
}
