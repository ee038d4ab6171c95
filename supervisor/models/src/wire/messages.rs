//! Anthropic Messages.

use serde::Deserialize;
use serde_json::{Value, json};

use super::draft::{Draft, extend};
use super::{Place, count};
use crate::Model;
use crate::transcript::{Block, CallPart, Opaque, Part, Round, ToolSpec};

pub(super) fn begin(request: &mut Value, system: Option<&str>) {
    if let Some(text) = system {
        // This mark covers the tools too, and lets the workers of a run share both.
        request["system"] = json!([{"type": "text", "text": text, "cache_control": cache_mark()}]);
    }
}

fn cache_mark() -> Value {
    json!({"type": "ephemeral"})
}

pub(super) fn tool(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
}

pub(super) fn round(round: &Round, model: &Model, own: bool, place: Place) -> Vec<Value> {
    let blocks = round.parts().iter().filter_map(|part| match part {
        Part::Text { text, .. } => Some(json!({"type": "text", "text": text})),
        Part::Call(call) => {
            let input = serde_json::from_str(&call.args).unwrap_or_else(|_| json!({}));
            let id = round.wire_id(call, own);
            Some(json!({"type": "tool_use", "id": id, "name": call.tool, "input": input}))
        }
        Part::Reasoning { opaque } => own.then(|| opaque.clone().into()),
    });
    let results = round.answers().map(|(call, result)| {
        let (id, text) = (round.wire_id(call, own), result.text());
        json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": !result.ok})
    });
    let said = round.blocks(model).into_iter().map(|block| match block {
        Block::Text(text) => json!({"type": "text", "text": text}),
        Block::Image(shown) => json!({"type": "image", "source": {
            "type": "base64", "media_type": shown.image.media_type, "data": *shown.stand_in.text,
        }}),
    });
    let mut answer: Vec<_> = results.chain(said).collect();
    if let Some(last) = answer.last_mut().filter(|_| place == Place::Newest) {
        last["cache_control"] = cache_mark();
    }
    let messages = [("assistant", blocks.collect()), ("user", answer)].into_iter();
    let spoken = messages.filter(|(_, content)| !content.is_empty());
    spoken.map(|(role, content)| json!({"role": role, "content": content})).collect()
}

/// An event, or a whole message.
#[derive(Deserialize)]
pub(super) struct Event {
    #[serde(rename = "type", default)]
    kind: String,
    index: Option<u64>,
    message: Option<Value>,
    content_block: Option<Opaque>,
    delta: Option<Delta>,
    content: Option<Vec<Opaque>>,
    stop_reason: Option<String>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Delta {
    text: Option<String>,
    partial_json: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    stop_reason: Option<String>,
}

pub(super) fn decode(draft: &mut Draft, event: Event) {
    if let Some(message) = event.message {
        add_prompt_usage(draft, &message["usage"]);
    }
    for block in event.content_block.into_iter().chain(event.content.into_iter().flatten()) {
        open_block(draft, event.index, block);
    }
    if let Some(delta) = event.delta {
        add_delta(draft, event.index, delta);
    }
    if let Some(reason) = event.stop_reason {
        draft.finish(&reason);
    }
    if let Some(usage) = event.usage {
        add_prompt_usage(draft, &usage);
        draft.output = count(&usage, "/output_tokens").filter(|&n| n > 0).or(draft.output);
        draft.note_bill(&usage);
    }
    if let Some(error) = event.error {
        draft.fail(&error);
    }
    draft.closed |= event.kind == "message_stop";
}

/// Counts are cumulative, and a later event repeats only some of them, or has zeros for the rest.
fn add_prompt_usage(draft: &mut Draft, usage: &Value) {
    let input = count(usage, "/input_tokens");
    let [read, written] = ["/cache_read_input_tokens", "/cache_creation_input_tokens"]
        .map(|pointer| count(usage, pointer).filter(|&n| n > 0));
    // Kimi and Qwen first call the whole prompt input, and only later tell what was cached.
    let input = input.filter(|&n| n > 0 || read.or(written).is_some());
    let mut prompt = draft.prompt.unwrap_or_default();
    prompt.input = input.unwrap_or(prompt.input);
    prompt.cache_read = read.unwrap_or(prompt.cache_read);
    prompt.cache_write = written.unwrap_or(prompt.cache_write);
    draft.prompt = Some(prompt).filter(|prompt| *prompt != Default::default());
}

fn open_block(draft: &mut Draft, index: Option<u64>, block: Opaque) {
    let field = |name| block.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
    match field("type").as_str() {
        "text" => draft.add_text(field("text")),
        "tool_use" => {
            // In a stream the input is empty here, and follows in deltas.
            let input = block.get("input").filter(|input| **input != json!({}));
            let args = input.map(Value::to_string).unwrap_or_default();
            draft.hear(&args);
            let call =
                CallPart { id: field("id"), tool: field("name"), args, opaque: Opaque::new() };
            draft.open(index, Part::Call(call));
        }
        "thinking" | "redacted_thinking" => {
            draft.add_reasoning(&field("thinking"));
            draft.open(index, Part::Reasoning { opaque: block });
        }
        _ => {}
    }
}

fn add_delta(draft: &mut Draft, index: Option<u64>, delta: Delta) {
    if let Some(text) = delta.text {
        draft.add_text(text);
    }
    if let Some(thinking) = &delta.thinking {
        draft.add_reasoning(thinking);
    }
    let args = delta.partial_json.unwrap_or_default();
    let keeps = draft.hear(&args);
    match draft.place(index).and_then(|place| draft.parts.get_mut(place)) {
        Some(Part::Call(call)) if keeps => call.args.push_str(&args),
        Some(Part::Reasoning { opaque }) => {
            for (field, text) in [("thinking", delta.thinking), ("signature", delta.signature)] {
                text.inspect(|text| extend(opaque, field, text));
            }
        }
        Some(Part::Call(_) | Part::Text { .. }) | None => {}
    }
    if let Some(reason) = delta.stop_reason {
        draft.finish(&reason);
    }
}
