//! A model that can be called: where it is, its key, its limits and its price.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use ganger_protocol::config::{ModelConfig, Price};
use ganger_protocol::usage::Usage;
use ganger_protocol::value::Wire;
use reqwest::Url;

use super::prices::{self, Listing};
use super::providers::family;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyOrigin {
    pub variable: String,
    pub source: KeySource,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeySource {
    Environment,
    /// The project's `.env`.
    Dotenv,
}

/// Has no `Debug`, so that it cannot be printed by accident.
pub(super) struct Key {
    pub secret: String,
    pub origin: KeyOrigin,
}

pub(super) struct Facts {
    pub name: String,
    pub provider: String,
    pub id: String,
    /// The full URL of each wire, the preferred one first. Never empty.
    pub endpoints: Vec<(Wire, Url)>,
    pub key: Option<Key>,
    pub config: ModelConfig,
    pub price: Option<Price>,
    pub listing: Option<Listing>,
    /// Its server has said that it does not take `max_tokens`.
    pub refused_max_tokens: AtomicBool,
}

#[derive(Clone)]
pub struct Model(pub(super) Arc<Facts>);

impl Model {
    /// `PROVIDER/ID`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn provider(&self) -> &str {
        &self.0.provider
    }

    /// What the provider calls it.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The wires that it can be reached on, the preferred one first.
    pub fn wires(&self) -> impl Iterator<Item = Wire> {
        self.0.endpoints.iter().map(|(wire, _)| *wire)
    }

    pub fn speaks(&self, wire: Wire) -> bool {
        self.wires().any(|known| known == wire)
    }

    pub fn window(&self) -> u64 {
        let listed = || self.0.listing.as_ref()?.window();
        let set = self.0.config.context_window.map(|count| count.0);
        set.or_else(listed).unwrap_or_else(|| family(self.id()).window)
    }

    pub fn output_limit(&self) -> u64 {
        self.0.config.output_limit.map_or_else(|| family(self.id()).output_limit, |count| count.0)
    }

    pub fn images(&self) -> bool {
        self.0.config.images.unwrap_or_else(|| family(self.id()).images)
    }

    /// OpenAI's reasoning models do, and many other servers ignore the newer name for it.
    pub(crate) fn refuses_max_tokens(&self) -> bool {
        self.provider() == "openai"
            || (self.id().starts_with("gpt-") && !self.id().starts_with("gpt-oss"))
            || self.0.refused_max_tokens.load(Ordering::Relaxed)
    }

    pub(crate) fn note_refusal_of_max_tokens(&self) {
        self.0.refused_max_tokens.store(true, Ordering::Relaxed);
    }

    /// Qwen's `max_tokens` leaves reasoning out. These of its models take limits that count it.
    pub(crate) fn has_thinking_budget(&self) -> bool {
        let takes_them = || {
            let mut words = self.id().strip_prefix("qwen")?.split('-');
            let version: f64 = words.next()?.parse().ok()?;
            match words.next()? {
                "plus" | "flash" => Some(version >= 3.5),
                "max" => Some(version >= 3.7),
                _ => None,
            }
        };
        self.provider() == "qwen" && takes_them() == Some(true)
    }

    pub fn is_priced(&self) -> bool {
        self.cost(&Usage::default(), SystemTime::now()).is_some()
    }

    /// OpenRouter lists one price for a model, but bills that of the host that it picks for a call.
    pub(crate) fn goes_by_bills(&self) -> bool {
        self.provider() == "openrouter" && self.0.price.is_none()
    }

    /// `None` for a server that is called without a key.
    pub fn key_origin(&self) -> Option<&KeyOrigin> {
        self.0.key.as_ref().map(|key| &key.origin)
    }

    /// US dollars for one call made at that time.
    pub(crate) fn cost(&self, usage: &Usage, at: SystemTime) -> Option<f64> {
        match &self.0.price {
            Some(price) => Some(prices::cost_at(price, usage)),
            None => self.0.listing.as_ref()?.cost(usage, at),
        }
    }

    /// The wire that ganger itself uses.
    pub fn wire(&self) -> Wire {
        self.0.endpoints[0].0
    }

    /// The URL of a wire that it [speaks](Self::speaks).
    pub(crate) fn url(&self, wire: Wire) -> &Url {
        let found = self.0.endpoints.iter().find(|(known, _)| *known == wire);
        &found.unwrap_or(&self.0.endpoints[0]).1
    }

    /// The URL without the parts that may hold credentials.
    pub fn address(&self, wire: Wire) -> String {
        address(self.url(wire))
    }

    pub(crate) fn key(&self) -> Option<&str> {
        self.0.key.as_ref().map(|key| key.secret.as_str())
    }

    /// Providers quote the key in their errors. A very short one is a placeholder, not a secret.
    pub(crate) fn redact(&self, text: &str) -> String {
        match self.key() {
            Some(key) if key.len() >= 8 => text.replace(key, "[key]"),
            _ => text.to_owned(),
        }
    }
}

pub(super) fn address(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.name()).finish()
    }
}
