//! Runs git, only ever on a folder whose config and hooks no worker could write.

pub(crate) mod bare;
mod branch;
mod commits;
mod index;
mod lfs;
pub(crate) mod losses;
mod moves;
mod naming;
pub(crate) mod notes;
mod operation;
mod rehearsal;
mod review;
mod uncommitted;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

pub(crate) use moves::Moves;
pub(crate) use naming::Naming;

use crate::project::bytes_path;

const DEADLINE: Timespec = Timespec { tv_sec: 600, tv_nsec: 0 };

#[derive(Debug, Clone)]
pub(crate) struct Git {
    cwd: PathBuf,
    env: BTreeMap<String, PathBuf>,
}

impl Git {
    /// Variables such as `GIT_DIR`, which a hook that calls ganger has, would lead git elsewhere.
    pub(crate) fn new(root: &Path, env: &BTreeMap<String, String>) -> Self {
        const HARMLESS: [&str; 4] =
            ["GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_", "GIT_EXEC_PATH"];
        let kept = env.iter().filter(|(name, _)| {
            !name.starts_with("GIT_") || HARMLESS.iter().any(|start| name.starts_with(start))
        });
        Self {
            cwd: root.into(),
            env: kept.map(|(name, value)| (name.clone(), value.into())).collect(),
        }
    }

    pub(crate) fn with(mut self, name: &str, value: impl Into<PathBuf>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// A relative folder on `PATH` would be one of the project's, where a worker's files land.
    fn program(&self) -> PathBuf {
        let path = self.env.get("PATH").map_or("/usr/bin".as_ref(), |path| path.as_os_str());
        let mut found = std::env::split_paths(path).map(|folder| folder.join("git"));
        found.find(|it| it.is_absolute() && it.is_file()).unwrap_or_else(|| "/usr/bin/git".into())
    }

    fn work_tree(&self) -> io::Result<PathBuf> {
        let line = self.command(["rev-parse", "--show-toplevel"]).output()?;
        Ok(bytes_path(line.strip_suffix(b"\n").unwrap_or(&line)).into())
    }

    fn empty_tree(&self) -> io::Result<String> {
        self.command(["hash-object", "-t", "tree", "--stdin"]).text()
    }

    pub(crate) fn command<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Call {
        let mut command = Command::new(self.program());
        command.current_dir(&self.cwd).env_clear().envs(&self.env).env("GIT_NO_LAZY_FETCH", "1");
        command.args(["--no-optional-locks", "--literal-pathspecs", "--no-replace-objects"]);
        command.args(["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"]).args(args);
        Call { command, input: Vec::new() }
    }
}

pub(crate) struct Call {
    command: Command,
    input: Vec<u8>,
}

impl Call {
    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub(crate) fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Files in memory stand in for pipes, so that neither side ever waits for the other.
    pub(crate) fn output(mut self) -> io::Result<Vec<u8>> {
        let buffer = || memfd_create("git", MemfdFlags::CLOEXEC).map(File::from);
        let (mut input, output, errors) = (buffer()?, buffer()?, buffer()?);
        input.write_all(&self.input)?;
        input.rewind()?;
        self.command.stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        let cannot_start = |error| io::Error::other(format!("git cannot be started: {error}"));
        let mut child = self.command.spawn().map_err(cannot_start)?;
        kill_when_late(&mut child)?;
        let status = child.wait()?;
        if status.success() {
            return read_back(output);
        }
        let errors = read_back(errors)?;
        let errors = String::from_utf8_lossy(&errors);
        let first = errors.lines().next().map_or_else(|| status.to_string(), Into::into);
        Err(io::Error::other(format!("git: {first}")))
    }

    pub(crate) fn text(self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(self.output()?.trim_ascii_end()).into())
    }

    pub(crate) fn run(self) -> io::Result<()> {
        self.output().map(drop)
    }
}

fn kill_when_late(child: &mut Child) -> io::Result<()> {
    let Ok(process) = pidfd_open(Pid::from_child(child), PidfdFlags::empty()) else {
        return Ok(());
    };
    let wait = || poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&DEADLINE));
    if rustix::io::retry_on_intr(wait) == Ok(0) { child.kill() } else { Ok(()) }
}

fn read_back(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}

/// The records of output that was asked for with `-z`.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// A record's fields, and the path that follows them.
pub(crate) fn split_at_tab(record: &[u8]) -> Option<(&str, &Path)> {
    let tab = memchr::memchr(b'\t', record)?;
    Some((str::from_utf8(&record[..tab]).ok()?, bytes_path(&record[tab + 1..])))
}

/// Whether a path in git's folder says how git behaves, or is a dead process's lock. Later views
/// do not see what an attempt wrote there.
pub(crate) fn is_control(path: &Path) -> bool {
    const CONTROL: [&str; 7] =
        ["config", "config.worktree", "hooks", "info", "commondir", "gitdir", "gc.pid"];
    let mut names = path.iter().take_while(|name| *name != "refs");
    names.any(|name| CONTROL.iter().any(|it| name == *it))
        || path.extension() == Some("lock".as_ref())
}

/// Whether a path in git's folder holds `HEAD` or other refs.
pub(crate) fn holds_refs(path: &Path) -> bool {
    let is =
        |name: Option<&OsStr>, any: &[&str]| name.is_some_and(|it| any.iter().any(|a| it == *a));
    let first = path.iter().next();
    is(first, &["HEAD", "refs", "packed-refs", "reftable"]) || path == Path::new("logs/refs/stash")
}
