//! A SKILL.md: YAML between two lines of `---`, then the instructions.

use ganger_protocol::settings::canonical;
use ganger_protocol::value::{Names, SettingValue};
use serde_json::{Map, Value};

const MAX_NAME: usize = 64;
const MAX_DESCRIPTION: usize = 1024;

#[derive(Debug, Clone, PartialEq)]
pub struct Manifest {
    pub name: String,
    /// On one line.
    pub description: String,
    pub body: String,
    /// Names of tools. An MCP server is `mcp__SERVER__*`.
    pub requires: Vec<String>,
    /// Whether the model is told of it, or loads it only when the user names it.
    pub listed: bool,
    /// Where it strays from the common format, which other agents may hold against it.
    pub remarks: Vec<String>,
}

impl Manifest {
    pub(super) fn parse(text: &str, folder: &str) -> Result<Self, String> {
        let (front, body) = split(text)
            .ok_or("it must start with `name` and `description` between two lines of ---")?;
        let mut remarks = Vec::new();
        let fields = fields(front).or_else(|flaw| {
            remarks.push("the description should be quoted, as it is not valid YAML".into());
            fields(&with_description_quoted(front)).map_err(|_| flaw)
        })?;
        let field = |key: &str| fields.get(key).unwrap_or(&Value::Null);
        let description =
            String::read(field("description")).map_err(|_| "it needs a `description`")?;
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        if description.chars().count() > MAX_DESCRIPTION {
            remarks.push(format!("the description is over {MAX_DESCRIPTION} characters"));
        }
        let name = String::read(field("name")).ok().filter(|name| is_well_formed(name));
        if name.as_deref() != Some(folder) {
            remarks.push("`name` should be its folder's, in lower case with hyphens".into());
        }
        Ok(Self {
            name: name.unwrap_or_else(|| folder.replace(char::is_whitespace, "-")),
            description: description.chars().take(MAX_DESCRIPTION).collect(),
            body: body.trim().to_owned(),
            requires: requirements(field("requires"))?,
            listed: bool::read(field("disable-model-invocation")) != Ok(true),
            remarks,
        })
    }
}

fn split(text: &str) -> Option<(&str, &str)> {
    let (opening, rest) = text.trim_start().split_once('\n')?;
    let (front, closing) = rest.split_once("\n---").filter(|_| opening.trim_end() == "---")?;
    Some((front, closing.split_once('\n').unwrap_or_default().1))
}

fn fields(front: &str) -> Result<Map<String, Value>, String> {
    let fields: Map<String, Value> = serde_saphyr::from_str(front).map_err(|error| {
        let error = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        format!("its YAML cannot be read: {}", error.lines().next().unwrap_or_default())
    })?;
    Ok(fields.into_iter().map(|(key, value)| (canonical(&key), value)).collect())
}

/// Many published skills have a bare `: ` in their description, and other agents accept it.
fn with_description_quoted(front: &str) -> String {
    let quote = |line: &str| match line.strip_prefix("description:") {
        Some(text) => format!("description: {}\n", Value::from(text.trim())),
        None => format!("{line}\n"),
    };
    front.lines().map(quote).collect()
}

fn is_well_formed(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase())
    };
    name.chars().count() <= MAX_NAME && name.split('-').all(is_word)
}

fn requirements(requires: &Value) -> Result<Vec<String>, String> {
    let names = |value: &Value| match value {
        Value::Null => Ok(Vec::new()),
        _ => Names::read(value).map(|it| it.0).map_err(|it| format!("`requires` must be {it}")),
    };
    if !requires.is_object() {
        return names(requires);
    }
    let servers = names(&requires["mcp"])?.into_iter().map(|server| format!("mcp__{server}__*"));
    Ok(names(&requires["tools"])?.into_iter().chain(servers).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skill_that_strays_from_the_format_loads_with_remarks() {
        let text =
            "\n--- \nName: Green Tea\ndescription: Use when: thirsty\n---\nBoil.\n---\nPour.";
        let Manifest { name, description, body, remarks, .. } =
            Manifest::parse(text, "tea").unwrap();
        assert_eq!([name, description, body], ["tea", "Use when: thirsty", "Boil.\n---\nPour."]);
        assert_eq!(remarks.len(), 2);
    }
}
