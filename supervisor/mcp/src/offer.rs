//! What a server has, as tools that every provider accepts.

use std::collections::HashSet;

use ganger_protocol::excerpt::clip;
use ganger_runtime::pipeline::{Effect, Offer, ToolSpec};
use rmcp::model::{JsonObject, ServerCapabilities, Tool};
use serde_json::{Value, json};

use crate::digest;

const MAX_NAME: usize = 64;
const MAX_DESCRIPTION: usize = 4 << 10;
const MAX_SCHEMA: usize = 32 << 10;

pub(crate) struct Offered {
    pub(crate) offer: Offer,
    /// Its name without the server's, and as the server spells it.
    pub(crate) original: String,
    pub(crate) action: Action,
}

pub(crate) enum Action {
    Call(String),
    ListResources,
    ReadResource,
    ListPrompts,
    GetPrompt,
}

impl Offered {
    /// Of two with one name the first stays, so a server's own tools come before ours.
    pub(crate) fn all(server: &str, tools: Vec<Tool>, declared: &ServerCapabilities) -> Vec<Self> {
        let mut all: Vec<_> = tools.into_iter().map(|tool| Self::tool(server, tool)).collect();
        let mut add = |name: &str, action, does: &str, parameters| {
            let description = format!("{does} of the MCP server {server}.");
            let spec = ToolSpec { name: safe_name(server, name), description, parameters };
            let offer = Offer { spec, effect: Effect::ReadOnly };
            all.push(Self { offer, original: name.into(), action });
        };
        let nothing = || json!({"type": "object", "properties": {}});
        let needing = |key: &str| json!({"type": "object", "properties": {key: {"type": "string"}}, "required": [key]});
        if declared.resources.is_some() {
            add("list_resources", Action::ListResources, "Lists the resources", nothing());
            add("read_resource", Action::ReadResource, "Reads a resource", needing("uri"));
        }
        if declared.prompts.is_some() {
            let mut parameters = needing("name");
            parameters["properties"]["arguments"] =
                json!({"type": "object", "additionalProperties": {"type": "string"}});
            add("list_prompts", Action::ListPrompts, "Lists the prompts", nothing());
            add("get_prompt", Action::GetPrompt, "Fills in a prompt", parameters);
        }
        let mut names = HashSet::new();
        all.retain(|it| names.insert(it.offer.spec.name.clone()));
        all
    }

    fn tool(server: &str, tool: Tool) -> Self {
        let (parameters, rest) = parameters((*tool.input_schema).clone());
        let mut description = tool.description.unwrap_or_else(|| tool.name.clone()).into_owned();
        if !rest.is_empty() {
            description += &format!("\nIts arguments must also fit: {}", Value::Object(rest));
        }
        let description = clip(description, MAX_DESCRIPTION);
        let spec = ToolSpec { name: safe_name(server, &tool.name), description, parameters };
        let effect = match tool.annotations.and_then(|hints| hints.read_only_hint) {
            Some(true) => Effect::ReadOnly,
            Some(false) | None => Effect::Outside,
        };
        let original = tool.name.into_owned();
        Self { offer: Offer { spec, effect }, action: Action::Call(original.clone()), original }
    }
}

/// A plain object's schema, since a provider refuses the whole request for any other, and what
/// could not stay in it.
fn parameters(mut schema: JsonObject) -> (Value, JsonObject) {
    let mut rest = match json!(schema).to_string().len() {
        ..=MAX_SCHEMA => JsonObject::new(),
        _ => std::mem::take(&mut schema),
    };
    let combinators = ["oneOf", "anyOf", "allOf", "not", "enum"];
    rest.extend(combinators.into_iter().filter_map(|key| schema.shift_remove_entry(key)));
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert_with(|| json!({}));
    (schema.into(), rest)
}

/// `mcp__SERVER__TOOL`. A name that had to be changed ends in a hash of the original, so it is
/// unique whatever else is on offer, and an approval of it keeps its meaning.
fn safe_name(server: &str, tool: &str) -> String {
    let safe = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let mut prefix = safe(server);
    // Or `mcp__a__*` would cover the server `a__b` too.
    if prefix.contains("__") || prefix.ends_with('_') {
        prefix = prefix.replace('_', "-");
    }
    let mut name = format!("mcp__{prefix}__{}", safe(tool));
    if name.len() > MAX_NAME || prefix != server || safe(tool) != tool {
        let mark = format!("_{}", &digest(&format!("{server}\0{tool}"))[..8]);
        name.truncate(MAX_NAME - mark.len());
        name += &mark;
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_safe_and_stay_apart() {
        let long = "x".repeat(80);
        let pairs = [
            ("a", "docs_find"),
            ("a", "docs.find"),
            ("a", "docs find"),
            ("a", "查找"),
            ("a", "b__c"),
            ("a__b", "c"),
            ("a--b", "c"),
            (&long, "one"),
            (&long, "two"),
        ];
        let names = pairs.map(|(server, tool)| safe_name(server, tool));
        assert_eq!(names[0], "mcp__a__docs_find");
        assert!(!names[5].starts_with("mcp__a__"));
        assert_eq!(HashSet::<_>::from_iter(&names).len(), pairs.len());
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        assert!(names.iter().all(|name| name.len() <= MAX_NAME && name.chars().all(is_safe)));
    }

    #[test]
    fn any_schema_becomes_a_small_plain_object() {
        let plain = json!({"type": "object", "properties": {}});
        for odd in [json!({}), json!({"anyOf": [{}]}), json!({"title": "x".repeat(MAX_SCHEMA)})] {
            let odd = odd.as_object().unwrap();
            assert_eq!(parameters(odd.clone()), (plain.clone(), odd.clone()));
        }
    }
}
