//! The tables of a config file, beside its settings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::value::Wire;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tables {
    pub workers: BTreeMap<String, WorkerConfig>,
    pub providers: BTreeMap<String, ProviderConfig>,
    /// By `PROVIDER/ID`.
    pub models: BTreeMap<String, ModelConfig>,
    /// By `PROVIDER/ID`.
    pub prices: BTreeMap<String, Price>,
}

/// `[workers.NAME]`: a worker of the user's own, or changes to a known one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct WorkerConfig {
    pub protocol: Option<WorkerProtocol>,
    pub command: Vec<String>,
    pub model: Option<String>,
    pub inherit: Vec<Inherit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WorkerProtocol {
    Ganger,
    Pi,
    Codex,
    Claude,
    Acp,
}

/// A part of the user's own set-up of an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Inherit {
    Settings,
    Extensions,
    Skills,
    Login,
}

/// `[providers.NAME]`: a provider of the user's own, or changes to a known one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ProviderConfig {
    pub base_url: Option<String>,
    pub wire: Option<Wire>,
    /// Base URLs for further wires, for agents that speak only one.
    pub endpoints: BTreeMap<Wire, String>,
    /// The name of the variable that holds the key.
    pub key_variable: Option<String>,
}

/// `[models."PROVIDER/ID"]`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ModelConfig {
    pub context_window: Option<u64>,
    pub output_limit: Option<u64>,
    pub images: Option<bool>,
}

/// `[prices."PROVIDER/ID"]`, in US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}
