//! The files that name MCP servers. A project's servers are trusted one by one, apart from its
//! settings, since an untrusted one is skipped where an untrusted setting is refused.

use std::fs;
use std::path::PathBuf;

use ganger_mcp::{Declaration, Scope, Servers, declarations};

use super::trust;
use crate::error::{Error, Result};
use crate::here::Here;
use crate::input::{Strays, read_if_present};

/// The one that other clients read too. The project's own file wins over it.
const SHARED_FILE: &str = ".mcp.json";
const RECORD: &str = "trusted-servers";

pub(crate) fn file(here: &Here, scope: Scope) -> PathBuf {
    match scope {
        Scope::User => here.host().config.join("mcp.json"),
        Scope::Project => here.project.join(".ganger/mcp.json"),
    }
}

/// The user's servers, and those of the project's that may run. `None` if no file names any.
pub(crate) fn read(here: &Here, trust_once: bool) -> Result<Option<Servers>> {
    let mut all = read_file(file(here, Scope::User), Scope::User)?;
    let (asked, mut skipped) = of_project(here);
    let trusted = if asked.is_empty() { String::new() } else { trusted(here) };
    for server in asked {
        if trust_once || trusted.contains(&server.fingerprint()) {
            put(&mut all, server);
        } else {
            skipped.push(format!(
                "skipping this project's MCP server {}, which is not trusted; read its entry, then run `ganger trust`",
                server.name
            ));
        }
    }
    let any = !(all.is_empty() && skipped.is_empty());
    Ok(any.then(|| Servers::new(&here.runtime, &here.project, all, skipped)))
}

/// Trusts the project's servers as they are, and no others. Returns what that allows.
pub(super) fn trust_all(here: &Here) -> Result<Vec<String>> {
    let (asked, _) = of_project(here);
    let record: String = asked.iter().map(|server| server.fingerprint() + "\n").collect();
    trust::write(&trust::file(here, RECORD), record)?;
    let concern = |it: &Declaration| format!("use the MCP server {:?}: {}", it.name, it.target());
    Ok(asked.iter().map(concern).collect())
}

pub(crate) fn trust_one(here: &Here, server: &Declaration) -> Result<()> {
    trust::write(&trust::file(here, RECORD), trusted(here) + &server.fingerprint() + "\n")
}

pub(super) fn revoke(here: &Here) -> Result<()> {
    trust::remove(&trust::file(here, RECORD))
}

fn trusted(here: &Here) -> String {
    fs::read_to_string(trust::file(here, RECORD)).unwrap_or_default()
}

/// With a notice for each file that cannot be read, which may be meant for another client.
fn of_project(here: &Here) -> (Vec<Declaration>, Vec<String>) {
    let (mut all, mut faults) = (Vec::new(), Vec::new());
    for path in [here.project.join(SHARED_FILE), file(here, Scope::Project)] {
        match read_file(path, Scope::Project) {
            Ok(servers) => servers.into_iter().for_each(|server| put(&mut all, server)),
            Err(error) => faults.push(format!("skipping the MCP servers in {}", error.message)),
        }
    }
    (all, faults)
}

fn read_file(path: PathBuf, scope: Scope) -> Result<Vec<Declaration>> {
    let text = read_if_present(&path, Strays::Refused)?.unwrap_or_default();
    declarations(&text, scope).map_err(Error::at(path.display()))
}

fn put(all: &mut Vec<Declaration>, server: Declaration) {
    all.retain(|earlier| earlier.name != server.name);
    all.push(server);
}
