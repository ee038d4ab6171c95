//! Generates `docs/schemas`. Only tests derive `JsonSchema`, so the product pays nothing for it.

use std::fs;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use crate::event::Event;
use crate::plan::{Plan, Task};
use crate::settings::{Key, Scope, Settings};
use crate::value::Shape;

/// One line of a jobs file.
struct Job;

/// Every setting also reads its text form.
fn setting(key: &Key) -> (String, Value) {
    let mut schema = match key.shape {
        Shape::Switch | Shape::One("CHOICE") => json!({"type": ["string", "boolean"]}),
        Shape::One("FILE") => json!({"type": ["string", "object"]}),
        Shape::One("TEXT") => json!({"type": "string"}),
        Shape::One(_) => json!({"type": ["string", "number"]}),
        Shape::Many(_) => json!({"type": ["string", "array"], "items": {"type": "string"}}),
    };
    schema["description"] = key.help.into();
    (key.name(), schema)
}

/// An object with its `own` keys, those of `work` one at a time, and the settings of `scopes`.
fn with_settings(own: Value, required: &str, work: &[&str], scopes: &[Scope]) -> Schema {
    let mut properties: Map<_, _> = own.as_object().cloned().unwrap();
    properties.extend(Settings::KEYS.iter().filter(|key| scopes.contains(&key.scope)).map(setting));
    let mut schema = json_schema!({
        "type": "object",
        "required": [required],
        "properties": properties,
        "additionalProperties": false,
    });
    if !work.is_empty() {
        schema.insert("oneOf".into(), work.iter().map(|key| json!({"required": [key]})).collect());
    }
    schema
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn tasks(generator: &mut SchemaGenerator) -> Value {
    json!({"type": "array", "minItems": 1, "items": generator.subschema_for::<Task>()})
}

macro_rules! schemas {
    ($($name:ident($generator:pat) => $schema:expr;)+) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )+};
}

schemas! {
    Task(_) => {
        let own = json!({
            "id": {"type": ["string", "number"]},
            "prompt": text("What an agent is to do"),
            "run": text("A shell command"),
            "needs": {"type": ["string", "number", "array"], "items": {"type": ["string", "number"]}},
        });
        with_settings(own, "id", &["prompt", "run"], &[Scope::Task])
    };
    Plan(generator) => {
        with_settings(json!({"tasks": tasks(generator)}), "tasks", &[], &[Scope::Run, Scope::Task])
    };
    Job(generator) => {
        let own = json!({
            "id": {"type": ["string", "number"]},
            "prompt": text("What an agent is to do"),
            "run": text("A shell command"),
            "goal": text("What a team is to do"),
            "tasks": tasks(generator),
            "cwd": text("The project; with `repo`, a folder inside it"),
            "repo": text("A repository to clone"),
            "ref": text("Its branch, tag or commit"),
            "meta": {"description": "Comes back unchanged in the result"},
        });
        with_settings(own, "id", &["prompt", "run", "goal", "tasks"], &[Scope::Run, Scope::Task])
    };
}

/// Rewrites a file that is out of date, and says whether it was.
fn renew<T: JsonSchema>(name: &str) -> bool {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let schema =
        serde_json::to_string_pretty(&generator.into_root_schema_for::<T>()).unwrap() + "\n";
    let path = format!("{}/../docs/schemas/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let stale = fs::read_to_string(&path).unwrap_or_default() != schema;
    if stale {
        fs::write(path, schema).unwrap();
    }
    stale
}

#[test]
fn the_schemas_in_the_docs_are_those_of_the_types() {
    let stale = [renew::<Plan>("plan"), renew::<Job>("job"), renew::<Event>("event")];
    assert_eq!(stale, [false; 3], "docs/schemas was out of date, and is rewritten: commit it");
}
