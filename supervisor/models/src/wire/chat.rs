//! OpenAI chat completions, and the many dialects of it.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::count;
use super::draft::{Draft, extend};
use crate::Model;
use crate::transcript::{Block, CallPart, Opaque, Part, Round, ToolSpec};

/// Returns the message that opens the history.
pub(super) fn begin(request: &mut Value, model: &Model, system: Option<&str>) -> Option<Value> {
    request["stream_options"] = json!({"include_usage": true});
    if model.provider() == "openrouter" && model.id().starts_with("anthropic/") {
        request["cache_control"] = json!({"type": "ephemeral"});
    }
    system.map(|text| json!({"role": "system", "content": text}))
}

pub(super) fn tool(tool: &ToolSpec) -> Value {
    json!({"type": "function", "function": tool})
}

pub(super) fn round(round: &Round, model: &Model, own: bool) -> Vec<Value> {
    let reply = round.reply.is_some().then(|| assistant(round, model, own));
    let results = round.answers().map(|(call, result)| {
        json!({"role": "tool", "tool_call_id": round.wire_id(call, own), "content": result.text()})
    });
    // Some chat templates insist that roles alternate.
    let said = content(round.blocks(model)).map(|it| json!({"role": "user", "content": it}));
    reply.into_iter().chain(results).chain(said).collect()
}

/// Servers without vision take only a string.
fn content(blocks: Vec<Block>) -> Option<Value> {
    let parts = blocks.iter().map(|block| match block {
        Block::Text(text) => json!({"type": "text", "text": text}),
        Block::Image(shown) => json!({"type": "image_url", "image_url": {"url": shown.url()}}),
    });
    let texts: Option<Vec<_>> = blocks.iter().map(Block::as_text).collect();
    (!blocks.is_empty()).then(|| texts.map_or_else(|| parts.collect(), |it| it.join("\n\n").into()))
}

fn assistant(round: &Round, model: &Model, own: bool) -> Value {
    let text = Some(round.text()).filter(|text| !text.is_empty());
    let mut message = json!({"role": "assistant", "content": text});
    let mut calls = Vec::new();
    for part in round.parts() {
        match part {
            Part::Call(call) => {
                let function = json!({"name": call.tool, "arguments": call.args});
                let id = round.wire_id(call, own);
                let mut item = json!({"id": id, "type": "function", "function": function});
                super::restore(&mut item, &call.opaque, own);
                calls.push(item);
            }
            Part::Reasoning { opaque } => super::restore(&mut message, opaque, own),
            Part::Text { .. } => {}
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    stand_in_for_reasoning(&mut message, model);
    message
}

/// These refuse a history of calls without their own kind of reasoning, but accept a stand-in.
pub(crate) fn wants_reasoning_back(model: &Model) -> bool {
    matches!(model.provider(), "deepseek" | "kimi" | "gemini")
}

/// Completes an assistant's message that lacks the reasoning which `model` wants back.
pub(crate) fn stand_in_for_reasoning(message: &mut Value, model: &Model) {
    if model.provider() == "gemini" {
        // Of a turn's calls, it signs only the first.
        let first = message.pointer_mut("/tool_calls/0").and_then(Value::as_object_mut);
        let unsigned = json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
        first.map(|call| call.entry("extra_content").or_insert(unsigned));
    } else if wants_reasoning_back(model) && message["reasoning_content"].is_null() {
        message["reasoning_content"] = " ".into();
    }
}

#[derive(Deserialize)]
pub(super) struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Option<String>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Opaque>>,
    extra_content: Option<Value>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<Value>,
}

pub(super) fn decode(draft: &mut Draft, chunk: Chunk) {
    let (mut usage, mut error) = (chunk.usage, chunk.error);
    if let Some(choice) = chunk.choices.into_iter().flatten().next() {
        if let Some(delta) = choice.delta.or(choice.message) {
            add_delta(draft, delta);
        }
        if let Some(reason) = choice.finish_reason {
            draft.finish(&reason);
        }
        (usage, error) = (usage.or(choice.usage), error.or(choice.error));
    }
    if let Some(usage) = usage {
        add_usage(draft, &usage);
    }
    if let Some(error) = error {
        draft.fail(&error);
    }
}

fn add_usage(draft: &mut Draft, usage: &Value) {
    let field = |pointer| count(usage, pointer).unwrap_or(0);
    let cached =
        ["/prompt_tokens_details/cached_tokens", "/prompt_cache_hit_tokens", "/cached_tokens"];
    let cache_read = cached.into_iter().map(field).fold(0, u64::max);
    let prompt = field("/prompt_tokens");
    // Gemini bills thinking, but counts it only in the total.
    let output = field("/completion_tokens").max(field("/total_tokens").saturating_sub(prompt));
    draft.count(prompt, cache_read, field("/prompt_tokens_details/cache_write_tokens"), output);
    draft.note_bill(usage);
}

fn add_delta(draft: &mut Draft, delta: Delta) {
    let thoughts = [("reasoning_content", delta.reasoning_content), ("reasoning", delta.reasoning)];
    // Some servers send the same words under both names.
    if let Some((field, text)) = thoughts.into_iter().find_map(|(field, text)| Some((field, text?)))
    {
        draft.add_reasoning(&text);
        keep_reasoning(draft, |opaque| extend(opaque, field, &text));
    }
    for detail in delta.reasoning_details.into_iter().flatten() {
        keep_reasoning(draft, |opaque| add_detail(opaque, detail));
    }
    if let Some(extra) = delta.extra_content {
        keep_reasoning(draft, |opaque| drop(opaque.insert("extra_content".into(), extra)));
    }
    match delta.content {
        Some(Value::String(text)) => draft.add_text(text),
        Some(Value::Array(parts)) => parts.iter().for_each(|part| add_part(draft, part)),
        _ => {}
    }
    if let Some(text) = delta.refusal.filter(|text| !text.is_empty()) {
        draft.add_text(text);
        draft.refused = true;
    }
    delta.tool_calls.into_iter().flatten().for_each(|call| add_call(draft, call));
}

/// Mistral's models that reason send their content as a list.
fn add_part(draft: &mut Draft, part: &Value) {
    let thoughts = part["thinking"].as_array().into_iter().flatten();
    thoughts.filter_map(|it| it["text"].as_str()).for_each(|text| draft.add_reasoning(text));
    if let Some(text) = part["text"].as_str() {
        draft.add_text(text.to_owned());
    }
}

/// A message has one set of reasoning fields.
fn keep_reasoning(draft: &mut Draft, change: impl FnOnce(&mut Opaque)) {
    if !draft.parts.iter().any(Part::is_reasoning) {
        draft.open(None, Part::Reasoning { opaque: Opaque::new() });
    }
    if let Some(Part::Reasoning { opaque }) =
        draft.parts.iter_mut().find(|part| part.is_reasoning())
    {
        change(opaque);
    }
}

/// OpenRouter streams each of its `reasoning_details` in pieces, and wants them back whole.
fn add_detail(opaque: &mut Opaque, detail: Opaque) {
    let details = opaque.entry("reasoning_details").or_insert_with(|| json!([]));
    let Value::Array(details) = details else { return };
    let goes_on = |last: &&mut Opaque| {
        !detail.contains_key("data")
            && ["type", "index"].iter().all(|&f| last.get(f) == detail.get(f))
    };
    let Some(last) = details.last_mut().and_then(Value::as_object_mut).filter(goes_on) else {
        return details.push(detail.into());
    };
    for (field, value) in detail {
        match (field.as_str(), value.as_str()) {
            ("text" | "summary", Some(text)) => extend(last, &field, text),
            (_, None | Some("")) => {}
            _ => drop(last.insert(field, value)),
        }
    }
}

fn add_call(draft: &mut Draft, delta: CallDelta) {
    let Function { name, arguments } = delta.function.unwrap_or_default();
    let [id, name] = [delta.id, name].map(Option::unwrap_or_default);
    let args = match arguments {
        Some(Value::String(text)) => text,
        Some(object) => object.to_string(),
        None => String::new(),
    };
    let keeps = draft.hear(&args);
    let place = place_of(draft, delta.index, &id, &name, &args).unwrap_or_else(|| {
        let place = draft.parts.len();
        draft.open(delta.index, Part::Call(CallPart::default()));
        place
    });
    let Some(Part::Call(call)) = draft.parts.get_mut(place) else { return };
    for (field, value) in [(&mut call.id, id), (&mut call.tool, name)] {
        if field.is_empty() {
            *field = value;
        }
    }
    call.args.push_str(if keeps { &args } else { "" });
    call.opaque.extend(delta.extra_content.map(|extra| ("extra_content".to_owned(), extra)));
}

/// The call that a delta belongs to, or `None` if it opens one. Servers leave out `index` or `id`,
/// or give several calls the same, so neither decides alone.
fn place_of(draft: &Draft, index: Option<u64>, id: &str, name: &str, args: &str) -> Option<usize> {
    let parts = draft.parts.iter().enumerate().rev();
    let mut calls = parts.filter_map(|(place, part)| Some((place, part.as_call()?)));
    let indexed = draft.place(index);
    if index.is_some() && indexed.is_none() && !(id.is_empty() && name.is_empty()) {
        return None;
    }
    let open = calls.clone().find(|&(place, _)| indexed.is_none_or(|known| known == place));
    let starts_over = |call: &CallPart| {
        args.starts_with('{') && serde_json::from_str::<IgnoredAny>(&call.args).is_ok()
    };
    let fits = |call: &CallPart| match id {
        "" => name.is_empty() || call.tool.is_empty() || (call.tool == name && !starts_over(call)),
        _ => call.id == id || call.id.is_empty(),
    };
    let by_id = || calls.find(|(_, call)| !id.is_empty() && call.id == id);
    open.filter(|(_, call)| fits(call)).or_else(by_id).map(|(place, _)| place)
}
