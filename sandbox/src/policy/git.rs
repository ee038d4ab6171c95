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
    "safe.directory",
];
/// These name a file, which is made readable.
const KEPT_FILES: &[&str] = &["core.excludesfile", "core.attributesfile"];

/// The words that say what a filter's program is to do.
#[rustfmt::skip]
const FILTER_WORDS: &[&str] = &[
    "%f", "clean", "smudge", "process", "filter", "filter-process", "encrypt", "decrypt", "cat",
];
/// Stands in for a filter, so that git fails if that is required and complains if not.
const WITHHELD: &str = "echo 'ganger: this filter is kept out, since its command may hold a secret; \
    --allow-read ~/.gitconfig lets it in' >&2; false";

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
    let entries = global.map(|pair| pair[1].split_once('\n').unwrap_or((pair[1], "true")));
    Some(
        entries
            .filter_map(|(key, value)| Some((key.into(), passed_in(key, value)?.into())))
            .collect(),
    )
}

fn passed_in<'a>(key: &str, value: &'a str) -> Option<&'a str> {
    match key.strip_prefix("filter.").and_then(|rest| rest.rsplit_once('.')) {
        Some((_, "required")) => Some(value),
        Some((filter, "clean" | "smudge" | "process")) => {
            Some(if is_plain(value, filter) { value } else { WITHHELD })
        }
        _ => (KEPT.contains(&key) || KEPT_FILES.contains(&key)).then_some(value),
    }
}

/// A secret can look like anything, as in `sed s/hunter2/X/`. So a command passes only if it is a
/// program with flags, paths and well-known words.
fn is_plain(command: &str, filter: &str) -> bool {
    let is_made_of =
        |word: &str, signs: &str| word.chars().all(|c| c.is_alphanumeric() || signs.contains(c));
    let is_argument = |word: &str| match word.strip_prefix('-') {
        Some(flag) => flag.len() == 1 || (flag.starts_with('-') && is_made_of(flag, "-")),
        None if word.starts_with("~/") => is_made_of(word, "~/._-"),
        None if word.starts_with('/') => Path::new(word).exists(),
        None => word == filter || FILTER_WORDS.contains(&word),
    };
    let mut words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
    words.next().is_none_or(|program| is_made_of(program, "~/._-+$")) && words.all(is_argument)
}

fn entry(key: &str, value: &str) -> String {
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let section = match section.split_once('.') {
        Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
        None => section.into(),
    };
    format!("[{section}]\n\t{name} = {}\n", quoted(value))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_filter_whose_command_cannot_hold_a_secret_is_passed_in() {
        for command in [
            "git-lfs smudge --skip -- %f",
            "\"git-crypt\" clean",
            "/opt/bin/python3.12 -m nbstripout",
            "age -R ~/.age/recipients",
            "",
        ] {
            assert!(is_plain(command, "nbstripout"), "{command}");
        }
        for command in [
            "openssl enc -k decoy",
            "sed s/decoy/X/",
            "sed /decoy/d",
            "KEY=decoy seal",
            "seal --key=decoy",
            "seal -pdecoy",
        ] {
            assert!(!is_plain(command, "seal"), "{command}");
        }
    }
}
