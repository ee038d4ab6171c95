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
        let fields = fields(front).or_else(|_| fields_one_by_one(front, &mut remarks))?;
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
            requires: requirements(field("requires"), &mut remarks)?,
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
    Ok(with_canonical_keys(fields))
}

fn with_canonical_keys(fields: Map<String, Value>) -> Map<String, Value> {
    fields.into_iter().map(|(key, value)| (canonical(&key), value)).collect()
}

/// Many published skills have a value that is not YAML, such as one with a bare `: ` in it. Other
/// agents take that as plain text.
fn fields_one_by_one(front: &str, remarks: &mut Vec<String>) -> Result<Map<String, Value>, String> {
    let (lines, mut all) = (Vec::from_iter(front.lines()), Map::new());
    for entry in lines.chunk_by(|_, next| key_of(next).is_none()) {
        let text = entry.join("\n");
        match (fields(&text), key_of(entry[0])) {
            (Ok(field), _) => all.extend(field),
            (Err(flaw), Some(key)) if canonical(key) == "requires" => return Err(flaw),
            (Err(_), Some(key)) => {
                remarks.push(format!("`{key}` should be quoted, as it is not valid YAML"));
                all.insert(canonical(key), text[key.len() + 1..].trim().into());
            }
            (Err(_), None) => {}
        }
    }
    Ok(all)
}

fn key_of(line: &str) -> Option<&str> {
    let is_key = |key: &&str| key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    line.split_once(':').map(|(key, _)| key).filter(is_key)
}

fn is_well_formed(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase())
    };
    name.chars().count() <= MAX_NAME && name.split('-').all(is_word)
}

fn requirements(requires: &Value, remarks: &mut Vec<String>) -> Result<Vec<String>, String> {
    let names = |value: &Value| match value {
        Value::Null => Ok(Vec::new()),
        _ => Names::read(value).map(|it| it.0).map_err(|it| format!("`requires` must be {it}")),
    };
    let Some(kinds) = requires.as_object() else { return names(requires) };
    let mut tools = Vec::new();
    for (kind, value) in with_canonical_keys(kinds.clone()) {
        match kind.as_str() {
            "tools" => tools.extend(names(&value)?),
            "mcp" => tools.extend(names(&value)?.iter().map(|server| format!("mcp__{server}__*"))),
            _ => {
                remarks.push(format!("`requires` takes `tools` and `mcp`; `{kind}` has no effect"))
            }
        }
    }
    Ok(tools)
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

    #[test]
    fn a_value_that_is_not_yaml_is_plain_text_and_spoils_no_other() {
        for (front, remarks) in [
            ("description: 'Use when: a b'\nargument-hint: [pr-number] [priority]", 1),
            ("description: Use when: a\n  b", 1),
            ("Description: Use when: a b", 1),
            ("description: >\n  Use when: a\n\n  b\nhint: [a] [b]\nother: a: b", 2),
        ] {
            let text = format!("---\n# Tea\nname: tea\n{front}\nrequires:\n  Tools: [pot]\n---\n");
            let manifest = Manifest::parse(&text, "tea").unwrap();
            assert_eq!(manifest.description, "Use when: a b");
            assert_eq!((manifest.requires, manifest.remarks.len()), (vec!["pot".into()], remarks));
        }
    }
}
