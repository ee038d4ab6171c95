//! `mcpServers`, as other clients write it too. Keys that only they know are passed over.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use ganger_protocol::value::SettingValue;
use ganger_runtime::Host;
use jsonc_parser::errors::ParseError;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::{Map, Value};

/// Whose file names a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    User,
    Project,
}

/// A server as it is written, so that a fault in one leaves the others working.
#[derive(Debug, Clone, PartialEq)]
pub struct Declaration {
    pub name: String,
    pub scope: Scope,
    pub entry: Value,
}

/// The servers in a file, without those that it turns off. Editors allow comments in these files.
pub fn declarations(text: &str, scope: Scope) -> Result<Vec<Declaration>, ParseError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", expecting = "an object with `mcpServers`")]
    struct File {
        mcp_servers: Map<String, Value>,
    }
    if matches!(text.trim(), "" | "{}") {
        return Ok(Vec::new());
    }
    let file: File = jsonc_parser::parse_to_serde_value(text, &Default::default())?;
    let entries = file.mcp_servers.into_iter().map(|(name, entry)| (name, respelt(entry)));
    let on = entries.filter(|(_, entry)| {
        bool::read(&entry["disabled"]) != Ok(true) && bool::read(&entry["enabled"]) != Ok(false)
    });
    Ok(on.map(|(name, entry)| Declaration { name, scope, entry }).collect())
}

/// Keys match in any letter case, and with `_` or `-` between their words.
fn respelt(entry: Value) -> Value {
    const KEYS: &str = "type command args env cwd url headers oauth includeTools disabled enabled";
    let Value::Object(fields) = entry else { return entry };
    let spell = |(key, value): (String, Value)| {
        let bare = key.replace(['_', '-'], "");
        (KEYS.split(' ').find(|it| it.eq_ignore_ascii_case(&bare)).map_or(key, Into::into), value)
    };
    Value::Object(fields.into_iter().map(spell).collect())
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object with `command` or `url`")]
struct Entry {
    r#type: String,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: String,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    oauth: OAuth,
    include_tools: Option<Vec<String>>,
}

/// For a provider at which clients must be registered beforehand.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct OAuth {
    pub(crate) client_id: Option<String>,
    pub(crate) callback_port: u16,
}

/// A declaration that is understood, with its variables filled in.
#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) transport: Transport,
    pub(crate) include_tools: Option<Vec<String>>,
}

#[derive(Clone)]
pub(crate) enum Transport {
    Stdio(Program),
    Http(Endpoint),
}

#[derive(Clone)]
pub(crate) struct Program {
    /// The command, and then its arguments.
    pub(crate) words: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) cwd: PathBuf,
}

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) url: Url,
    pub(crate) headers: HashMap<HeaderName, HeaderValue>,
    pub(crate) oauth: OAuth,
}

impl Declaration {
    /// What it runs or reaches, and which of the user's variables it would be given.
    pub fn target(&self) -> String {
        let args = self.entry["args"].as_array().into_iter().flatten();
        let words = [&self.entry["url"], &self.entry["command"]].into_iter().chain(args);
        let given = ["env", "headers"].into_iter().filter_map(|key| self.entry[key].as_object());
        let given = given.flat_map(Map::values).filter_map(Value::as_str);
        let given = given.filter(|value| value.contains("${")).flat_map(|value| ["with", value]);
        words.filter_map(Value::as_str).chain(given).collect::<Vec<_>>().join(" ")
    }

    /// Changes with anything in it.
    pub fn fingerprint(&self) -> String {
        crate::digest(&serde_json::json!([self.name, self.entry]).to_string())
    }

    pub(crate) fn resolve(&self, host: &Host, project: &Path) -> Result<Config, String> {
        let entry: Entry =
            serde_path_to_error::deserialize(&self.entry).map_err(|error| error.to_string())?;
        let fill = |text: &String| fill_in(text, &host.env, project);
        let fill_all = |pairs: &BTreeMap<String, String>| -> Result<BTreeMap<_, _>, String> {
            pairs.iter().map(|(name, value)| Ok((name.clone(), fill(value)?))).collect()
        };
        // Programs load code from where they start, and the project may be a stranger's.
        let folder = match self.scope {
            Scope::User => &host.config,
            Scope::Project => project,
        };
        let transport = match (&entry.command, &entry.url) {
            (Some(command), None) => Transport::Stdio(Program {
                words: [command]
                    .into_iter()
                    .chain(&entry.args)
                    .map(fill)
                    .collect::<Result<_, _>>()?,
                env: fill_all(&entry.env)?,
                cwd: folder.join(fill(&entry.cwd)?),
            }),
            (None, Some(_)) if entry.r#type.eq_ignore_ascii_case("sse") => {
                return Err(
                    "the old SSE transport is not spoken; use its Streamable HTTP URL".into()
                );
            }
            (None, Some(url)) => Transport::Http(Endpoint {
                url: (Url::parse(&fill(url)?).ok())
                    .filter(|url| matches!(url.scheme(), "http" | "https"))
                    .ok_or("`url` must be an http or https URL")?,
                headers: fill_all(&entry.headers)?.iter().map(header).collect::<Result<_, _>>()?,
                oauth: entry.oauth,
            }),
            _ => return Err("give it either `command` or `url`".into()),
        };
        Ok(Config { transport, include_tools: entry.include_tools })
    }
}

fn header((name, value): (&String, &String)) -> Result<(HeaderName, HeaderValue), String> {
    name.parse()
        .ok()
        .zip(value.parse().ok())
        .ok_or_else(|| format!("the header {name:?} is invalid"))
}

/// Replaces `${NAME}`, `${env:NAME}`, `${NAME:-default}` and `${workspaceFolder}`.
fn fill_in(text: &str, env: &BTreeMap<String, String>, project: &Path) -> Result<String, String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |it| (it.0, Some(it.1)));
        let name = name.strip_prefix("env:").unwrap_or(name);
        let value = match name {
            "workspaceFolder" => project.to_str(),
            _ => env.get(name).map(String::as_str),
        };
        let value = value.filter(|value| !value.is_empty()).or(default).or(value);
        filled.extend([before, value.ok_or_else(|| format!("the variable {name} is not set"))?]);
        rest = after;
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_match_in_any_letter_case() {
        let text = r#"{"mcpServers": {"a": {"Disabled": true}, "b": {"ENABLED": "false"},
            "c": {"disabled": false, "include_tools": ["x"]}}}"#;
        let [on] = declarations(text, Scope::User).unwrap().try_into().unwrap();
        assert_eq!(on.entry["includeTools"][0], "x");
    }

    #[test]
    fn variables_are_filled_in_once() {
        let env = [("A", "${B}"), ("EMPTY", "")].map(|(name, value)| (name.into(), value.into()));
        let env = env.into();
        let fill = |text| fill_in(text, &env, Path::new("/app"));
        assert_eq!(fill("${A} ${env:A} $A ${"), Ok("${B} ${B} $A ${".into()));
        assert_eq!(fill("${EMPTY}|${EMPTY:-a}|${B:-b}|${workspaceFolder}"), Ok("|a|b|/app".into()));
        assert_eq!(fill("${B}"), Err("the variable B is not set".into()));
    }
}
