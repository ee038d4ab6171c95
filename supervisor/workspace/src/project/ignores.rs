//! The project's ignore rules. They come from the user's files, so no attempt can change them.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Project, bytes_path, relative};
use crate::disk::read_small;
use crate::workspace::{Options, lock};

#[derive(Debug)]
pub(super) struct Ignores {
    by_folder: Mutex<HashMap<PathBuf, Arc<Gitignore>>>,
    /// The repository's `info/exclude`, and then the user's own file.
    everywhere: OnceLock<Vec<Gitignore>>,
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
            let user = self.excludes_file(&repository.common);
            let user = user.unwrap_or_else(|| self.ignores.user_folder.join("ignore"));
            [repository.common.join("info/exclude"), user].map(|it| parse(File::open(it))).into()
        })
    }

    /// `core.excludesFile`. Git is asked only if a config file might set it.
    fn excludes_file(&self, common: &Path) -> Option<PathBuf> {
        let Ignores { user_config, user_folder, .. } = &self.ignores;
        let system = PathBuf::from("/etc/gitconfig");
        [&common.join("config"), user_config, &user_folder.join("config"), &system].iter().find(
            |config| {
                let text = String::from_utf8_lossy(&read_small(File::open(config))).to_lowercase();
                text.contains("excludesfile") || text.contains("[include")
            },
        )?;
        let path = self.git.command(["config", "--path", "core.excludesFile"]).output().ok()?;
        Some(self.root().at.join(bytes_path(path.trim_ascii_end())))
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
