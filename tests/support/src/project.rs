//! A throwaway user: a project, a home folder and a state folder.

mod running;

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::thread;

use nix::sys::signal::{Signal, kill};
use serde_json::json;
use tempfile::TempDir;

pub use self::running::PROMPT;
use crate::decoy::{KEY, SECRET, SECRET_FILES};
use crate::folder::Folder;
use crate::machine::{Tier, User, processes};
use crate::model::{Cast, Model, Reply, Request};
use crate::peer::Peer;
use crate::run::Run;
use crate::wait::wait_until;

/// A git repository with one commit (`README.md`, and a `.gitignore` for `build/` and `.env`).
/// It is a [`Folder`], so `project.read("README.md")` reads a file of it.
pub struct Project {
    files: Folder,
    /// `$HOME`, with git's identity and the [`SECRET_FILES`].
    pub home: Folder,
    /// `$GANGER_HOME`.
    pub state: Folder,
    /// A folder that is no part of the project.
    pub outside: Folder,
    binary: String,
    marker: String,
    env: Mutex<BTreeMap<String, String>>,
    runs: Mutex<Vec<Run>>,
    models: Mutex<Vec<Model>>,
    root: TempDir,
}

/// Setting one up.
impl Project {
    pub fn new(binary: &str) -> Self {
        // Under /tmp, a sandbox's private /tmp would be enough to hide the decoys.
        let parent = std::env::var_os("TEST_FOLDER").unwrap_or("/var/tmp".into());
        let root = TempDir::with_prefix_in("ganger-test-", parent).unwrap();
        fs::set_permissions(root.path(), Permissions::from_mode(0o755)).unwrap();
        let folder = |name| Folder::create(root.path().canonicalize().unwrap().join(name));
        let project = Self {
            files: folder("project"),
            home: folder("home"),
            state: folder("state"),
            outside: folder("outside"),
            binary: binary.into(),
            marker: format!("600.{:015}", fastrand::u64(..10_u64.pow(15))),
            env: Mutex::default(),
            runs: Mutex::default(),
            models: Mutex::default(),
            root,
        };
        project.furnish();
        project
    }

    fn furnish(&self) {
        self.set_env("PATH", "/usr/local/bin:/usr/bin:/bin").set_env("LANG", "C.UTF-8");
        self.set_env("HOME", &self.home.path("")).set_env("GANGER_HOME", &self.state.path(""));
        self.set_env("DECOY_SECRET", SECRET);
        if let Some(tier) = Tier::forced() {
            self.set_env("GANGER_SANDBOX", tier.name());
        }
        for name in SECRET_FILES {
            self.home.write(name, SECRET);
        }
        self.home.write(".gitconfig", "[user]\nname = Tester\nemail = tester@example.invalid\n");
        self.write("README.md", "# A project\n");
        self.write(".gitignore", "build/\n.env\n");
        self.sh("git init -qb main && git add -A && git -c maintenance.auto=0 commit -qm Begin");
        self.runs.lock().unwrap().clear();
    }

    pub fn each_tier(binary: &str) -> impl Iterator<Item = Self> {
        Self::each_tier_as(binary, User::Current)
    }

    pub fn each_tier_and_user(binary: &str) -> impl Iterator<Item = Self> {
        User::available().iter().flat_map(|&user| Self::each_tier_as(binary, user))
    }

    fn each_tier_as(binary: &str, user: User) -> impl Iterator<Item = Self> {
        let tiers = Tier::available(binary, user).iter();
        tiers.filter_map(move |&tier| Self::new(binary).as_user(user).in_tier(tier))
    }

    /// `None` on a machine that lacks the tier.
    pub fn in_tier(self, tier: Tier) -> Option<Self> {
        self.set_env("GANGER_SANDBOX", tier.name());
        Tier::available(&self.binary, self.owner).contains(&tier).then_some(self)
    }

    /// The tier in which its runs take place.
    pub fn tier(&self) -> Tier {
        let (tiers, chosen) =
            (Tier::available(&self.binary, self.owner), self.env("GANGER_SANDBOX"));
        *tiers.iter().find(|tier| chosen.as_deref() == Some(tier.name())).unwrap_or(&tiers[0])
    }

    #[must_use]
    pub fn as_user(mut self, user: User) -> Self {
        for folder in [&mut self.files, &mut self.home, &mut self.state, &mut self.outside] {
            folder.owner = user;
        }
        if let Some((user, group)) = user.ids() {
            // The build folder may be closed to the user. Linking comes last, or `chown` would
            // change the original.
            let script = r#"chown -hR "$1" . && { ln "$0" ganger || cp "$0" ganger; }"#;
            let mut shell = Command::new("sh");
            shell.args(["-c", script, &self.binary, &format!("{user}:{group}")]);
            assert!(shell.current_dir(&self.root).output().unwrap().status.success());
        }
        self
    }

    #[must_use]
    pub fn without_git(self) -> Self {
        fs::remove_dir_all(self.dir.join(".git")).unwrap();
        self
    }

    /// Writes the files, and commits all that has changed.
    pub fn commit(&self, files: &[(&str, &str)]) -> &Self {
        for (name, content) in files {
            self.write(name, content);
        }
        self.sh("git add -A && git -c maintenance.auto=0 commit -qm Change");
        self
    }

    pub fn env(&self, name: &str) -> Option<String> {
        self.env.lock().unwrap().get(name).cloned()
    }

    pub fn set_env(&self, name: &str, value: &str) -> &Self {
        self.env.lock().unwrap().insert(name.into(), value.into());
        self
    }

    pub fn unset_env(&self, name: &str) -> &Self {
        self.env.lock().unwrap().remove(name);
        self
    }

    pub fn add_to_path(&self, dir: impl AsRef<Path>) -> &Self {
        self.set_env("PATH", &format!("{}:{}", dir.as_ref().display(), self.env("PATH").unwrap()))
    }

    /// Puts a peer first on `PATH`, installing it if need be.
    pub fn add_peer(&self, peer: Peer) -> &Self {
        peer.install();
        peer.folders().iter().fold(self, Self::add_to_path)
    }

    /// Adds to the user's `config.toml`.
    pub fn configure(&self, toml: &str) -> &Self {
        self.state.append("config.toml", &format!("{toml}\n"));
        self
    }

    /// A worker of the user's own: a shell script that finds its first line of input in `$task`.
    pub fn worker(&self, name: &str, script: &str) -> &Self {
        let command = json!(["sh", "-c", format!("read -r task\n{script}")]);
        self.configure(&format!("[workers.{name}]\nprotocol = \"ganger\"\ncommand = {command}"))
    }

    /// Starts a scripted model, and makes it the user's as `openai-compatible/scripted`.
    pub fn model(&self, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Model {
        let model = Model::start(script);
        self.use_model(&model).models.lock().unwrap().push(model.clone());
        model
    }

    /// Like [`model`](Self::model), for one that the caller keeps alive.
    pub fn use_model(&self, model: &Model) -> &Self {
        self.set_env("GANGER_MODEL", "openai-compatible/scripted");
        self.set_env("GANGER_BASE_URL", &model.url()).set_env("GANGER_API_KEY", KEY)
    }

    pub fn cast(&self, cast: Cast) -> Model {
        self.model(move |request| cast.reply(request))
    }

    /// A model whose workers take these steps and then stop, and whose reviewer approves.
    pub fn agent(&self, steps: impl Into<Vec<Reply>>) -> Model {
        self.cast(Cast::new().worker("", steps))
    }
}

/// Processes that must not outlive their attempt.
impl Project {
    /// A command that sleeps for longer than any test, and can be told from all other processes.
    pub fn sleeper(&self) -> String {
        format!("sleep {}", self.marker)
    }

    /// How many [sleepers](Self::sleeper) are asleep.
    pub fn sleeping(&self) -> usize {
        processes(&self.marker).iter().filter(|(_, line)| *line == self.sleeper()).count()
    }

    /// The command lines that mention the sleeper, such as those of its shells.
    pub fn survivors(&self) -> Vec<String> {
        processes(&self.marker).into_iter().map(|(_, line)| line).collect()
    }

    /// For after a `kill -9`, when the sandbox needs a moment to notice.
    #[track_caller]
    pub fn wait_for_no_survivor(&self) {
        wait_until("the last survivor to die", || self.survivors().is_empty());
    }

    /// Until a run has its snapshot, a user's edit to a file that it changes may conflict.
    pub fn has_snapshot(&self) -> bool {
        let is_list = |name: &str| name.contains("/scratch/") && name.ends_with(".list");
        self.state.tree().iter().any(|(name, text)| is_list(name) && text.ends_with("end\t\0"))
    }
}

impl Deref for Project {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.files
    }
}

impl Drop for Project {
    #[expect(clippy::print_stderr, reason = "the test harness shows it with the failure")]
    fn drop(&mut self) {
        let runs = self.runs.lock().unwrap();
        if thread::panicking() {
            eprintln!("user {:?}, sandbox {:?}", self.owner, self.env("GANGER_SANDBOX"));
            runs[runs.len().saturating_sub(6)..]
                .iter()
                .for_each(|run| eprintln!("{}", run.report()));
        }
        runs.iter().for_each(Run::kill);
        for (pid, _) in processes(&self.marker) {
            let _ = kill(pid, Signal::SIGKILL);
        }
        if fs::remove_dir_all(&self.root).is_err() {
            // Overlays and tests leave folders that even their owner cannot enter.
            let _ = Command::new("chmod").args(["-R", "u+rwX"]).arg(self.root.path()).output();
        }
    }
}

/// The shell command with which a [custom worker](Project::worker) sends its final event.
pub fn link_end(stop_reason: &str, text: &str) -> String {
    let mut end = json!({"type": "end", "stopReason": stop_reason, "text": text});
    if stop_reason != "stop" {
        end["errorMessage"] = text.into();
    }
    format!("printf '%s\\n' '{}'", end.to_string().replace('\'', r"'\''"))
}
