//! The part of the user's git settings that makes git act inside as it does outside.
//!
//! The real file stays out, since it can hold tokens and name programs that are not there.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use parking_lot::Mutex;

use super::map::Map;
use crate::Host;
use crate::blueprint::Kind;
use crate::memo::Memo;

#[rustfmt::skip]
const KEPT: &[&str] = &[
    "user.name", "user.email", "init.defaultbranch", "core.autocrlf", "core.eol", "pull.rebase",
    "safe.directory", "filter.lfs.clean", "filter.lfs.smudge", "filter.lfs.process",
];
/// These name a file, which is made readable.
const KEPT_FILES: &[&str] = &["core.excludesfile", "core.attributesfile"];

type Entries = Vec<(String, String)>;

/// The settings for each project, since `includeIf` can give each its own identity.
#[derive(Debug, Default)]
pub(super) struct GitSettings(Mutex<HashMap<PathBuf, Entries>>);

impl GitSettings {
    pub(super) fn add_to(&self, map: &mut Map, host: &Host, home: &Path, project: &Path) {
        let mut known = self.0.lock();
        let entries = known.entry(project.into()).or_insert_with(|| load(host, home, project));
        let mut text = String::new();
        for (key, value) in entries.iter() {
            if KEPT_FILES.contains(&key.as_str()) {
                map.show(&home.join(value.strip_prefix("~/").unwrap_or(value)));
            }
            text += &entry(key, value);
        }
        map.set(home.join(".gitconfig"), Kind::Text(text));
    }
}

/// Starting git takes as long as a whole sandbox, so its answer is kept while the files stay the same.
fn load(host: &Host, home: &Path, project: &Path) -> Entries {
    let variable = |name| host.env.get(name).map(PathBuf::from);
    let config = variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
    let files = [
        Some(home.join(".gitconfig")),
        Some(config.join("git/config")),
        variable("GIT_CONFIG_GLOBAL"),
    ];
    let contents: Vec<u8> = files.iter().flatten().flat_map(fs::read).flatten().collect();
    let entries = if contents.is_empty() {
        None
    } else if String::from_utf8_lossy(&contents).to_lowercase().contains("[include") {
        ask_git(host, project)
    } else {
        Memo::new(&host.state, "git", contents).recall_or(|| ask_git(host, Path::new("/")))
    };
    entries.unwrap_or_default()
}

fn ask_git(host: &Host, folder: &Path) -> Option<Entries> {
    let mut git = Command::new("git");
    git.args(["config", "--list", "--show-scope", "--null"]).current_dir(folder);
    git.env_clear().envs(&host.env).env("HOME", &host.home).stdin(Stdio::null());
    let output = git.output().ok().filter(|output| output.status.success())?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let fields: Vec<_> = listing.split('\0').collect();
    let global = fields.chunks_exact(2).filter(|pair| pair[0] == "global");
    let entries = global.filter_map(|pair| pair[1].split_once('\n'));
    let kept = entries.filter(|(key, _)| KEPT.contains(key) || KEPT_FILES.contains(key));
    Some(kept.map(|(key, value)| (key.into(), value.into())).collect())
}

fn entry(key: &str, value: &str) -> String {
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("[{section}]\n\t{name} = \"{value}\"\n")
}
