//! Anthropic's Messages.

use serde_json::{Value, json};

use super::{Rendered, Turn, deltas};

pub(super) fn render(turn: &Turn) -> Rendered {
    let mut out = Rendered { document: opening(turn), ..Rendered::default() };
    out.push_delta(json!({"type": "message_start", "message": out.document}));
    let (reasoning, text) = (&turn.reply.reasoning, &turn.reply.text);
    if !reasoning.is_empty() {
        let thoughts = deltas(reasoning).map(|d| json!({"type": "thinking_delta", "thinking": d}));
        let signature = json!({"type": "signature_delta", "signature": turn.seal()});
        let empty = json!({"type": "thinking", "thinking": "", "signature": ""});
        let whole = json!({"type": "thinking", "thinking": reasoning, "signature": turn.seal()});
        add_block(&mut out, empty, thoughts.chain([signature]), whole);
    }
    if !text.is_empty() {
        let block = |text: &str| json!({"type": "text", "text": text});
        let parts = deltas(text).map(|delta| json!({"type": "text_delta", "text": delta}));
        add_block(&mut out, block(""), parts, block(text));
    }
    for (id, name, arguments) in turn.calls() {
        let block = |input| json!({"type": "tool_use", "id": id, "name": name, "input": input});
        let parts =
            deltas(arguments).map(|d| json!({"type": "input_json_delta", "partial_json": d}));
        let input = serde_json::from_str(arguments).unwrap_or(json!({}));
        add_block(&mut out, block(json!({})), parts, block(input));
    }
    let delta = json!({"stop_reason": stop_reason(turn), "stop_sequence": null});
    let mut closing = json!({"type": "message_delta", "delta": delta});
    out.document["stop_reason"] = stop_reason(turn).into();
    if let Some(tokens) = turn.tokens {
        closing["usage"] = json!({"output_tokens": tokens.output});
        out.document["usage"]["output_tokens"] = tokens.output.into();
    }
    out.events.extend([closing, json!({"type": "message_stop"})]);
    out
}

fn opening(turn: &Turn) -> Value {
    let mut message = json!({
        "id": format!("msg_{}", turn.number),
        "type": "message",
        "role": "assistant",
        "model": turn.request.body["model"],
        "content": [],
        "stop_reason": null,
        "stop_sequence": null,
    });
    if let Some(tokens) = turn.tokens {
        message["usage"] = json!({
            "input_tokens": tokens.input,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_write,
            "output_tokens": tokens.output.min(1),
        });
    }
    message
}

fn add_block(out: &mut Rendered, empty: Value, parts: impl Iterator<Item = Value>, whole: Value) {
    let content = out.document["content"].as_array_mut().unwrap();
    let index = content.len();
    content.push(whole);
    out.events.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
    for delta in parts {
        out.push_delta(json!({"type": "content_block_delta", "index": index, "delta": delta}));
    }
    out.events.push(json!({"type": "content_block_stop", "index": index}));
}

fn stop_reason<'a>(turn: &'a Turn) -> &'a str {
    match turn.reply.finish.as_deref() {
        Some("length") => "max_tokens",
        Some("content_filter") => "refusal",
        Some(other) => other,
        None if turn.reply.calls.is_empty() => "end_turn",
        None => "tool_use",
    }
}
