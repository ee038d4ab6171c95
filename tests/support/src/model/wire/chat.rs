//! OpenAI's chat completions.

use serde_json::{Value, json};

use super::{Rendered, Tokens, Turn, deltas};

pub(super) fn render(turn: &Turn) -> Rendered {
    let (reply, mut out) = (turn.reply, Rendered::default());
    let chunk = |delta: Value, finish: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        envelope(turn, "chat.completion.chunk", json!([choice]))
    };
    let mut message = json!({"role": "assistant", "content": null});
    out.push_delta(chunk(message.clone(), None));
    for (field, text) in [("reasoning_content", &reply.reasoning), ("content", &reply.text)] {
        for delta in deltas(text) {
            message[field] = text.as_str().into();
            out.push_delta(chunk(json!({field: delta}), None));
        }
    }
    let mut calls = Vec::new();
    for (index, (id, name, arguments)) in turn.calls().enumerate() {
        let function = json!({"name": name, "arguments": ""});
        let mut call = json!({"index": index, "id": id, "type": "function", "function": function});
        out.push_delta(chunk(json!({"tool_calls": [call]}), None));
        for delta in deltas(arguments) {
            let more = json!({"index": index, "function": {"arguments": delta}});
            out.push_delta(chunk(json!({"tool_calls": [more]}), None));
        }
        call["function"]["arguments"] = arguments.into();
        calls.push(call);
    }
    let usual = if calls.is_empty() { "stop" } else { "tool_calls" };
    let finish = reply.finish.as_deref().unwrap_or(usual);
    out.events.push(chunk(json!({}), Some(finish)));
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let choice = json!({"index": 0, "message": message, "finish_reason": finish});
    out.document = envelope(turn, "chat.completion", json!([choice]));
    if let Some(tokens) = turn.tokens {
        out.document["usage"] = usage(tokens);
        if turn.request.body["stream_options"]["include_usage"] == true {
            let mut last = envelope(turn, "chat.completion.chunk", json!([]));
            last["usage"] = usage(tokens);
            out.events.push(last);
        }
    }
    out.events.push("[DONE]".into());
    out
}

fn envelope(turn: &Turn, object: &str, choices: Value) -> Value {
    let (id, model) = (format!("chatcmpl-{}", turn.number), &turn.request.body["model"]);
    json!({"id": id, "object": object, "created": 1, "model": model, "choices": choices})
}

fn usage(tokens: Tokens) -> Value {
    let prompt = tokens.input + tokens.cache_read + tokens.cache_write;
    json!({
        "prompt_tokens": prompt,
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
        "completion_tokens": tokens.output,
        "total_tokens": prompt + tokens.output,
    })
}
