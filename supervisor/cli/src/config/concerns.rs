//! What a project's own files would do that needs the user's trust. Each is found by comparing
//! the settings that hold with those files and without them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};
use std::time::Duration;

use ganger_models::{Catalog, KeyOrigin, KeySource};
use ganger_protocol::settings::{Key, Risk, Settings};
use ganger_protocol::value::SettingValue;
use serde_json::Value;

use super::layer::Layer;
use super::{DOTENV, Layers, With};

/// Each completes the sentence "its settings would".
pub(super) fn of(layers: &Layers) -> Vec<String> {
    if layers.project == Layer::default() && layers.dotenv == Layer::default() {
        return Vec::new();
    }
    let (own, asked) = (layers.all(With::Neither), layers.all(With::Both));
    let mut concerns = settings(&own.settings, &asked.settings, &layers.here.project);
    concerns.extend(keys(layers, &own, &asked));
    // A worker's program is made readable wherever it is, and may be given the user's login.
    let workers = changed(&own.tables.workers, &asked.tables.workers);
    concerns.extend(workers.map(|name| format!("define the worker {name:?}")));
    let hooks = changed(&own.tables.hooks, &asked.tables.hooks);
    concerns.extend(hooks.map(|name| format!("run the hook {name:?} outside the sandbox")));
    let prices = changed(&own.tables.prices, &asked.tables.prices);
    concerns
        .extend(prices.map(|name| format!("set the price of {name:?}, which max-cost goes by")));
    concerns
}

fn changed<'a, T: PartialEq>(
    own: &'a BTreeMap<String, T>,
    asked: &'a BTreeMap<String, T>,
) -> impl Iterator<Item = &'a String> {
    asked.iter().filter(|(name, entry)| own.get(*name) != Some(entry)).map(|(name, _)| name)
}

fn settings(own: &Settings, asked: &Settings, project: &Path) -> Vec<String> {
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

/// A file may choose where its own key goes, but no other: not the environment's, and for the
/// config, not the one that the user has put in `.env`.
fn keys(layers: &Layers, own: &Layer, asked: &Layer) -> BTreeSet<String> {
    let destinations = |layer: &Layer| {
        let (env, dotenv) = (&layers.here.host().env, &layers.dotenv_variables);
        Catalog::new(&layer.settings, &layer.tables, env, dotenv).key_destinations()
    };
    let by_the_user = destinations(own);
    let by_dotenv = destinations(&layers.all(With::Dotenv));
    let concern = |destination @ (key, url): &(KeyOrigin, String)| {
        let (chosen, place) = match key.source {
            KeySource::Environment => (false, "the environment"),
            KeySource::Dotenv => (by_dotenv.contains(destination), DOTENV),
        };
        let server = url.split('/').take(3).collect::<Vec<_>>().join("/");
        (!chosen && !by_the_user.contains(destination))
            .then(|| format!("send {} from {place} to {server}", key.variable))
    };
    destinations(asked).iter().filter_map(concern).collect()
}
