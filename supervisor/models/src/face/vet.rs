//! Turns an agent's request into one that is safe to send. The provider is outside the wall and
//! bills the user, so nothing may make it fetch, run, remember or multiply anything.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ganger_protocol::value::Wire;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::Signatures;
use crate::Model;
use crate::call::Request;
use crate::wire::{self, Keep};

/// The most that a provider counts for one image or page, however small its file.
const TOKENS_PER_IMAGE: u64 = 6000;
const LEAST_THINKING: u64 = 1024;

/// Fields that are passed on. Any other is dropped: a new one could do anything.
const PASSED: &[&str] = &[
    "cache_control",
    "chat_template_kwargs",
    "enable_thinking",
    "frequency_penalty",
    "function_call",
    "functions",
    "include",
    "input",
    "instructions",
    "logit_bias",
    "logprobs",
    "messages",
    "metadata",
    "output_config",
    "output_format",
    "parallel_tool_calls",
    "presence_penalty",
    "prompt_cache_key",
    "reasoning",
    "reasoning_effort",
    "response_format",
    "seed",
    "stop",
    "stop_sequences",
    "stream",
    "system",
    "temperature",
    "text",
    "thinking",
    "tool_choice",
    "top_k",
    "top_logprobs",
    "top_p",
    "truncation",
    "verbosity",
];

/// Fields without which the request would mean something else.
const REFUSED: &[(&str, &[&str])] = &[
    (
        "history kept by the provider",
        &["previous_response_id", "conversation", "prompt", "background", "thread"],
    ),
    (
        "a tool that the provider runs",
        &["mcp_servers", "container", "web_search_options", "plugins", "enable_search"],
    ),
];

/// Kinds of tool that the agent runs itself. Anthropic's end in a date.
const LOCAL_TOOLS: &[&str] = &["function", "custom", "namespace", "local_shell", "apply_patch"];
const LOCAL_DATED_TOOLS: &[&str] = &["bash_2", "text_editor_2", "computer_2", "memory_2"];

const PICTURES: &[&str] = &["image", "image_url", "input_image", "document", "file", "input_file"];

/// A request as the agent sent it.
pub(super) struct Sent<'a> {
    fields: Option<Map<String, Value>>,
    /// Not parsed yet: they are most of a request, and the same in every turn.
    tools: Option<&'a RawValue>,
}

impl<'a> Sent<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Self {
        let Ok(mut fields) = serde_json::from_slice::<BTreeMap<String, &RawValue>>(body) else {
            return Self { fields: None, tools: None };
        };
        let tools = fields.remove("tools").filter(|tools| tools.get() != "null");
        let parse = |(name, raw): (_, &RawValue)| Some((name, raw.get().parse().ok()?));
        Self { fields: fields.into_iter().map(parse).collect(), tools }
    }

    pub(super) fn offers_tools(&self) -> bool {
        let list = self.tools.and_then(|tools| tools.get().strip_prefix('['));
        list.is_some_and(|list| !list.trim_start().starts_with(']'))
    }
}

/// The last list of tools that passed: as it was sent, and as it is passed on.
#[derive(Default)]
pub(crate) struct KnownTools(Option<(String, Box<RawValue>)>);

impl KnownTools {
    fn vet(&mut self, sent: &RawValue) -> Result<Box<RawValue>, String> {
        if let Some((_, vetted)) = self.0.as_ref().filter(|(known, _)| known == sent.get()) {
            return Ok(vetted.clone());
        }
        let mut tools = sent.get().parse().unwrap_or_default();
        check_tools(&mut tools)?;
        let vetted = to_raw_value(&tools).expect("a JSON value can be written to memory");
        Ok(self.0.insert((sent.get().into(), vetted)).1.clone())
    }
}

#[derive(Clone, Serialize)]
struct Body {
    #[serde(flatten)]
    fields: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Box<RawValue>>,
}

impl Body {
    fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a JSON value can be written to memory")
    }

    /// With what `model` insists on, which an agent that sees only the gateway cannot know.
    fn in_dialect(&self, model: &Model, signatures: &Signatures) -> Cow<'_, Self> {
        let mut body = Cow::Borrowed(self);
        if model.has_thinking_budget() && self.fields.contains_key("reasoning_effort") {
            // The provider takes only one of the two.
            body.to_mut().fields.remove("reasoning_effort");
        }
        if wire::wants_reasoning_back(model) {
            let history = body.to_mut().fields.get_mut("messages").and_then(Value::as_array_mut);
            for message in history.into_iter().flatten().filter(|it| it["role"] == "assistant") {
                signatures.restore(message);
                wire::stand_in_for_reasoning(message, model);
            }
        }
        body
    }
}

pub(super) struct Vetted {
    wire: Wire,
    body: Body,
    output: Option<u64>,
    images: u64,
    streams: bool,
    /// The gateway asks for a chunk of usage that this agent does not expect.
    pub hides_usage: bool,
}

impl Vetted {
    /// The error says what was refused.
    pub(super) fn new(wire: Wire, sent: Sent, known: &mut KnownTools) -> Result<Self, String> {
        let mut fields = sent.fields.ok_or("a body that is no JSON object")?;
        let tools = sent.tools.map(|tools| known.vet(tools)).transpose()?;
        fields.retain(|_, value| !value.is_null());
        for (what, names) in REFUSED {
            let is_set = |name: &&&str| fields.get(**name).is_some_and(|value| value != false);
            if let Some(name) = names.iter().find(is_set) {
                return Err(format!("{what} (`{name}`)"));
            }
        }
        if ["n", "best_of"].iter().any(|&name| fields.get(name).is_some_and(|count| count != 1)) {
            return Err("several completions".into());
        }
        let limits = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        let output = limits.iter().filter_map(|&name| fields.get(name)?.as_u64()).min();
        let streams = fields.get("stream").is_some_and(|stream| stream == true);
        let wants_usage = fields.get("stream_options").is_some_and(|o| o["include_usage"] == true);
        fields.retain(|name, _| PASSED.contains(&name.as_str()));
        fields.insert("stream".into(), streams.into());
        let mut images = 0;
        for (name, value) in &mut fields {
            match name.as_str() {
                "cache_control" => shorten_cache(value),
                "reasoning" => plain_reasoning(value),
                "input" if value.as_array().is_some_and(|items| items.iter().any(is_reference)) => {
                    return Err("history kept by the provider (an item's id)".into());
                }
                "messages" | "input" | "system" | "instructions" => check(value, &mut images)?,
                _ => {}
            }
        }

        let hides_usage = wire == Wire::Chat && streams && !wants_usage;
        Ok(Self { wire, body: Body { fields, tools }, output, images, streams, hides_usage })
    }

    /// The request for `model`, whichever one the agent named, with at most `output_limit`.
    pub(super) fn request(
        &mut self,
        model: &Model,
        output_limit: u64,
        signatures: &Signatures,
    ) -> Request {
        let most = self.output.filter(|&asked| asked > 0).unwrap_or(u64::MAX).min(output_limit);
        let fields = &mut self.body.fields;
        fields.insert("model".into(), model.id().into());
        match self.wire {
            Wire::Chat if self.streams => {
                fields.insert("stream_options".into(), json!({"include_usage": true}));
            }
            Wire::Responses => drop(fields.insert("store".into(), false.into())),
            Wire::Chat | Wire::Messages => {}
        }
        // A budget for thinking must stay below the output limit.
        let thinking =
            fields.get_mut("thinking").and_then(|t| t.get_mut("budget_tokens")).map(|t| {
                let tokens = t.as_u64().unwrap_or(0).min(most * 3 / 4).max(LEAST_THINKING);
                *t = tokens.into();
                tokens
            });
        let mut body = match self.wire {
            Wire::Chat => self.body.in_dialect(model, signatures),
            Wire::Messages | Wire::Responses => Cow::Borrowed(&self.body),
        };
        let with_images = (self.images > 0).then(|| body.to_json().into());
        if with_images.is_some() {
            let history = body.to_mut().fields.get_mut(wire::history_field(self.wire));
            history.map(blank_images);
        }
        let mut request = Request::new(model, self.wire, body.to_json()).with_output(most);
        request.least += thinking.unwrap_or(0);
        request.hidden_tokens = self.images * TOKENS_PER_IMAGE;
        Request { streams: self.streams, keep: Keep::Counts, with_images, ..request }
    }
}

fn check_tools(tools: &mut Value) -> Result<(), String> {
    for tool in tools.as_array_mut().ok_or("`tools` that are not a list")? {
        let kind = tool["type"].as_str().unwrap_or("custom");
        let is_local = LOCAL_TOOLS.contains(&kind)
            || LOCAL_DATED_TOOLS.iter().any(|prefix| kind.starts_with(prefix))
            || (kind == "tool_search" && tool["execution"] == "client")
            || (kind == "shell" && tool["environment"]["type"] == "local");
        if !is_local {
            return Err(format!("a tool that the provider runs (`{kind}`)"));
        }
        tool.get_mut("cache_control").map(shorten_cache);
        tool.get_mut("tools").map(check_tools).transpose()?;
    }
    Ok(())
}

fn is_reference(item: &Value) -> bool {
    item["type"] == "item_reference" || (item["type"].is_null() && item["role"].is_null())
}

/// Checks a conversation, and counts its images.
fn check(value: &mut Value, images: &mut u64) -> Result<(), String> {
    let fields = match value {
        Value::Array(items) => return items.iter_mut().try_for_each(|item| check(item, images)),
        Value::Object(fields) => fields,
        _ => return Ok(()),
    };
    let kind = fields.get("type").and_then(Value::as_str).unwrap_or_default();
    *images += u64::from(PICTURES.contains(&kind));
    for (name, value) in fields {
        match (name.as_str(), value.as_str()) {
            // What a model once wrote is only data, whatever it looks like.
            ("input" | "arguments" | "annotations" | "citations", _) => {}
            ("tools", _) => check_tools(value)?,
            ("cache_control", _) => shorten_cache(value),
            ("file_id", Some(_)) => return Err("a file kept by the provider".into()),
            (name, Some(text)) if is_remote(name, text) => {
                return Err("a URL for the provider to fetch; send the content itself".into());
            }
            _ => check(value, images)?,
        }
    }
    Ok(())
}

/// Takes out the data of images. That of a document stays, since it may hold any number of pages.
fn blank_images(value: &mut Value) {
    if let Value::Array(items) = value {
        return items.iter_mut().for_each(blank_images);
    }
    match value["type"].as_str() {
        Some("image") => _ = value.pointer_mut("/source/data").map(Value::take),
        Some("image_url" | "input_image") => value["image_url"] = Value::Null,
        _ => {
            value.get_mut("content").map(blank_images);
            value.get_mut("output").map(blank_images);
        }
    }
}

fn is_remote(field: &str, text: &str) -> bool {
    let is_address = field.ends_with("url") || field.ends_with("uri");
    // Base64 has no colon.
    let may_be_address =
        matches!(field, "file_data" | "data") && text.starts_with("http") && text.contains(':');
    (is_address && !text.starts_with("data:")) || may_be_address
}

/// Other modes of reasoning run for hours, or many times over.
fn plain_reasoning(options: &mut Value) {
    if let Some(options) = options.as_object_mut() {
        options
            .retain(|name, _| ["effort", "summary", "context", "enabled"].contains(&name.as_str()));
    }
}

/// A longer life costs more than the price that the budget goes by.
fn shorten_cache(mark: &mut Value) {
    mark.as_object_mut().and_then(|mark| mark.remove("ttl"));
}
