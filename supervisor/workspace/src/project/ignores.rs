//! The project's ignore rules. They come from the user's files, so no attempt can change them.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;

use super::{Project, Repository, bytes_path, relative};
use crate::disk::{open_at_once, read_small};
use crate::git;
use crate::workspace::Options;

#[derive(Debug)]
pub(super) struct Ignores {
    by_folder: Mutex<HashMap<PathBuf, Arc<Rules>>>,
    /// The user's own file, for every repository.
    global: OnceLock<Gitignore>,
    hook_folders: OnceLock<Vec<PathBuf>>,
    user_config: PathBuf,
    /// `$XDG_CONFIG_HOME/git`
    user_folder: PathBuf,
}

/// Those of one folder.
#[derive(Debug)]
struct Rules {
    gitignore: Gitignore,
    /// `info/exclude`, if the folder is the top of a repository.
    exclude: Option<Gitignore>,
}

impl Ignores {
    pub(super) fn new(options: &Options) -> Self {
        let variable = |name| options.env.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let config = variable("XDG_CONFIG_HOME").unwrap_or_else(|| options.home.join(".config"));
        Self {
            by_folder: Mutex::default(),
            global: OnceLock::new(),
            hook_folders: OnceLock::new(),
            user_config: variable("GIT_CONFIG_GLOBAL").unwrap_or(options.home.join(".gitconfig")),
            user_folder: config.join("git"),
        }
    }
}

impl Project {
    /// Whether a rule ignores this very path. The caller knows about the folders above it.
    pub(crate) fn ignores(&self, path: &Path, is_dir: bool) -> bool {
        for folder in path.ancestors().skip(1) {
            let rules = self.rules_in(folder);
            let verdict = |rules: &Gitignore| {
                let found = rules.matched(relative(path, folder), is_dir);
                (!found.is_none()).then(|| found.is_ignore())
            };
            match (verdict(&rules.gitignore), &rules.exclude) {
                (Some(is_ignored), _) => return is_ignored,
                // The rules above a repository do not reach into it.
                (None, Some(exclude)) => {
                    return verdict(exclude).or_else(|| verdict(self.global_rules())) == Some(true);
                }
                (None, None) => {}
            }
        }
        false
    }

    fn rules_in(&self, folder: &Path) -> Arc<Rules> {
        let mut by_folder = self.ignores.by_folder.lock();
        if let Some(rules) = by_folder.get(folder) {
            return rules.clone();
        }
        let repository = match folder.file_name() {
            Some(_) => Repository::find(&self.absolute(folder)),
            None => self.repository.clone(),
        };
        let rules = Arc::new(Rules {
            gitignore: parse(self.file(&folder.join(".gitignore"))),
            exclude: repository.map(|it| parse(open_at_once(it.common.join("info/exclude")))),
        });
        by_folder.insert(folder.into(), rules.clone());
        rules
    }

    fn global_rules(&self) -> &Gitignore {
        self.ignores.global.get_or_init(|| {
            let named = self.configured_paths("excludesfile").pop();
            parse(File::open(named.unwrap_or_else(|| self.ignores.user_folder.join("ignore"))))
        })
    }

    /// The folders among the project's files that `core.hooksPath` names.
    pub(crate) fn hook_folders(&self) -> &[PathBuf] {
        self.ignores.hook_folders.get_or_init(|| {
            let named = self.configured_paths("hookspath");
            named
                .iter()
                .filter_map(|it| Some(it.strip_prefix(&self.root().at).ok()?.into()))
                .collect()
        })
    }

    /// Each value of `core.KEY`, in git's order. Git is asked only if a config file might set it.
    fn configured_paths(&self, key: &str) -> Vec<PathBuf> {
        let Some(repository) = &self.repository else { return Vec::new() };
        let Ignores { user_config, user_folder, .. } = &self.ignores;
        let (own, system) = (repository.common.join("config"), PathBuf::from("/etc/gitconfig"));
        let may_set = |config: &PathBuf| {
            let text = String::from_utf8_lossy(&read_small(File::open(config))).to_lowercase();
            text.contains(key) || text.contains("[include")
        };
        if ![&own, user_config, &user_folder.join("config"), &system].into_iter().any(may_set) {
            return Vec::new();
        }
        let ask = self.git.command(["config", "-z", "--path", "--get-all", &format!("core.{key}")]);
        let values = ask.output().unwrap_or_default();
        git::records(&values).map(|path| self.root().at.join(bytes_path(path))).collect()
    }
}

/// Like git, this skips the lines that it cannot read.
fn parse(file: io::Result<File>) -> Gitignore {
    let mut rules = GitignoreBuilder::new(".");
    for line in String::from_utf8_lossy(&read_small(file)).trim_start_matches('\u{feff}').lines() {
        let _ = rules.add_line(None, line);
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
