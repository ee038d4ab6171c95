//! Recording what each agent prints, for the tests to replay.

use std::fs;
use std::path::Path;
use std::time::Duration;

use ganger_testkit::*;

use crate::alone;
use crate::cases::Case;

/// Fields that hold a vendor's own prompts, or lists of its tools and commands.
const VENDORS_OWN: [&str; 7] = [
    "authMethods",
    "availableCommands",
    "configOptions",
    "sections",
    "systemPrompt",
    "tools",
    "toolsAdded",
];

pub(crate) fn traces(peer: Peer) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents/traces").join(peer.name);
    fs::create_dir_all(&folder).unwrap();
    for case in [Case::Success, Case::Http401, Case::Length, Case::Cut] {
        let (project, model) = case.stage(peer);
        let ending = alone::run(peer, &project, &model, Duration::from_secs(20));
        if ending.status.is_none() {
            println!("{} never ends after {case:?}, so there is no trace", peer.name);
            continue;
        }
        let root = project.path("").trim_end_matches('/').trim_end_matches("/project").to_owned();
        let lines = ending.events.into_iter().map(|event| format!("{}\n", stripped(event)));
        let name = format!("{case:?}.jsonl").to_lowercase();
        fs::write(folder.join(name), lines.collect::<String>().replace(&root, "")).unwrap();
    }
}

fn stripped(value: Value) -> Value {
    if value["role"] == "system" {
        return json!({"role": "system"});
    }
    if value["type"] == "system" {
        return json!({"type": "system", "subtype": value["subtype"]});
    }
    if value["isSynthetic"] == true {
        return json!({"type": value["type"], "isSynthetic": true});
    }
    match value {
        Value::Array(items) => items.into_iter().map(stripped).collect(),
        Value::Object(fields) => (fields.into_iter())
            .filter(|(name, _)| !VENDORS_OWN.contains(&name.as_str()))
            .map(|(name, value)| (name, stripped(value)))
            .collect(),
        other => other,
    }
}
