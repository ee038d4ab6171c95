//! One source of settings: a config file, or a set of variables.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use ganger_protocol::config::Tables;
use ganger_protocol::keys::distinct;
use ganger_protocol::settings::{SettingError, Settings, canonical};
use ganger_protocol::value::{Schema, Shape};
use serde_json::{Map, Value};

const TABLES: [&str; 5] = ["workers", "providers", "models", "prices", "hooks"];

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Layer {
    pub(super) settings: Settings,
    pub(super) tables: Tables,
}

impl Layer {
    pub(super) fn from_toml(text: &str) -> Result<Self, String> {
        let keys: Map<String, Value> = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.split('\n').count(), error.message())
        })?;
        let (settings, tables) = settings_and_tables(keys).map_err(|error| error.to_string())?;
        let tables = serde_path_to_error::deserialize(tables);
        Ok(Self { settings, tables: tables.map_err(|error| error.to_string())? })
    }

    /// The error names the variable. An empty variable is as good as none.
    pub(super) fn from_variables(variables: &BTreeMap<String, String>) -> Result<Self, String> {
        let mut layer = Self::default();
        for key in Settings::KEYS {
            let variable = key.variable();
            let Some(text) = variables.get(&variable).filter(|text| !text.trim().is_empty()) else {
                continue;
            };
            let value = match (key.shape, serde_json::from_str(text)) {
                (Shape::Many(_), Ok(list @ Value::Array(_))) => list,
                _ => text.as_str().into(),
            };
            let set = layer.settings.set(&key.name(), &value, &[]);
            set.map_err(|error| format!("{variable}: {error}"))?;
        }
        Ok(layer)
    }

    /// This layer with `later` on top. An entry of a table is replaced whole.
    pub(super) fn overlaid(mut self, later: &Self) -> Self {
        let Tables { workers, providers, models, prices, hooks } = later.tables.clone();
        self.tables.workers.extend(workers);
        self.tables.providers.extend(providers);
        self.tables.models.extend(models);
        self.tables.prices.extend(prices);
        self.tables.hooks.extend(hooks);
        Self { settings: self.settings.overlaid(&later.settings), ..self }
    }
}

fn settings_and_tables(keys: Map<String, Value>) -> Result<(Settings, Value), SettingError> {
    distinct(keys.keys())?;
    let (mut settings, mut tables) = (Settings::default(), Map::new());
    for (key, value) in keys {
        if TABLES.contains(&canonical(&key).as_str()) {
            tables.insert(canonical(&key), with_canonical_fields(value)?);
        } else {
            settings.set(&key, &value, &TABLES)?;
        }
    }
    Ok((settings, tables.into()))
}

/// The fields of each entry match as keys do. The entries' names are the user's own.
fn with_canonical_fields(mut table: Value) -> Result<Value, SettingError> {
    let entries = table.as_object_mut().into_iter().flat_map(Map::values_mut);
    for entry in entries.filter_map(Value::as_object_mut) {
        distinct(entry.keys())?;
        let fields = std::mem::take(entry).into_iter();
        *entry = fields.map(|(field, value)| (canonical(&field), value)).collect();
    }
    Ok(table)
}

/// Refuses a variable that is all but a setting's, since the setting would be lost in silence.
pub(super) fn check_spelling(variable: &str) -> Result<(), String> {
    let Some(key) = variable.to_uppercase().strip_prefix("GANGER_").map(canonical) else {
        return Ok(());
    };
    let SettingError::Unknown { nearest: Some(nearest), .. } = SettingError::unknown(&key, &[])
    else {
        return Ok(());
    };
    match Settings::KEYS.iter().find(|key| key.name() == nearest).map(|key| key.variable()) {
        Some(meant) if meant != variable => {
            Err(format!("unknown variable {variable}; did you mean {meant}?"))
        }
        _ => Ok(()),
    }
}

/// Where a layer was written, which its relative paths start from.
#[derive(Debug, Clone, Copy)]
pub(super) struct Anchor<'a> {
    pub(super) folder: &'a Path,
    pub(super) home: &'a Path,
}

impl Anchor<'_> {
    pub(super) fn resolve(&self, settings: &mut Settings) {
        let lists = [&mut settings.allow_read, &mut settings.allow_write];
        for path in lists.into_iter().flatten().flatten() {
            *path = self.absolute(path);
        }
        if let Some(Schema::File(path)) = &mut settings.output_schema {
            *path = self.absolute(path);
        }
        for rule in settings.allow_net.iter_mut().flat_map(|rules| &mut rules.0) {
            if let Some(path) = rule.strip_prefix("unix:").filter(|path| !path.is_empty()) {
                *rule = format!("unix:{}", self.absolute(Path::new(path)).display());
            }
        }
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        let joined = match path.strip_prefix("~") {
            Ok(in_home) => self.home.join(in_home),
            Err(_) => self.folder.join(path),
        };
        let mut absolute = PathBuf::new();
        for part in joined.components() {
            absolute.push(part);
            // After a link, only the file system knows where `..` leads.
            if part == Component::ParentDir
                && let Ok(real) = absolute.canonicalize()
            {
                absolute = real;
            }
        }
        absolute
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fault_in_a_config_file_is_named() {
        for (text, named) in [
            ("jobs = 2\nmodel = openai/m", "line 2: "),
            ("max-turns = 1\nmax_turns = 2", "`max-turns` is given twice"),
            ("[hooks.a]\nbefore-tool = 'x'\nBefore_Tool = 'y'", "`before-tool` is given twice"),
            ("[worker.mine]", "`worker` must be"),
            ("[price.m]", "did you mean `prices`?"),
            ("[models.m]\noutput-limit = 0", "models.m.output-limit: it must be a whole number"),
            ("[workers.mine]\ncommand = 3", "workers.mine.command: "),
        ] {
            let error = Layer::from_toml(text).unwrap_err();
            assert!(error.contains(named), "{error}");
        }
    }

    #[test]
    fn fields_match_in_any_spelling_and_names_keep_theirs() {
        let layer = Layer::from_toml("[Providers.Mine]\nBase_URL = 'http://mine.test'").unwrap();
        assert_eq!(layer.tables.providers["Mine"].base_url.as_deref(), Some("http://mine.test"));
    }

    #[test]
    fn a_variable_holds_one_value_or_a_json_list() {
        let variables =
            [("GANGER_WRITES", "[ab]*"), ("GANGER_PROTECT", r#"["a", "b"]"#), ("GANGER_JOBS", "")];
        let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
        assert_eq!(
            Value::from(Layer::from_variables(&variables).unwrap().settings.to_map()),
            json!({"writes": ["[ab]*"], "protect": ["a", "b"]})
        );
    }

    #[test]
    fn paths_start_from_where_they_were_written() {
        let written = json!({"allow-read": ["./data/", "~/notes", "/opt"], "allow-net": "unix:db"});
        let mut settings: Settings = serde_json::from_value(written).unwrap();
        Anchor { folder: Path::new("/plans"), home: Path::new("/home/me") }.resolve(&mut settings);
        assert_eq!(
            Value::from(settings.to_map()),
            json!({
                "allow-net": ["unix:/plans/db"],
                "allow-read": ["/plans/data", "/home/me/notes", "/opt"],
            })
        );
    }
}
