//! Turns an agent's request into one that is safe to send. The provider is outside the wall and
//! bills the user, so nothing may make it fetch, run, remember or multiply anything.

use std::collections::BTreeMap;

use ganger_protocol::value::Wire;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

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

/// A request as the agent sent it.
pub(super) struct Sent<'a> {
    fields: Option<BTreeMap<String, &'a RawValue>>,
    /// Apart from the rest: they are most of a request, and the same in every turn.
    tools: Option<&'a RawValue>,
}

/// What may be passed on of a request.
pub(super) struct Vetted {
    pub wire: Wire,
    pub fields: Map<String, Value>,
    pub tools: Option<Box<RawValue>>,
    /// The output limit that the agent asked for.
    pub output: Option<u64>,
    pub streams: bool,
    /// The gateway asks for a chunk of usage that this agent does not expect.
    pub hides_usage: bool,
}

impl<'a> Sent<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Self {
        let mut fields = serde_json::from_slice::<BTreeMap<String, &RawValue>>(body).ok();
        let tools = fields.as_mut().and_then(|fields| fields.remove("tools"));
        Self { fields, tools: tools.filter(|tools| tools.get() != "null") }
    }

    pub(super) fn offers_tools(&self) -> bool {
        let list = self.tools.and_then(|tools| tools.get().strip_prefix('['));
        list.is_some_and(|list| !list.trim_start().starts_with(']'))
    }

    /// The error says what was refused.
    pub(super) fn vet(&self, wire: Wire, known: &mut KnownTools) -> Result<Vetted, String> {
        let mut fields = self.values().ok_or("a body that is no JSON object")?;
        let tools = self.tools.map(|tools| known.vet(tools)).transpose()?;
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
        for (name, value) in &mut fields {
            match name.as_str() {
                "cache_control" => shorten_cache(value),
                "reasoning" => plain_reasoning(value),
                "input" if value.as_array().is_some_and(|items| items.iter().any(is_reference)) => {
                    return Err("history kept by the provider (an item's id)".into());
                }
                "messages" | "input" | "system" | "instructions" => check_history(value)?,
                _ => {}
            }
        }

        let hides_usage = wire == Wire::Chat && streams && !wants_usage;
        Ok(Vetted { wire, fields, tools, output, streams, hides_usage })
    }

    fn values(&self) -> Option<Map<String, Value>> {
        let fields = self.fields.as_ref()?.iter();
        fields.map(|(name, raw)| Some((name.clone(), raw.get().parse().ok()?))).collect()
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

fn check_history(value: &mut Value) -> Result<(), String> {
    let fields = match value {
        Value::Array(items) => return items.iter_mut().try_for_each(check_history),
        Value::Object(fields) => fields,
        _ => return Ok(()),
    };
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
            _ => check_history(value)?,
        }
    }
    Ok(())
}

fn is_remote(field: &str, text: &str) -> bool {
    let is_address = field.ends_with("url") || field.ends_with("uri");
    let may_be_address = matches!(field, "file_data" | "data")
        && (text.starts_with("http:") || text.starts_with("https:"));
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
