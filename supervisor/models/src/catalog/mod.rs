//! Which models there are, given the settings, the config tables and the keys that are set.

mod credentials;
mod model;
mod prices;
mod providers;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ganger_protocol::config::{ProviderConfig, Tables};
use ganger_protocol::settings::Settings;
use ganger_protocol::value::Wire;
use reqwest::Url;

pub use credentials::{hide_credentials, hides_credentials};
use model::{Facts, Key};
pub use model::{KeyOrigin, KeySource, Model};
use prices::Listing;
use providers::{COMPATIBLE, PROVIDERS, Provider, everything_at};

use crate::wire;

const OWN_KEY: &str = "GANGER_API_KEY";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    #[error(
        "no model is set: set a provider's key, such as ANTHROPIC_API_KEY, OPENAI_API_KEY or \
         DEEPSEEK_API_KEY, or name a model with --model PROVIDER/ID"
    )]
    NoModel,
    #[error("the model `{name}` does not name a provider: write PROVIDER/ID, with one of {known}")]
    UnknownProvider { name: String, known: String },
    #[error("there is no key for {name}: set {variables} in the environment or in .env")]
    NoKey { name: String, variables: String },
    #[error("{variable} holds a space or another character that no key has: set it again")]
    MalformedKey { variable: String },
    #[error("{name} has no endpoint: set base-url, as in --base-url http://localhost:8080/v1")]
    NoBaseUrl { name: String },
    #[error("the base-url of {name} is not an http or https URL, like http://localhost:8080/v1")]
    BadBaseUrl { name: String },
    #[error(
        "max-cost cannot be kept, because the price of {name} is unknown: give its `input` and \
         `output` under [prices.\"{name}\"] in config.toml, or use max-tokens"
    )]
    Unpriced { name: String },
    #[error("[prices.\"{name}\"] must hold US dollars for a million tokens, none below 0")]
    BadPrice { name: String },
}

#[derive(Clone)]
pub struct Catalog {
    settings: Settings,
    tables: Tables,
    /// The key variables that are set, in order of priority.
    keys: [(KeySource, BTreeMap<String, String>); 2],
}

impl Catalog {
    /// `env` is the process environment and `dotenv` the project's `.env`, which it overrides.
    pub fn new(
        settings: &Settings,
        tables: &Tables,
        env: &BTreeMap<String, String>,
        dotenv: &BTreeMap<String, String>,
    ) -> Self {
        let keys_in = |variables: &BTreeMap<String, String>| {
            let set = |name: &str| Some((name.to_owned(), variables.get(name)?.trim().to_owned()));
            key_variables(tables).filter_map(set).filter(|(_, key)| !key.is_empty()).collect()
        };
        let keys = [(KeySource::Environment, keys_in(env)), (KeySource::Dotenv, keys_in(dotenv))];
        Self { settings: settings.clone(), tables: tables.clone(), keys }
    }

    /// Every variable that may hold a model key.
    pub fn key_variables(&self) -> BTreeSet<String> {
        key_variables(&self.tables).map(str::to_owned).collect()
    }

    /// Each key that is set, with every address that some model could send it to.
    pub fn key_destinations(&self) -> BTreeSet<(KeyOrigin, String)> {
        let destinations = |provider| {
            let (key, endpoints) =
                (self.key(provider, provider).ok()??, self.endpoints(provider, provider).ok()?);
            Some(
                endpoints
                    .into_iter()
                    .map(move |(_, url)| (key.origin.clone(), model::address(&url))),
            )
        };
        self.providers().filter_map(destinations).flatten().collect()
    }

    /// The model of the first provider whose key is set.
    pub fn default_model(&self) -> Option<String> {
        self.keys.iter().find_map(|(_, keys)| {
            let has_key =
                |p: &&Provider| self.variables_of(p.name).iter().any(|&v| keys.contains_key(v));
            let mut usable = PROVIDERS.iter().filter(has_key);
            usable.find_map(|p| Some(format!("{}/{}", p.name, p.default_model?)))
        })
    }

    /// A fallback order; with no names, the default model.
    pub fn resolve_all(&self, names: &[String]) -> Result<Vec<Model>, ModelError> {
        if names.is_empty() {
            return Ok(vec![self.resolve(&self.default_model().ok_or(ModelError::NoModel)?)?]);
        }
        names.iter().map(|name| self.resolve(name)).collect()
    }

    pub fn resolve(&self, name: &str) -> Result<Model, ModelError> {
        let (provider, id) = self.split(name)?;
        let name = format!("{provider}/{id}");
        let mut config = named(&self.tables.models, &name).cloned().unwrap_or_default();
        if self.is_main(provider) {
            let Settings { context_window, output_limit, .. } = self.settings;
            config.context_window = context_window.or(config.context_window);
            config.output_limit = output_limit.or(config.output_limit);
        }
        let price = named(&self.tables.prices, &name).copied();
        if price.is_some_and(|price| !prices::is_sound(&price)) {
            return Err(ModelError::BadPrice { name });
        }
        let price_list = known(provider).and_then(|known| known.price_list.as_ref());
        let model = Model(Arc::new(Facts {
            endpoints: self.endpoints(provider, &name)?,
            key: self.key(provider, &name)?,
            listing: price_list.map(|list| Listing::new(list, id)),
            provider: provider.to_owned(),
            id: id.to_owned(),
            name,
            config,
            price,
            refused_max_tokens: false.into(),
        }));
        if self.settings.max_cost.is_some() && !model.is_priced() {
            return Err(ModelError::Unpriced { name: model.name().to_owned() });
        }
        Ok(model)
    }

    fn providers(&self) -> impl Iterator<Item = &str> {
        let own = self.tables.providers.keys().map(String::as_str);
        PROVIDERS.iter().map(|p| p.name).chain(own.filter(|name| known(name).is_none()))
    }

    fn split<'a>(&'a self, name: &'a str) -> Result<(&'a str, &'a str), ModelError> {
        let (written, id) = name.trim().split_once('/').unwrap_or_default();
        match self.providers().find(|provider| provider.eq_ignore_ascii_case(written)) {
            Some(provider) if !id.is_empty() => Ok((provider, id)),
            _ => {
                let known = self.providers().collect::<Vec<_>>().join(", ");
                Err(ModelError::UnknownProvider { name: name.to_owned(), known })
            }
        }
    }

    /// `base-url`, `GANGER_API_KEY` and the like describe the provider of the first `model`. Were
    /// they to hold for a fallback too, one provider would be sent another's key.
    fn is_main(&self, provider: &str) -> bool {
        let first = self.settings.model.as_ref().and_then(|names| names.0.first());
        first.is_none_or(|name| self.split(name).is_ok_and(|(main, _)| main == provider))
    }

    fn config(&self, provider: &str) -> Option<&ProviderConfig> {
        named(&self.tables.providers, provider)
    }

    fn endpoints(&self, provider: &str, name: &str) -> Result<Vec<(Wire, Url)>, ModelError> {
        let ProviderConfig { mut base_url, mut wire, endpoints: more, .. } =
            self.config(provider).cloned().unwrap_or_default();
        if self.is_main(provider) || (provider == COMPATIBLE && base_url.is_none()) {
            base_url = self.settings.base_url.clone().or(base_url);
            wire = self.settings.wire.or(wire);
        }
        let usual = known(provider).map_or(&[][..], |p| p.endpoints);
        let mut bases = match (base_url.as_deref(), wire, usual.first()) {
            (Some(url), Some(wire), _) => vec![(wire, url)],
            (Some(url), None, None) => everything_at(url).to_vec(),
            // Only the wires that share the usual base URL move with it.
            (Some(url), None, Some((_, first))) => {
                usual.iter().filter(|(_, base)| base == first).map(|&(w, _)| (w, url)).collect()
            }
            (None, Some(wire), Some(&(_, first))) if usual.iter().all(|(w, _)| *w != wire) => {
                vec![(wire, first)]
            }
            (None, ..) => usual.to_vec(),
        };
        let preferred = wire.or(bases.first().map(|(wire, _)| *wire));
        bases.retain(|(wire, _)| !more.contains_key(wire));
        bases.extend(more.iter().map(|(wire, url)| (*wire, url.as_str())));
        bases.sort_by_key(|(wire, _)| Some(*wire) != preferred);
        if bases.is_empty() {
            return Err(ModelError::NoBaseUrl { name: name.to_owned() });
        }
        let urls = bases.into_iter().map(|(wire, base)| Some((wire, endpoint(base, wire)?)));
        urls.collect::<Option<_>>().ok_or_else(|| ModelError::BadBaseUrl { name: name.to_owned() })
    }

    fn variables_of(&self, provider: &str) -> Vec<&str> {
        match self.config(provider).and_then(|config| config.key_variable.as_deref()) {
            Some(variable) => vec![variable],
            None => known(provider).map(|p| p.key_variables.to_vec()).unwrap_or_default(),
        }
    }

    fn key(&self, provider: &str, name: &str) -> Result<Option<Key>, ModelError> {
        let usual = self.variables_of(provider);
        let own = self.is_main(provider).then_some(OWN_KEY);
        let found = self.keys.iter().find_map(|(source, keys)| {
            let (variable, secret) =
                own.iter().chain(&usual).find_map(|&v| keys.get_key_value(v))?;
            let origin = KeyOrigin { variable: variable.clone(), source: *source };
            Some(Key { secret: secret.clone(), origin })
        });
        match found {
            Some(key) if !key.secret.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(ModelError::MalformedKey { variable: key.origin.variable })
            }
            None if !usual.is_empty() => {
                Err(ModelError::NoKey { name: name.to_owned(), variables: usual.join(" or ") })
            }
            found => Ok(found),
        }
    }
}

fn known(provider: &str) -> Option<&'static Provider> {
    PROVIDERS.iter().find(|known| known.name.eq_ignore_ascii_case(provider))
}

fn named<'a, T>(table: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    table.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

fn key_variables(tables: &Tables) -> impl Iterator<Item = &str> {
    let usual = PROVIDERS.iter().flat_map(|provider| provider.key_variables).copied();
    let own = tables.providers.values().filter_map(|provider| provider.key_variable.as_deref());
    usual.chain(own).chain([OWN_KEY])
}

/// People also paste a base URL with a closing slash, or with a wire's path already on it.
fn endpoint(base: &str, wire: Wire) -> Option<Url> {
    let mut url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let path = url.path().trim_end_matches('/');
    let root = wire::ALL.iter().find_map(|&w| path.strip_suffix(wire::path(w))).unwrap_or(path);
    url.set_path(&format!("{root}{}", wire::path(wire)));
    Some(url)
}
