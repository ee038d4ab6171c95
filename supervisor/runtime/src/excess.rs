//! Whether settings from someone else, such as a cloned project or a request, go beyond the user's.

use std::path::{Component, Path};
use std::time::Duration;

use ganger_protocol::settings::{Key, Risk, Settings};
use ganger_protocol::value::SettingValue;
use serde_json::Value;

/// What `asked` would allow and `own` does not. Each completes the sentence "it would".
pub fn excess(own: &Settings, asked: &Settings, project: &Path) -> Vec<String> {
    let own = Settings::defaults().overlaid(own).to_map();
    let concern = |(key, asked): (&Key, Value)| {
        let (name, own) = (key.name(), own.get(&key.name()));
        match key.risk {
            _ if own == Some(&asked) => None,
            Risk::Widens if widens(&name, own, &asked, project) => {
                Some(format!("set {name} to {asked}"))
            }
            Risk::Ceiling if raises(&name, own, &asked) => Some(format!("raise {name} to {asked}")),
            // Whether an endpoint matters depends on the key that goes there.
            Risk::Widens | Risk::Ceiling | Risk::Endpoint | Risk::Harmless => None,
        }
    };
    asked.entries().filter_map(concern).collect()
}

fn widens(name: &str, own: Option<&Value>, asked: &Value, project: &Path) -> bool {
    match (name, own, asked) {
        (_, Some(Value::Array(own)), Value::Array(asked)) => {
            asked.iter().any(|item| !own.contains(item))
        }
        ("sandbox", Some(own), _) => own != "off" && asked != "namespaces",
        ("output-schema", _, Value::String(file)) => !is_plainly_inside(Path::new(file), project),
        ("output-schema", ..) => false,
        ("hitl", ..) => asked != "always" && own.is_some_and(|own| own != "auto"),
        ("auto-memory", ..) => asked == true,
        _ => true,
    }
}

/// With links followed, and not among the dot files, where a project keeps its secrets.
fn is_plainly_inside(file: &Path, project: &Path) -> bool {
    let hidden = |part: Component| part.as_os_str().as_encoded_bytes().starts_with(b".");
    let inside =
        |real: &Path| real.strip_prefix(project).is_ok_and(|p| !p.components().any(hidden));
    file.canonicalize().is_ok_and(|real| inside(&real))
}

fn raises(name: &str, own: Option<&Value>, asked: &Value) -> bool {
    let amount =
        |value: &Value| value.as_f64().or_else(|| Some(Duration::read(value).ok()?.as_secs_f64()));
    match own {
        Some(own) => amount(asked) > amount(own),
        // Time has no limit until one is set. Memory has one, which depends on the machine.
        None => name != "max-time",
    }
}
