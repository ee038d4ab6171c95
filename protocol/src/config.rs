//! The tables of a config file, beside its settings.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::value::{Count, Names, Wire};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tables {
    pub workers: BTreeMap<String, WorkerConfig>,
    pub providers: BTreeMap<String, ProviderConfig>,
    /// By `PROVIDER/ID`.
    pub models: BTreeMap<String, ModelConfig>,
    /// By `PROVIDER/ID`.
    pub prices: BTreeMap<String, Price>,
    pub hooks: BTreeMap<String, HookConfig>,
}

/// `[hooks.NAME]`: shell commands that see the native worker's tool calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct HookConfig {
    /// As [`names`] reads them. Without any, all tools.
    #[serde(with = "as_setting")]
    pub tools: Option<Names>,
    pub before_tool: Option<String>,
    pub after_tool: Option<String>,
    pub on_tool_error: Option<String>,
    #[serde(with = "as_setting")]
    pub timeout: Option<Duration>,
}

/// A rule that ends in `*` names every tool that begins like it.
pub fn names(rule: &str, tool: &str) -> bool {
    rule.strip_suffix('*').map_or(rule == tool, |start| tool.starts_with(start))
}

/// For a field that is written as a setting of its type would be.
mod as_setting {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
    use serde_json::Value;

    use crate::value::SettingValue;

    pub(super) fn serialize<T: SettingValue, S: Serializer>(
        value: &Option<T>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        value.as_ref().map(T::write).serialize(serializer)
    }

    pub(super) fn deserialize<'de, T: SettingValue, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<T>, D::Error> {
        let read = Option::<Value>::deserialize(deserializer)?.as_ref().map(T::read).transpose();
        read.map_err(|expected| de::Error::custom(format!("it must be {expected}")))
    }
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
    #[serde(with = "as_setting")]
    pub context_window: Option<Count>,
    #[serde(with = "as_setting")]
    pub output_limit: Option<Count>,
    #[serde(with = "as_setting")]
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
