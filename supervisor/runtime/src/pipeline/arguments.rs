//! Holds a call's arguments to its tool's schema, since models bring habits from other tools.

use serde_json::{Map, Value};

use super::{Effect, ToolUse};

/// Models add these to say what a call is for.
const COMMENTS: [&str; 4] = ["description", "explanation", "justification", "reason"];

/// The JSON Schema of one of ganger's own tools, which is flat.
#[derive(Clone, Copy)]
pub(super) struct Parameters<'a>(pub(super) &'a Value);

impl Parameters<'_> {
    /// Mends what can mean only one thing, and refuses what could do harm.
    pub(super) fn fit(self, call: &mut ToolUse) -> Result<(), String> {
        let unfit = |why| Err(format!("The arguments do not fit: {why}. {}", self.summary()));
        let required = self.0["required"].as_array().into_iter().flatten().flat_map(Value::as_str);
        let required = Vec::from_iter(required);
        if let Some(name) = required.iter().find(|&name| call.args[name].is_null()) {
            return unfit(format!("`{name}` is missing"));
        }
        if let Some(args) = call.args.as_object_mut() {
            args.retain(|name, value| required.contains(&name.as_str()) || !is_idle(name, value));
        }
        // Without its `cwd` or `append`, a call would destroy what it was not meant to touch.
        if let Some(names) = self.strays(call).filter(|_| call.effect != Effect::ReadOnly) {
            return unfit(format!("there is no {names}"));
        }
        for (name, value) in call.args.as_object_mut().into_iter().flatten() {
            let kind = self.0["properties"][name]["type"].as_str();
            let Some(kind) = kind.filter(|_| !value.is_null()) else { continue };
            if !convert(value, kind) {
                return unfit(format!("`{name}` must be of the type {kind}"));
            }
        }
        Ok(())
    }

    /// For the result of a call that ran without one of its arguments.
    pub(super) fn remark(self, call: &ToolUse) -> Option<String> {
        let names = self.strays(call).filter(|_| call.effect == Effect::ReadOnly)?;
        Some(format!("\n[{names} had no effect. {}]", self.summary()))
    }

    /// A list of the arguments that the tool does not have, if there are any.
    fn strays(self, call: &ToolUse) -> Option<String> {
        let given = call.args.as_object()?.iter().filter(|(_, value)| !value.is_null());
        let is_stray =
            |name: &&str| self.0["properties"][name].is_null() && !COMMENTS.contains(name);
        let names = given.map(|(name, _)| name.as_str()).filter(is_stray);
        names.map(|name| format!("`{name}`")).reduce(|list, name| format!("{list}, {name}"))
    }

    fn summary(self) -> String {
        let names = self.0["properties"].as_object().into_iter().flat_map(Map::keys);
        format!("This tool takes only: {}.", Vec::from_iter(names.cloned()).join(", "))
    }
}

/// Whether an argument that is not required asks for what would happen without it.
fn is_idle(name: &str, value: &Value) -> bool {
    matches!((name, value.as_str()), (_, Some("")) | ("cwd" | "workdir", Some("." | "./")))
}

/// Takes `"2"` and `2.0` for 2, and `"True"` for true. False if `value` is not of this `kind`.
fn convert(value: &mut Value, kind: &str) -> bool {
    if kind == "string" {
        return value.is_string();
    }
    if let Some(unquoted) = value.as_str().and_then(|text| text.to_lowercase().parse().ok()) {
        *value = unquoted;
    }
    if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0) {
        *value = (whole as i64).into();
    }
    if kind == "boolean" { value.is_boolean() } else { value.is_number() }
}
