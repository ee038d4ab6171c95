//! `execute_command`.

use std::io::{self, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ganger_protocol::excerpt::Excerpt;
use ganger_protocol::tools::ExecuteCommand;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, killpg};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use parking_lot::Mutex;

use super::jobs::Jobs;
use super::{Outcome, fail};
use crate::clip::MAX_OUTPUT;
use crate::process::Output;

const DEFAULT_SECONDS: f64 = 300.0;
const MAX_SECONDS: f64 = 86_400.0;
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = std::env::split_paths(&path).map(|folder| folder.join("bash"));
    candidates.find(|bash| bash.is_absolute() && bash.is_file()).unwrap_or_else(|| "/bin/sh".into())
});

#[derive(Default)]
pub(super) struct Shell {
    pub(super) jobs: Jobs,
    pauses: AtomicU64,
    /// Process groups that outlived their shell.
    background: Mutex<Vec<Pid>>,
}

impl Shell {
    pub(super) fn execute_command(&self, args: ExecuteCommand) -> Outcome {
        if args.background == Some(true) {
            let (child, output) = spawn(&args.command, None)?;
            self.background.lock().push(group_of(&child));
            return self.jobs.adopt(child, output);
        }
        let seconds = args.timeout.filter(|&seconds| seconds > 0.0).unwrap_or(DEFAULT_SECONDS);
        let (started, busy_before) = (Instant::now(), children_busy()?);
        let deadline = started + Duration::from_secs_f64(seconds.min(MAX_SECONDS));
        let (text, status) = self.run(&args.command, deadline)?;

        let (took, busy) = (started.elapsed(), children_busy()? - busy_before);
        if status.is_some() && took >= SHORTEST_PAUSE && busy < took / 4 {
            self.pauses.fetch_add(1, Relaxed);
        }
        match status {
            Some(status) if !status.success() => fail(with_note(text, &ending(status))),
            Some(_) if text.is_empty() => Ok("[No output. Exit status 0.]".into()),
            Some(_) => Ok(text),
            None => {
                let note =
                    format!("Timed out after {seconds} s. Raise timeout, or use background.");
                fail(with_note(text, &note))
            }
        }
    }

    /// How many commands spent their time waiting, not computing.
    pub(super) fn pauses(&self) -> u64 {
        self.pauses.load(Relaxed)
    }

    pub(super) fn has_background_job(&self) -> bool {
        let mut groups = self.background.lock();
        groups.retain(|&group| killpg(group, None).is_ok());
        !groups.is_empty()
    }

    /// The command's output, and its status unless it ran out of time.
    fn run(&self, command: &str, deadline: Instant) -> io::Result<(String, Option<ExitStatus>)> {
        let (mut child, output) = spawn(command, Some(deadline))?;
        let (group, mut output) = (group_of(&child), output.abortable());
        let mut kept = Excerpt::new(MAX_OUTPUT);
        let read = io::copy(&mut output, &mut kept);
        if read.is_err() {
            killpg(group, Signal::SIGKILL).ok();
            child.kill()?;
        }
        let status = child.wait()?;
        output.leave_to(io::sink())?;
        if killpg(group, None).is_ok() {
            self.background.lock().push(group);
        }
        match read {
            Ok(_) => Ok((kept.to_string(), Some(status))),
            Err(error) if error.kind() == ErrorKind::TimedOut => Ok((kept.to_string(), None)),
            Err(error) => Err(error),
        }
    }
}

fn spawn(command: &str, deadline: Option<Instant>) -> io::Result<(Child, Output)> {
    let (pipe, output) = io::pipe()?;
    let child = Command::new(&*PROGRAM)
        .args(["-c", "--", command])
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output)
        .process_group(0)
        .spawn()?;
    let output = Output::of(&child, pipe, deadline)?;
    Ok((child, output))
}

pub(super) fn group_of(leader: &Child) -> Pid {
    Pid::from_raw(leader.id() as i32)
}

pub(super) fn ending(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("Exit status {code}."),
        None => format!("Killed by signal {}.", status.signal().unwrap_or_default()),
    }
}

pub(super) fn with_note(output: String, note: &str) -> String {
    let line_break = if output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
    format!("{output}{line_break}[{note}]")
}

/// The processor time of all children that have ended.
fn children_busy() -> io::Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok(Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64))
}
