//! The project's ignore rules. They come from the user's files, so no attempt can change them.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Project, bytes_path, relative};
use crate::disk::read_small;
use crate::git;
use crate::workspace::{Options, lock};

#[derive(Debug)]
pub(super) struct Ignores {
    by_folder: Mutex<HashMap<PathBuf, Arc<Gitignore>>>,
    /// The repository's `info/exclude`, and then the user's own file.
    everywhere: OnceLock<Vec<Gitignore>>,
    hook_folders: OnceLock<Vec<PathBuf>>,
    user_config: PathBuf,
    /// `$XDG_CONFIG_HOME/git`
    user_folder: PathBuf,
}

impl Ignores {
    pub(super) fn new(options: &Options) -> Self {
        let variable = |name| options.env.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let config = variable("XDG_CONFIG_HOME").unwrap_or_else(|| options.home.join(".config"));
        Self {
            by_folder: Mutex::default(),
            everywhere: OnceLock::new(),
            hook_folders: OnceLock::new(),
            user_config: variable("GIT_CONFIG_GLOBAL").unwrap_or(options.home.join(".gitconfig")),
            user_folder: config.join("git"),
        }
    }
}

impl Project {
    /// Whether a rule ignores this very path. The caller knows about the folders above it.
    pub(crate) fn ignores(&self, path: &Path, is_dir: bool) -> bool {
        let verdict = |rules: &Gitignore, path: &Path| {
            let found = rules.matched(path, is_dir);
            (!found.is_none()).then(|| found.is_ignore())
        };
        let mut folders = path.ancestors().skip(1);
        folders
            .find_map(|folder| verdict(&self.rules_in(folder), relative(path, folder)))
            .or_else(|| self.rules_everywhere().iter().find_map(|rules| verdict(rules, path)))
            .unwrap_or(false)
    }

    fn rules_in(&self, folder: &Path) -> Arc<Gitignore> {
        let mut by_folder = lock(&self.ignores.by_folder);
        if let Some(rules) = by_folder.get(folder) {
            return rules.clone();
        }
        let rules = Arc::new(parse(self.file(&folder.join(".gitignore"))));
        by_folder.insert(folder.into(), rules.clone());
        rules
    }

    fn rules_everywhere(&self) -> &[Gitignore] {
        self.ignores.everywhere.get_or_init(|| {
            let Some(repository) = &self.repository else { return Vec::new() };
            let user = self.configured_paths("excludesfile").pop();
            let user = user.unwrap_or_else(|| self.ignores.user_folder.join("ignore"));
            [repository.common.join("info/exclude"), user].map(|it| parse(File::open(it))).into()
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
