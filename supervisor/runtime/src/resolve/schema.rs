//! `output-schema`: the shape that an answer must have.

use std::fs;
use std::path::Path;

use ganger_protocol::excerpt::clip;
use ganger_protocol::value::Schema;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use crate::Error;

const MAX_FILE: u64 = 1 << 20;
const FAULTS_SHOWN: usize = 5;

pub(crate) struct AnswerSchema {
    pub(super) json: Value,
    validator: Validator,
}

impl AnswerSchema {
    pub(super) fn load(schema: &Schema) -> Result<Self, Error> {
        let (file, json) = match schema {
            Schema::Inline(json) => (None, Ok(json.clone())),
            Schema::File(path) => (Some(path.clone()), read_schema(path)),
        };
        let compiled = json.and_then(|json| {
            let validator = jsonschema::validator_for(&json).map_err(|fault| placed(&fault))?;
            Ok(Self { json, validator })
        });
        compiled.map_err(|cause| Error::Schema { file, cause })
    }

    /// The answer as JSON, or how it does not fit.
    pub(crate) fn read(&self, answer: &str) -> Result<Value, String> {
        let output = serde_json::from_str(unfenced(answer))
            .map_err(|why| format!("it is not JSON: {why}"))?;
        let faults = self.validator.iter_errors(&output).take(FAULTS_SHOWN);
        let faults: Vec<_> = faults.map(|fault| placed(&fault)).collect();
        if faults.is_empty() { Ok(output) } else { Err(faults.join("; ")) }
    }
}

fn placed(fault: &ValidationError) -> String {
    let what = clip(fault.to_string(), 400);
    match fault.instance_path().as_str() {
        "" => what,
        place => format!("at `{place}`, {what}"),
    }
}

/// Reads a JSON Schema from a file, or says why it cannot.
pub fn read_schema(path: &Path) -> Result<Value, String> {
    let metadata = fs::metadata(path).map_err(|error| error.to_string())?;
    if !metadata.is_file() || metadata.len() > MAX_FILE {
        return Err("it must be a file of at most 1 MiB".into());
    }
    match encoding_rs::UTF_8.decode(&fs::read(path).map_err(|error| error.to_string())?) {
        (text, _, false) => serde_json::from_str(&text).map_err(|error| error.to_string()),
        (.., true) => Err("save it as UTF-8".into()),
    }
}

/// Models put JSON in a Markdown code fence even when told not to.
fn unfenced(answer: &str) -> &str {
    let fenced = answer.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    fenced.and_then(|rest| rest.split_once('\n')).map_or(answer, |(_language, json)| json)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn an_answer_may_be_fenced_but_must_fit() {
        let schema = json!({"properties": {"count": {"type": "integer"}}});
        let schema = AnswerSchema::load(&Schema::Inline(schema)).unwrap();
        assert_eq!(schema.read("```json\n{\"count\": 3}\n```\n"), Ok(json!({"count": 3})));
        assert!(schema.read(r#"{"count": "many"}"#).unwrap_err().starts_with("at `/count`"));
        assert!(schema.read("Three.").unwrap_err().starts_with("it is not JSON"));
    }
}
