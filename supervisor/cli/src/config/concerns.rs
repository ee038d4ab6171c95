//! What a project's own files would do that needs the user's trust. Each is found by comparing
//! the settings that hold with those files and without them.

use std::collections::{BTreeMap, BTreeSet};

use ganger_models::{Catalog, KeyOrigin, KeySource};
use ganger_runtime::excess;

use super::layer::Layer;
use super::{DOTENV, Layers, With};

/// Each completes the sentence "its settings would".
pub(super) fn of(layers: &Layers) -> Vec<String> {
    if layers.project == Layer::default() && layers.dotenv == Layer::default() {
        return Vec::new();
    }
    let (own, asked) = (layers.all(With::Neither), layers.all(With::Both));
    let mut concerns = excess(&own.settings, &asked.settings, &layers.here.project);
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
