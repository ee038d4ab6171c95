//! Gemini signs its calls and wants the signatures back, but agents that do not know drop them.

use std::collections::HashMap;

use serde_json::Value;

/// Calls that come later get a stand-in, so that the history before them stays as it is cached.
const MAX_BYTES: usize = 16 << 20;

/// The `extra_content` of the calls that the model in use has made, by their ids.
#[derive(Default)]
pub(crate) struct Signatures {
    by_call: HashMap<String, Value>,
    bytes: usize,
}

impl Signatures {
    pub(super) fn learn<'a>(&mut self, signed: impl Iterator<Item = (&'a str, &'a Value)>) {
        for (id, extra) in signed {
            self.bytes += id.len() + extra.to_string().len();
            if self.bytes <= MAX_BYTES {
                self.by_call.insert(id.to_owned(), extra.clone());
            }
        }
    }

    /// Gives the calls of an assistant's message what they came with.
    pub(super) fn restore(&self, message: &mut Value) {
        let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
        for call in calls.into_iter().flatten() {
            if let Some(extra) = call["id"].as_str().and_then(|id| self.by_call.get(id)) {
                call["extra_content"] = extra.clone();
            }
        }
    }
}
