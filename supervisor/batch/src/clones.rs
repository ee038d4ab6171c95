//! Clones for jobs that name a `repo`: one bare copy of each, and a checkout of each commit in use.
//! Jobs never write to a checkout, so they share it.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ganger_runtime::Host;
use ganger_sandbox::make_private_folder;
use parking_lot::Mutex;
use tokio::process::Command;

use crate::bookmarks::digest;

const DEADLINE: Duration = Duration::from_mins(30);
const BARE: &str = "bare.git";
const UNFINISHED: &str = "unfinished";

pub(crate) fn folder(state: &Path) -> PathBuf {
    state.join("clones")
}

/// The folder is moved first, so that half of one is never taken for a whole.
pub(crate) fn discard(clone: &Path) -> io::Result<()> {
    let moved = clone.with_extension("old");
    clone
        .read_dir()
        .and_then(|_| fs::rename(clone, &moved))
        .and_then(|()| fs::remove_dir_all(moved))
}

/// Whether git would take `repo` for a path, and not for a URL or `host:path`.
pub(crate) fn is_path(repo: &str) -> bool {
    repo.split_once(':').is_none_or(|(before, _)| before.contains('/'))
}

/// Keeps `repo` and `ref` from reading as options, refspecs or transport helpers.
pub(crate) fn vet(repo: &str, reference: Option<&str>) -> Result<(), String> {
    let scheme = repo.split_once(':').filter(|_| !is_path(repo)).map(|(_, rest)| rest);
    if repo.starts_with('-')
        || repo.contains(char::is_control)
        || scheme.is_some_and(|rest| rest.starts_with(':'))
    {
        return Err(format!("`repo` must be a path or a URL of git's, not {repo:?}"));
    }
    let is_odd = |c: char| c.is_control() || c.is_whitespace() || ":*?[\\".contains(c);
    match reference.filter(|name| name.starts_with(['-', '+', '^']) || name.contains(is_odd)) {
        Some(name) => Err(format!("`ref` must be a branch, a tag or a commit, not {name:?}")),
        None => Ok(()),
    }
}

/// Each repository is fetched once, so the jobs that name one ref all get the same commit.
pub(crate) struct Clones {
    folder: PathBuf,
    env: BTreeMap<String, String>,
    repos: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Checkouts>>>>,
}

/// By ref. `None` until the repository has been fetched.
type Checkouts = Option<HashMap<String, PathBuf>>;

impl Clones {
    pub(crate) fn new(host: &Host) -> Self {
        // Git needs the user's logins, but variables such as `GIT_DIR` would lead it elsewhere.
        const WANTED: [&str; 5] = ["SSH", "SSL_", "ASKPASS", "CONFIG_", "EXEC_PATH"];
        let mut env = host.env.clone();
        env.retain(|name, _| {
            name.strip_prefix("GIT_").is_none_or(|it| WANTED.iter().any(|w| it.starts_with(w)))
        });
        env.insert("GIT_TERMINAL_PROMPT".into(), "0".into());
        env.insert("GIT_ALLOW_PROTOCOL".into(), "file:git:http:https:ssh".into());
        Self { folder: folder(&host.state), env, repos: Mutex::default() }
    }

    pub(crate) async fn checkout(&self, repo: &str, reference: &str) -> io::Result<PathBuf> {
        let known = self.repos.lock().entry(repo.into()).or_default().clone();
        let mut known = known.lock().await;
        if let Some(checkout) = known.as_ref().and_then(|known| known.get(reference)) {
            return Ok(checkout.clone());
        }
        let cache = Cache { dir: self.folder.join(digest(repo)), repo, env: &self.env };
        let _lock = cache.lock().await?;
        if known.is_none() {
            cache.fetch().await?;
        }
        let known = known.get_or_insert_default();
        let checkout = cache.check_out(&cache.commit(reference).await?).await?.canonicalize()?;
        for used in [&checkout, &cache.dir.join(BARE)] {
            File::open(used)?.set_modified(SystemTime::now())?;
        }
        known.insert(reference.into(), checkout.clone());
        Ok(checkout)
    }
}

/// The folder of one repository.
struct Cache<'a> {
    dir: PathBuf,
    repo: &'a str,
    env: &'a BTreeMap<String, String>,
}

impl Cache<'_> {
    /// Against other processes, such as the shards of one batch.
    async fn lock(&self) -> io::Result<File> {
        make_private_folder(&self.dir)?;
        let file = File::create(self.dir.join("lock"))?;
        tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await?
    }

    async fn fetch(&self) -> io::Result<()> {
        if self.dir.join(BARE).exists() {
            let refs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
            let fetch = ["fetch", "--quiet", "--prune", "--", self.repo];
            return output(self.git(BARE).args(fetch).args(refs)).await.map(drop);
        }
        // With `--no-local`, nothing but objects and refs comes over from a repository on this disk.
        let clone = ["clone", "--quiet", "--bare", "--no-local", "--template=", "--"];
        fs::remove_dir_all(self.dir.join(UNFINISHED)).ok();
        output(self.git("").args(clone).args([self.repo, UNFINISHED])).await?;
        fs::rename(self.dir.join(UNFINISHED), self.dir.join(BARE))
    }

    async fn commit(&self, reference: &str) -> io::Result<String> {
        let find = async |name: &str| {
            let verify = ["rev-parse", "--verify", "--end-of-options"];
            output(self.git(BARE).args(verify).arg(format!("{name}^{{commit}}"))).await
        };
        // The copy's own `HEAD` stays on the branch that it had when it was cloned.
        if reference != "HEAD"
            && let Ok(commit) = find(reference).await
        {
            return Ok(commit);
        }
        // Such as a pull request's head, which is neither a branch nor a tag.
        output(self.git(BARE).args(["fetch", "--quiet", "--", self.repo, reference])).await?;
        find("FETCH_HEAD").await
    }

    async fn check_out(&self, commit: &str) -> io::Result<PathBuf> {
        let checkout = self.dir.join(commit);
        if checkout.exists() {
            return Ok(checkout);
        }
        fs::remove_dir_all(self.dir.join(UNFINISHED)).ok();
        let clone = ["clone", "--quiet", "--no-checkout", "--template=", BARE, UNFINISHED];
        for (folder, args) in [("", &clone[..]), (UNFINISHED, &["checkout", "-qd", commit])] {
            // With no config, the repository's attributes have no filter program to call on.
            let mut git = self.git(folder);
            git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
            output(
                git.env_remove("GIT_CONFIG_COUNT").env_remove("GIT_CONFIG_PARAMETERS").args(args),
            )
            .await?;
        }
        fs::rename(self.dir.join(UNFINISHED), &checkout).map(|()| checkout)
    }

    fn git(&self, folder: &str) -> Command {
        let mut git = Command::new("git");
        git.current_dir(self.dir.join(folder)).env_clear().envs(self.env);
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "maintenance.auto=false"]);
        if folder == BARE {
            git.arg("--git-dir=.");
        }
        git.stdin(Stdio::null()).kill_on_drop(true);
        git
    }
}

async fn output(git: &mut Command) -> io::Result<String> {
    let output = tokio::time::timeout(DEADLINE, git.output()).await??;
    let [out, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    match output.status.success() {
        true => Ok(out.trim().to_owned()),
        false => Err(io::Error::other(errors.lines().take(3).collect::<Vec<_>>().join(" "))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_git_takes_for_a_name_gets_through() {
        for repo in ["../a b", "git@host:a/b.git", "ssh://[::1]/a", "./a::b"] {
            assert_eq!(vet(repo, Some("refs/pull/1/head")), Ok(()), "{repo}");
        }
        for repo in ["--upload-pack=x", "ext::sh -c x", "a\nb"] {
            assert!(vet(repo, None).is_err(), "{repo}");
        }
        for reference in ["--all", "a:refs/heads/b", "+a", "refs/*"] {
            assert!(vet("a", Some(reference)).is_err(), "{reference}");
        }
    }
}
