//! A request, read the same way on every wire.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::Value;

use super::http::Message;
use super::wire::Wire;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Planner,
    Reviewer,
    Worker,
}

#[derive(Debug)]
pub struct Request {
    pub wire: Wire,
    /// By the tools on offer.
    pub role: Role,
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// The body's length in bytes.
    pub size: usize,
    pub arrived: Instant,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// How many replies of the model the conversation holds: 0 at its start.
    pub turn: usize,
    told: Vec<Told>,
}

/// Something that was said to the model.
#[derive(Debug)]
struct Told {
    turn: usize,
    source: Source,
    text: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Source {
    Prompt,
    Tool,
}

impl Request {
    /// All that the model was told: the system prompt, the user's messages and tools' results.
    pub fn text(&self) -> String {
        Vec::from_iter(self.told.iter().map(|told| told.text.as_str())).join("\n")
    }

    pub fn heard(&self, cue: &str) -> bool {
        self.first_heard(cue).is_some()
    }

    /// The turn in which the model was first told the cue.
    pub fn first_heard(&self, cue: &str) -> Option<usize> {
        self.told.iter().find(|told| told.text.contains(cue)).map(|told| told.turn)
    }

    /// The result of each tool call in the conversation.
    pub fn results(&self) -> Vec<&str> {
        let results = self.told.iter().filter(|told| told.source == Source::Tool);
        results.map(|told| told.text.as_str()).collect()
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    /// The key, from whichever header holds it.
    pub fn key(&self) -> Option<&str> {
        let header = self.headers.get("x-api-key").or(self.headers.get("authorization"))?;
        Some(header.trim_start_matches("Bearer "))
    }

    /// The most tokens that the reply may have.
    pub fn output_limit(&self) -> Option<u64> {
        let names = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        names.iter().find_map(|name| self.body[name].as_u64())
    }

    pub(super) fn parse(Message { path, headers, body }: Message) -> Option<Self> {
        let (arrived, wire, size) = (Instant::now(), Wire::at(&path)?, body.len());
        let body: Value = serde_json::from_slice(&body).ok()?;
        let name = |tool: &Value| text_of(&tool.get("function").unwrap_or(tool)["name"]);
        let tools = Vec::from_iter(list(&body["tools"]).iter().map(name));
        let role = tools.iter().find_map(|tool| match tool.as_str() {
            "submit_plan" => Some(Role::Planner),
            "submit_review" => Some(Role::Reviewer),
            _ => None,
        });
        let (role, (turn, told)) = (role.unwrap_or(Role::Worker), conversation(&body));
        Some(Self { wire, role, path, headers, body, size, arrived, tools, turn, told })
    }
}

fn conversation(body: &Value) -> (usize, Vec<Told>) {
    let opening = ["system", "instructions", "input"].map(|field| match &body[field] {
        Value::Array(_) if field == "input" => String::new(),
        content => text_of(content),
    });
    let mut told = vec![Told { turn: 0, source: Source::Prompt, text: opening.concat() }];
    let (mut turn, mut replying) = (0, false);
    for item in list(&body["messages"]).iter().chain(list(&body["input"])) {
        let kind = item["type"].as_str().unwrap_or_default();
        // On the Responses wire, one reply is several items in a row.
        let from_model =
            item["role"] == "assistant" || kind == "reasoning" || kind.ends_with("_call");
        turn += usize::from(from_model && !replying);
        replying = from_model;
        if !from_model {
            let parts = parts_of(item).into_iter();
            told.extend(parts.map(|(source, content)| Told {
                turn,
                source,
                text: text_of(content),
            }));
        }
    }
    (turn, told)
}

fn parts_of(item: &Value) -> Vec<(Source, &Value)> {
    match (item.get("output"), &item["content"]) {
        (Some(output), _) => vec![(Source::Tool, output)],
        (_, content) if item["role"] == "tool" => vec![(Source::Tool, content)],
        (_, Value::Array(blocks)) => (blocks.iter())
            .map(|block| match block["type"].as_str() {
                Some("tool_result") => (Source::Tool, &block["content"]),
                _ => (Source::Prompt, &block["text"]),
            })
            .collect(),
        (_, content) => vec![(Source::Prompt, content)],
    }
}

/// Content is a string, or a list of blocks with text.
fn text_of(content: &Value) -> String {
    match content {
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        _ => content.as_str().unwrap_or_default().into(),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
