use std::path::Path;
use std::{env, fs, io};

use ganger_mcp::browser::{self, Browser};
use ganger_mcp::{Declaration, Scope};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::config::servers;
use crate::error::{Error, Result};
use crate::here::Here;
use crate::input::{Strays, read_if_present};
use crate::screen;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Whose mcp.json to add it to
    #[arg(long, default_value = "user", value_parser = ["user", "project"])]
    scope: String,
    /// Use the Chrome that is debugging at this URL, with its logins, and not an isolated one
    #[arg(long, value_name = "URL", value_parser = Browser::at)]
    browser_url: Option<Browser>,
    /// Replace an entry that is there
    #[arg(long)]
    force: bool,
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<()> {
        let scope = if self.scope == "project" { Scope::Project } else { Scope::User };
        let entry = match self.browser_url {
            Some(own) => own.entry(&[]),
            None => Browser::Isolated.entry(&flags_for(here)),
        };
        let path = servers::file(here, scope);
        let text = read_if_present(&path, Strays::Refused)?.filter(|text| !text.trim().is_empty());
        let text = text.unwrap_or_else(|| json!({}).to_string());
        ganger_mcp::declarations(&text, scope).map_err(Error::at(path.display()))?;
        let mut file: Value = serde_json::from_str(&text).map_err(|_| {
            Error::at(path.display())(format_args!(
                "it is not plain JSON, and rewriting it would lose any comments; add this to its \
                 `mcpServers` yourself:\n{:?}: {entry}",
                browser::NAME
            ))
        })?;

        let earlier = std::mem::replace(&mut file["mcpServers"][browser::NAME], entry.clone());
        if !(earlier.is_null() || earlier == entry || self.force) {
            let fault = format_args!("it has another {}; --force replaces it", browser::NAME);
            return Err(Error::at(path.display())(fault));
        }
        replace(&path, &file).map_err(Error::at(path.display()))?;
        if scope == Scope::Project {
            servers::trust_one(here, &Declaration { name: browser::NAME.into(), scope, entry })?;
        }
        screen::note(format_args!(
            "{name} is in {}\nIt needs npx. To let a run use it unasked: --allow-tool 'mcp__{name}__*'",
            path.display(),
            name = browser::NAME,
        ));
        Ok(())
    }
}

/// By itself, the server finds only Google's Chrome, and wants a screen.
fn flags_for(here: &Here) -> Vec<String> {
    let variables = &here.host().env;
    let find = |program: &str| {
        let folders = env::split_paths(variables.get("PATH")?).filter(|it| it.is_absolute());
        folders.map(|folder| folder.join(program)).find(|path| path.is_file())
    };
    let chromium = ["chromium", "chromium-browser"].into_iter().find_map(find);
    let chromium = chromium.filter(|_| find("google-chrome").is_none());
    let has_screen = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|it| variables.contains_key(*it));
    let path = chromium.map(|path| format!("--executable-path={}", path.display()));
    path.into_iter().chain((!has_screen).then(|| "--headless".into())).collect()
}

/// All at once, through a link if it is one, and for the user alone: it may hold keys.
fn replace(path: &Path, content: &Value) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let file = NamedTempFile::new_in(folder)?;
    fs::write(&file, format!("{content:#}\n"))?;
    file.persist(&path)?;
    Ok(())
}
