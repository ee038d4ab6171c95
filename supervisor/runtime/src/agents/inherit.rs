//! Bringing in the user's own set-up of an agent. Nothing of it is ever written.

use std::fs;
use std::path::{Path, PathBuf};

use ganger_protocol::agent::{Folder, Inherited, Known, Login};
use ganger_protocol::config::Inherit;
use serde_json::{Map, Value};

use super::{Search, Worker};

/// Renewing a login replaces its refresh token, which would log the user's own copy out.
const REFRESH_TOKENS: [&str; 3] = ["refresh", "refreshToken", "refresh_token"];

impl Search<'_> {
    pub(super) fn inherited(
        &self,
        known: &Known,
        parts: &[Inherit],
        readable: &mut Vec<PathBuf>,
    ) -> Result<Inherited, String> {
        let folder = self.folder(known.config);
        let existing = |name: &&str| Some(folder.join(name)).filter(|path| path.exists());
        let mut settings = Map::new();
        if parts.contains(&Inherit::Settings)
            && let Some(file) = known.settings_files.iter().find_map(existing)
        {
            settings = read_table(&file)?;
            settings.retain(|key, _| !known.withheld.contains(&key.as_str()));
        }
        let wanted = known.inheritable.iter().filter(|(part, _)| parts.contains(part));
        let paths: Vec<_> = wanted.flat_map(|(_, names)| *names).filter_map(existing).collect();
        readable.extend(paths.iter().cloned());
        Ok(Inherited { settings, paths, extensions: parts.contains(&Inherit::Extensions) })
    }

    /// Gives the worker the login's hosts and notice. Its `model` goes to the agent as it is.
    pub(super) fn login(&self, known: &Known, worker: &mut Worker) -> Result<Login, String> {
        let Known { name, login, .. } = known;
        let file = self.folder(login.folder).join(login.name);
        let mut saved = if file.exists() { read_table(&file)? } else { Map::new() };
        let mut credentials = Map::new();
        for &(key, hosts) in login.entries {
            let Some(mut entry) = saved.remove(key).filter(|it| !it.is_null()) else { continue };
            for field in REFRESH_TOKENS {
                if let Some(token) = entry.get_mut(field) {
                    *token = "".into();
                }
            }
            credentials.insert(key.to_owned(), entry);
            worker.hosts.extend(hosts.iter().map(|&host| host.to_owned()));
        }
        if worker.hosts.is_empty() {
            let file = file.display();
            return Err(format!(
                "{file} holds no Claude or ChatGPT login; run `{name}` and log in"
            ));
        }
        worker.hosts.sort_unstable();
        worker.hosts.dedup();
        worker.notice = Some(format!(
            "{} uses your own login. The agent and its commands can read that token and reach {}. \
             Its calls go past the gateway: max-tokens, max-cost and max-turns do not bound them, \
             and a broken answer is noticed only if the agent reports it. It cannot renew the \
             login; if that has expired, run `{name}` once.",
            worker.name,
            worker.hosts.join(" and "),
        ));
        Ok(Login { credentials, model: worker.model.take() })
    }

    fn folder(&self, Folder { variable, default, under }: Folder) -> PathBuf {
        let chosen = self.env.get(variable).filter(|folder| !folder.is_empty());
        self.home.join(chosen.map_or(default, |it| it.trim_start_matches("~/"))).join(under)
    }
}

fn read_table(file: &Path) -> Result<Map<String, Value>, String> {
    let name = file.display();
    let text = fs::read_to_string(file).map_err(|error| format!("cannot read {name}: {error}"))?;
    let text = text.trim_start_matches('\u{FEFF}');
    // A parser's own message may quote a line that holds a secret.
    let table = match file.extension().is_some_and(|it| it == "toml") {
        true => toml::from_str(text).ok(),
        false => jsonc_parser::parse_to_serde_value::<Option<_>>(text, &Default::default())
            .map(Option::unwrap_or_default)
            .ok(),
    };
    table.ok_or_else(|| format!("{name} is not well formed; mend it, or do not inherit it"))
}
