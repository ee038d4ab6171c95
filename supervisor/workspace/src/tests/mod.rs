//! The crate on real folders. A shell script stands in for the worker, in a copy and, where the
//! machine has user namespaces, in an overlay too.

mod git;
mod landing;
mod properties;
mod trouble;
mod views;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use ganger_protocol::value::Tier;
use ganger_sandbox::{Mount, remove_tree};
use tempfile::TempDir;

use crate::*;

struct Rig {
    root: TempDir,
    project: PathBuf,
    tier: Tier,
}

/// A rig for each kind of view, whose project `script` has furnished.
fn each_kind(script: &str) -> impl Iterator<Item = Rig> {
    static HAS_OVERLAYS: LazyLock<bool> = LazyLock::new(|| {
        let rig = Rig::new(Tier::Namespaces, "");
        let view = rig.open("trial").view(Start::default(), &[]).unwrap();
        inside(&view, "true").output().is_ok_and(|output| output.status.success())
    });
    let tiers = [Tier::Off].into_iter().chain(HAS_OVERLAYS.then_some(Tier::Namespaces));
    tiers.map(move |tier| Rig::new(tier, script))
}

impl Rig {
    fn new(tier: Tier, script: &str) -> Self {
        let root = TempDir::new().unwrap();
        let project = root.path().canonicalize().unwrap().join("project");
        fs::create_dir(&project).unwrap();
        let rig = Self { root, project, tier };
        rig.sh(script);
        rig
    }

    fn options(&self, run: &str) -> Options {
        Options {
            project: self.project.clone(),
            home: self.root.path().join("home"),
            dir: self.root.path().join("state").join(run),
            shared: self.root.path().join("state/shared"),
            tier: self.tier,
            unhide: Vec::new(),
            env: environment(),
            nursery: Default::default(),
        }
    }

    fn open(&self, run: &str) -> Workspace {
        Workspace::open(self.options(run)).unwrap()
    }

    /// Runs a script as the user, in the project.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        succeed(shell(script).current_dir(&self.project))
    }

    fn files(&self) -> String {
        self.sh(LIST)
    }

    fn modified(&self, name: &str) -> (i64, i64) {
        let meta = fs::metadata(self.project.join(name)).unwrap();
        (meta.mtime(), meta.mtime_nsec())
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        remove_tree(self.root.path()).unwrap();
    }
}

/// Prints every name outside `.git`, with its type, mode, target and content.
const LIST: &str = r"find . -name .git -prune -o -type d -printf '%p/\0' -o -printf '%p %y %m %l\0' |
        sort -z | tr '\n\0' '?\n'
    find . -name .git -prune -o -type f -exec md5sum {} + | sort";

const GIT: &str = "git init -qb main; git add -A; git commit -qm Begin --allow-empty";
const GIT_STATE: &str = "git branch; git log --format=%s; git status -s; git stash list";

fn environment() -> BTreeMap<String, String> {
    let who = ["AUTHOR", "COMMITTER"].into_iter().flat_map(|role| {
        [(format!("GIT_{role}_NAME"), "Tester"), (format!("GIT_{role}_EMAIL"), "t@example.invalid")]
    });
    let rest =
        [("PATH".into(), "/usr/local/bin:/usr/bin:/bin"), ("GIT_CONFIG_NOSYSTEM".into(), "1")];
    who.chain(rest).map(|(name, value)| (name, value.into())).collect()
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.env_clear().envs(environment()).args(["-ec", script]);
    command
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

fn inside(view: &OpenView, script: &str) -> Command {
    let view = view.mounts();
    let show = |path: &Path| path.display().to_string();
    let mounts = view.mounts.iter().map(|mount| match mount {
        Mount::Overlay { at, layers, upper, work } => format!(
            "mount -t overlay overlay -o userxattr,volatile,lowerdir={},upperdir={},workdir={} {}\n",
            Vec::from_iter(layers.iter().map(|layer| show(layer))).join(":"),
            show(upper),
            show(work),
            show(at),
        ),
        Mount::Bind { at, source } if view.cwd.starts_with(at) => {
            format!("mount --bind {} {}\n", show(source), show(at))
        }
        Mount::Bind { .. } => String::new(),
    });
    let mounts = String::from_iter(mounts);
    let script = format!("{mounts}cd {}\n{script}", show(&view.cwd));
    if mounts.is_empty() {
        return shell(&script);
    }
    let mut command = shell(r#"exec unshare -Urm sh -ec "$0""#);
    command.arg(script);
    command
}

/// What the tests do with a workspace, again and again.
impl Workspace {
    #[track_caller]
    fn work_from(&self, start: Start, writes: &[&str], script: &str) -> (ChangeSet, String) {
        let view = self.view(start, &[]).unwrap();
        let output = succeed(&mut inside(&view, script));
        (self.seal(view, &Globs::of_writes(writes).unwrap()).unwrap(), output)
    }

    #[track_caller]
    fn work(&self, tree: Tree, script: &str) -> ChangeSet {
        self.work_from(Start { tree, ..Start::default() }, &[], script).0
    }

    #[track_caller]
    fn look(&self, tree: Tree, script: &str) -> String {
        let view = self.view(Start { tree, ..Start::default() }, &[]).unwrap();
        let output = succeed(&mut inside(&view, script));
        self.discard(view);
        output
    }

    #[track_caller]
    fn accept(&self, onto: Tree, changes: ChangeSet) -> Tree {
        match self.merge(&onto, &changes).unwrap() {
            Merge::Clean(tree) => tree,
            conflict => panic!("{conflict:?}"),
        }
    }

    #[track_caller]
    fn landed(&self, tree: Tree) -> Report {
        match self.land(&tree, Landing { markers: false, git: true }).unwrap() {
            Landed::Done(report) => report,
            conflict => panic!("{conflict:?}"),
        }
    }

    fn changed(&self, changes: ChangeSet) -> Vec<String> {
        self.describe(&changes).unwrap().changed.into_iter().map(|it| it.path).collect()
    }
}

const BARE: Tree = Tree(None);
