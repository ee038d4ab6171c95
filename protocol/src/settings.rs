//! Every setting, declared once. Flags, variables, config keys and plan keys all come from the
//! table at the end of this file.

mod provider;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Map, Value};

pub use self::provider::provider_of;
use crate::keys::{Entries, distinct};
use crate::value::{
    Bytes, Count, Dollars, Names, Oversight, Review, SandboxChoice, Schema, SettingValue, Shape,
    Wire,
};

#[derive(Debug, Clone, Copy)]
pub struct Key {
    field: &'static str,
    pub help: &'static str,
    pub shape: Shape,
    pub scope: Scope,
    pub risk: Risk,
}

impl Key {
    /// The name in flags and files: `max-cost`.
    pub fn name(&self) -> String {
        self.field.replace('_', "-")
    }

    /// The name in the environment: `GANGER_MAX_COST`.
    pub fn variable(&self) -> String {
        format!("GANGER_{}", self.field.to_uppercase())
    }
}

/// The smallest part of a run that can have a value of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Run,
    Task,
}

/// What a cloned project could do to its user with a setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Risk {
    Harmless,
    /// Opens the sandbox, or reads a file outside it.
    Widens,
    /// Lets a run spend more, if it is raised.
    Ceiling,
    /// Decides where a key is sent.
    Endpoint,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum SettingError {
    #[error("unknown key `{key}`{}", did_you_mean(.nearest))]
    Unknown { key: String, nearest: Option<String> },
    #[error("`{key}` must be {expected}, not {found}")]
    Invalid { key: String, expected: String, found: String },
    #[error("`{0}` is given twice; keep one")]
    Repeated(String),
}

/// What other runners of tasks call a plan's keys.
const OTHER_TOOLS_WORDS: &[(&str, &str)] = &[
    ("after", "needs"),
    ("command", "run"),
    ("dependencies", "needs"),
    ("depends-on", "needs"),
    ("steps", "tasks"),
];

fn did_you_mean(nearest: &Option<String>) -> String {
    nearest.as_ref().map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

impl SettingError {
    /// `key` is neither a setting nor one of `others`, the further keys allowed where it stood.
    pub fn unknown(key: &str, others: &[&str]) -> Self {
        let names = Settings::KEYS.iter().map(Key::name).chain(others.iter().map(|&o| o.into()));
        let nearest = names
            .map(|name| (strsim::damerau_levenshtein(&name, key), name))
            .min()
            .filter(|(distance, _)| *distance <= key.len().div_ceil(3))
            .map(|(_, name)| name);
        let known_as =
            OTHER_TOOLS_WORDS.iter().find(|(word, ours)| *word == key && others.contains(ours));
        Self::Unknown { key: key.to_owned(), nearest: known_as.map(|it| it.1.into()).or(nearest) }
    }
}

/// Keys match in any letter case, and with `_` for `-`.
pub fn canonical(key: &str) -> String {
    key.trim().to_lowercase().replace('_', "-")
}

/// Reads the value of `key`. Null, as in a YAML key with nothing after it, leaves it unset.
pub fn read<T: SettingValue>(key: &str, value: &Value) -> Result<Option<T>, SettingError> {
    let invalid =
        |expected| SettingError::Invalid { key: key.into(), expected, found: value.to_string() };
    (!value.is_null()).then(|| T::read(value).map_err(invalid)).transpose()
}

macro_rules! settings {
    ($(#[doc = $help:literal] $field:ident: $type:ty $(= $default:expr)?, $scope:ident, $risk:ident;)+) => {
        /// One layer of settings. A setting that has a default is read through its method.
        #[derive(Debug, Clone, Default, PartialEq)]
        pub struct Settings {
            $(#[doc = $help] pub $field: Option<$type>,)+
        }

        impl Settings {
            pub const KEYS: &[Key] = &[$(Key {
                field: stringify!($field),
                help: $help.trim_ascii(),
                shape: <$type as SettingValue>::SHAPE,
                scope: Scope::$scope,
                risk: Risk::$risk,
            }),+];

            /// The layer below all others.
            pub fn defaults() -> Self {
                Self { $($field: None$(.or(Some($default)))?,)+ }
            }

            /// `others` are the keys that the caller has dealt with itself, for suggestions.
            pub fn set(&mut self, key: &str, value: &Value, others: &[&str]) -> Result<(), SettingError> {
                let key = canonical(key);
                match key.replace('-', "_").as_str() {
                    $(stringify!($field) => self.$field = read(&key, value)?,)+
                    _ => return Err(SettingError::unknown(&key, others)),
                }
                Ok(())
            }

            /// The settings that this layer sets.
            pub fn entries(&self) -> impl Iterator<Item = (&'static Key, Value)> {
                let values = [$(self.$field.as_ref().map(SettingValue::write)),+];
                Self::KEYS.iter().zip(values).filter_map(|(key, value)| Some((key, value?)))
            }

            /// This layer with `later` on top.
            #[must_use]
            pub fn overlaid(&self, later: &Self) -> Self {
                Self { $($field: later.$field.as_ref().or(self.$field.as_ref()).cloned(),)+ }
            }

            $($(
                #[doc = $help]
                pub fn $field(&self) -> $type {
                    self.$field.clone().unwrap_or_else(|| $default)
                }
            )?)+
        }
    };
}

impl Settings {
    /// The values that can be a URL, and so can hold a password.
    pub fn urls_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.base_url.iter_mut().chain(&mut self.web_search)
    }

    pub fn is_read_only(&self) -> bool {
        self.writes.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn to_map(&self) -> Map<String, Value> {
        self.entries().map(|(key, value)| (key.name(), value)).collect()
    }
}

impl Serialize for Settings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_map().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut settings = Self::default();
        let Entries(entries) = Entries::deserialize(deserializer)?;
        distinct(entries.iter().map(|(key, _)| key)).map_err(de::Error::custom)?;
        for (key, value) in entries {
            settings.set(&key, &value, &[]).map_err(de::Error::custom)?;
        }
        Ok(settings)
    }
}

const GIB: u64 = 1 << 30;

settings! {
    /// The model, as PROVIDER/ID; a list is a fallback order
    model: Names, Task, Endpoint;
    /// The model that plans, if not `model`
    planner_model: Names, Run, Endpoint;
    /// The model that reviews, if not `model`
    reviewer_model: Names, Task, Endpoint;
    /// The model that ranks code by meaning, for `search_code`
    embedding_model: String, Run, Endpoint;
    /// The endpoint of `model`, with its /v1
    base_url: String, Run, Endpoint;
    /// The endpoint's format: chat, messages or responses
    wire: Wire, Run, Harmless;
    /// The model's window, in tokens
    context_window: Count, Run, Harmless;
    /// The most tokens that the model may write in one turn
    output_limit: Count, Run, Harmless;
    /// Repeats of a model call after a passing fault
    model_retries: u32 = 5, Task, Ceiling;
    /// How long to wait for a spent quota before pausing
    wait_for_quota: Duration, Run, Harmless;

    /// Workers at once
    jobs: Count = Count(8), Run, Harmless;
    /// The agent that does a task; a list is a fallback order
    worker: Names = Names(vec!["native".into()]), Task, Harmless;
    /// Attempts at once; the first that is accepted wins
    race: Count = Count(1), Task, Harmless;
    /// More tries for each worker after rejected work
    retries: u32, Task, Harmless;
    /// Times that the planner may plan again after a failure
    replans: u32 = 2, Run, Harmless;

    /// A shell command that must pass
    check: String, Task, Harmless;
    /// Run a task's check again on the final tree
    recheck: bool = true, Task, Harmless;
    /// A shell command that installs dependencies; what it makes never lands
    setup: String, Run, Harmless;
    /// Globs under which a task must change something
    writes: Vec<String>, Task, Harmless;
    /// Globs that a task must not change
    protect: Vec<String> = Vec::new(), Task, Harmless;
    /// Globs of the tests, which an agent may not weaken
    tests: Vec<String>, Task, Harmless;
    /// When a model reviews an agent's changes: auto, always or never
    review: Review, Task, Harmless;
    /// A JSON Schema that the answer must fit
    output_schema: Schema, Task, Widens;
    /// Count a run that no check proved as a failure
    require_verified: bool = false, Run, Harmless;

    /// Land the changes when the run succeeds
    apply: bool = true, Run, Harmless;
    /// Land on this new branch, one commit for each task, and leave the working tree alone
    branch: String, Run, Harmless;

    /// Tell an agent of the errors that a language server finds in its edits
    diagnostics: bool = true, Task, Harmless;
    /// Time for one attempt
    timeout: Duration = Duration::from_mins(60), Task, Ceiling;
    /// Silence from a model, or from an agent with no tool running
    idle_timeout: Duration = Duration::from_mins(5), Task, Harmless;
    /// Model turns in one attempt
    max_turns: Count = Count(500), Task, Ceiling;
    /// Tokens for the whole run, not counting cache reads
    max_tokens: Count = Count(50_000_000), Run, Ceiling;
    /// US dollars for the whole run
    max_cost: Dollars = Dollars(20.0), Run, Ceiling;
    /// Time for the whole run
    max_time: Duration, Run, Ceiling;

    /// Offer skills to the native worker
    skills: bool = true, Run, Harmless;
    /// Let a verified run save a few facts unasked
    auto_memory: bool = false, Run, Widens;
    /// The search engine: duckduckgo, brave, or the URL of a SearXNG server
    web_search: String, Run, Widens;
    /// MCP tools that may run without an approval; a trailing * stands for any rest
    allow_tool: Names = Names::default(), Task, Widens;
    /// When a person is asked: auto (to leave the sandbox), always (to write or run) or never
    hitl: Oversight = Oversight::Auto, Run, Widens;

    /// The sandbox: auto, namespaces, landlock or off
    sandbox: SandboxChoice = SandboxChoice::Auto, Run, Widens;
    /// Network access: HOST, *.DOMAIN, localhost:PORT, unix:PATH or registries
    allow_net: Names = Names::default(), Task, Widens;
    /// More paths that workers may read
    allow_read: Vec<PathBuf> = Vec::new(), Task, Widens;
    /// More paths that workers may write, in place
    allow_write: Vec<PathBuf> = Vec::new(), Task, Widens;
    /// Names of variables to pass in, from the environment or .env
    env: Names = Names::default(), Task, Widens;
    /// Memory for one attempt; by default, three quarters of the machine's
    max_memory: Bytes, Task, Ceiling;
    /// Processes at once in one attempt
    max_processes: Count = Count(4096), Task, Ceiling;
    /// Bytes that one attempt may leave on disk
    max_disk: Bytes = Bytes(100 * GIB), Task, Ceiling;
    /// Bytes that one attempt may print
    max_output: Bytes = Bytes(4 * GIB), Task, Ceiling;

    /// How long to keep runs that hold no unlanded work
    keep_for: Duration = Duration::from_hours(30 * 24), Run, Widens;
    /// How much room those runs may take
    keep_size: Bytes = Bytes(5 * GIB), Run, Widens;
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn settings(value: Value) -> Result<Settings, String> {
        serde_json::from_value(value).map_err(|error| error.to_string())
    }

    #[test]
    fn a_later_layer_wins_only_where_it_speaks() {
        let earlier = settings(json!({"jobs": 2, "Max_Cost": "$5"})).unwrap();
        let both = earlier.overlaid(&settings(json!({"jobs": "3"})).unwrap());
        assert_eq!((both.jobs(), both.max_cost(), both.race()), (Count(3), Dollars(5.0), Count(1)));
    }

    #[test]
    fn a_layer_survives_the_journal() {
        let layer =
            json!({"timeout": "1m 30s", "writes": [], "review": "never", "max-disk": "1GB"});
        let layer = settings(layer).unwrap();
        assert_eq!(settings(serde_json::to_value(&layer).unwrap()), Ok(layer));
    }

    #[test]
    fn errors_name_the_key() {
        assert_eq!(
            settings(json!({"max-cots": 5})).unwrap_err(),
            "unknown key `max-cots`; did you mean `max-cost`?"
        );
        assert_eq!(
            settings(json!({"wire": "rest"})).unwrap_err(),
            "`wire` must be one of chat, messages, responses, not \"rest\""
        );
    }
}
