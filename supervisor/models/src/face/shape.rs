//! Fits a vetted request to the model that gets it, which the agent cannot know.

use ganger_protocol::value::Wire;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::Signatures;
use super::vet::Vetted;
use crate::call::{BYTES_PER_TOKEN, Request, StandIn, TOKENS_PER_IMAGE};
use crate::wire::{self, Keep};
use crate::{Model, Session};

const LEAST_THINKING: u64 = 1024;
/// A stand-in may be far larger than its image, so a request of tiny ones could fill the memory.
const MAX_STAND_INS: usize = 1000;

/// Each family of models takes other ones of these, with other values.
const THINKING_OPTIONS: &[&str] =
    &["chat_template_kwargs", "enable_thinking", "reasoning", "reasoning_effort", "thinking"];

#[derive(Serialize)]
struct Body {
    #[serde(flatten)]
    fields: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Box<RawValue>>,
}

impl Session {
    /// The request for `model`, whichever one the agent named.
    pub(super) fn shape(&self, vetted: Vetted, model: &Model) -> Request {
        let Vetted { wire, mut fields, tools, output, streams, .. } = vetted;
        fields.insert("model".into(), model.id().into());
        fields.insert("stream".into(), streams.into());
        match wire {
            Wire::Chat => in_dialect(&mut fields, model, &self.state().signatures),
            Wire::Responses => drop(fields.insert("store".into(), false.into())),
            Wire::Messages => {}
        }
        if wire == Wire::Chat && streams {
            fields.insert("stream_options".into(), json!({"include_usage": true}));
        }
        let mut media = Media::default();
        if let Some(history) = fields.get_mut(wire::history_field(wire)) {
            media.gather(history);
        }
        // It depends on the output limit, which depends on the size of all the rest.
        let mut thinking = fields.shift_remove("thinking");
        let mut json = serde_json::to_vec(&Body { fields, tools })
            .expect("a JSON value can be written to memory");
        let asked = output.filter(|&asked| asked > 0).unwrap_or(u64::MAX);
        let most = asked.min(self.room_for_output(model, json.len()));
        // The least budget for thinking would leave no room for an answer.
        thinking
            .take_if(|options| most <= LEAST_THINKING && options.get("budget_tokens").is_some());
        let thinking_tokens = thinking.as_mut().and_then(|options| limit_thinking(options, most));
        if let Some(options) = thinking {
            json.pop();
            json.extend(format!(r#","thinking":{options}}}"#).as_bytes());
        }
        let request = Request::new(model, wire, json);
        Request {
            most,
            least: request.least + thinking_tokens.unwrap_or(0),
            hidden_tokens: (media.others * TOKENS_PER_IMAGE) as u64,
            images: media.images,
            streams,
            keep: Keep::Counts,
            ..request
        }
    }

    fn room_for_output(&self, model: &Model, request_bytes: usize) -> u64 {
        let window = self.window(model);
        // A larger prompt is for the agent to compact.
        window.output_after(self.state().gauge.likely(request_bytes).min(window.prompt_room()))
    }
}

impl Vetted {
    pub(super) fn has_thinking_options(&self) -> bool {
        THINKING_OPTIONS.iter().any(|&name| self.fields.contains_key(name))
            || self.fields.get("output_config").is_some_and(|it| it.get("effort").is_some())
    }

    /// Leaves it to the model how much to think.
    pub(super) fn drop_thinking_options(&mut self) {
        self.fields.retain(|name, value| match value {
            Value::Object(config) if name == "output_config" => {
                config.remove("effort");
                !config.is_empty()
            }
            _ => !THINKING_OPTIONS.contains(&name.as_str()),
        });
    }
}

/// An estimate for a request on the messages wire.
pub(super) fn count_tokens(body: &[u8]) -> u64 {
    let mut request: Value = serde_json::from_slice(body).unwrap_or_default();
    if let Some(history) = request.get_mut("messages") {
        Media::default().gather(history);
    }
    request.to_string().len() as u64 / BYTES_PER_TOKEN
}

/// Adds what `model` insists on, on the chat wire.
fn in_dialect(fields: &mut Map<String, Value>, model: &Model, signatures: &Signatures) {
    if model.has_thinking_budget() {
        // The provider takes only one of the two.
        fields.shift_remove("reasoning_effort");
    }
    if wire::wants_reasoning_back(model) {
        let history = fields.get_mut("messages").and_then(Value::as_array_mut);
        for message in history.into_iter().flatten().filter(|it| it["role"] == "assistant") {
            signatures.restore(message);
            wire::stand_in_for_reasoning(message, model);
        }
    }
}

/// Keeps a budget for thinking below the output limit, and returns it.
fn limit_thinking(options: &mut Value, output: u64) -> Option<u64> {
    let budget = options.get_mut("budget_tokens")?;
    let tokens = budget.as_u64().unwrap_or(0).min(output * 3 / 4).max(LEAST_THINKING);
    *budget = tokens.into();
    Some(tokens)
}

/// The parts of a history whose bytes say little of their tokens.
#[derive(Default)]
struct Media {
    images: Vec<StandIn>,
    /// Those whose data stays, as that of a document does, since it may hold any number of pages.
    others: usize,
}

impl Media {
    fn gather(&mut self, part: &mut Value) {
        let place = match part["type"].as_str().unwrap_or_default() {
            "image" => "/source/data",
            _ if part["image_url"].is_string() => "/image_url",
            "image_url" => "/image_url/url",
            kind => {
                self.others += usize::from(matches!(kind, "document" | "file" | "input_file"));
                return self.gather_within(part);
            }
        };
        match part.pointer_mut(place) {
            Some(Value::String(data)) if self.images.len() < MAX_STAND_INS => {
                let stand_in = StandIn::new(data.as_str().into());
                *data = stand_in.text.to_string();
                self.images.push(stand_in);
            }
            _ => self.others += 1,
        }
    }

    fn gather_within(&mut self, part: &mut Value) {
        match part {
            Value::Array(parts) => parts.iter_mut().for_each(|part| self.gather(part)),
            Value::Object(fields) => (fields.iter_mut())
                .filter(|(name, _)| matches!(name.as_str(), "content" | "output" | "source"))
                .for_each(|(_, part)| self.gather(part)),
            _ => {}
        }
    }
}
