//! The files that git tracks, to which no ignore rule applies.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::process::Output;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_LISTING: u64 = 64 << 20;

/// Each path has a number, counted from 0.
type Numbered = HashMap<OsString, usize, foldhash::fast::RandomState>;

/// Those under the working directory, as of the first walk.
static TRACKED: LazyLock<Numbered> = LazyLock::new(|| list().unwrap_or_default());

/// Which of them a walk has met. That is far cheaper than asking git which are ignored.
pub(crate) struct Roll(Vec<AtomicBool>);

impl Roll {
    pub(crate) fn new() -> Self {
        Self(TRACKED.values().map(|_| AtomicBool::new(false)).collect())
    }

    pub(crate) fn tick(&self, path: &Path) {
        if let Some(&number) = TRACKED.get(path.as_os_str()) {
            self.0[number].store(true, Relaxed);
        }
    }

    pub(crate) fn missed(&self) -> impl Iterator<Item = &'static Path> {
        let missed = TRACKED.iter().filter(|&(_, &number)| !self.0[number].load(Relaxed));
        missed.map(|(path, _)| Path::new(path))
    }
}

fn list() -> io::Result<Numbered> {
    let (root, (pipe, writer)) = (std::env::current_dir()?, io::pipe()?);
    let mut git = Command::new("git")
        .args(["-c", "core.fsmonitor=", "ls-files", "-zt"])
        .stdin(Stdio::null())
        .stdout(writer)
        .stderr(Stdio::null())
        .spawn()?;
    let mut listing = Vec::new();
    let read = Output::of(&git, pipe, Some(Instant::now() + PATIENCE))
        .and_then(|output| output.take(MAX_LISTING).read_to_end(&mut listing));
    git.kill().and(git.wait()).and(read)?;
    // Other tags are for what a sparse checkout leaves out, and for the stages of a conflict.
    let names = listing.split(|&byte| byte == 0).filter_map(|entry| entry.strip_prefix(b"H "));
    let mut numbered = Numbered::default();
    for name in names {
        let next = numbered.len();
        numbered.entry(root.join(OsStr::from_bytes(name)).into()).or_insert(next);
    }
    Ok(numbered)
}
