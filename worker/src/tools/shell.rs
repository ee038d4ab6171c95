//! `execute_command`.

use std::io::{self, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ganger_protocol::tools::ExecuteCommand;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, killpg};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;

use super::{Outcome, fail};
use crate::clip::Ends;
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
    pauses: AtomicU64,
    /// Process groups that outlived their shell.
    background: Mutex<Vec<Pid>>,
}

impl Shell {
    pub(super) fn execute_command(&self, args: ExecuteCommand) -> Outcome {
        let seconds = args.timeout.filter(|&seconds| seconds > 0.0).unwrap_or(DEFAULT_SECONDS);
        let (started, busy_before) = (Instant::now(), children_busy()?);
        let deadline = started + Duration::from_secs_f64(seconds.min(MAX_SECONDS));
        let (text, status) = self.run(&args.command, deadline)?;

        let (took, busy) = (started.elapsed(), children_busy()? - busy_before);
        if status.is_some() && took >= SHORTEST_PAUSE && busy < took / 4 {
            self.pauses.fetch_add(1, Relaxed);
        }
        let ending = match status.map(|status| (status.code(), status.signal())) {
            Some((Some(0), _)) if text.is_empty() => {
                return Ok("[No output. Exit status 0.]".into());
            }
            Some((Some(0), _)) => return Ok(text),
            Some((Some(code), _)) => format!("Exit status {code}."),
            Some((None, signal)) => format!("Killed by signal {}.", signal.unwrap_or_default()),
            None => format!("Timed out after {seconds} s. Raise timeout, or use the background."),
        };
        let line_break = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        fail(format!("{text}{line_break}[{ending}]"))
    }

    /// How many commands spent their time waiting, not computing.
    pub(super) fn pauses(&self) -> u64 {
        self.pauses.load(Relaxed)
    }

    pub(super) fn has_background_job(&self) -> bool {
        let mut groups = self.background.lock().unwrap_or_else(PoisonError::into_inner);
        groups.retain(|&group| killpg(group, None).is_ok());
        !groups.is_empty()
    }

    /// The command's output, and its status unless it ran out of time.
    fn run(&self, command: &str, deadline: Instant) -> io::Result<(String, Option<ExitStatus>)> {
        let (pipe, writer) = io::pipe()?;
        let mut child = spawn(command, writer)?;
        let group = Pid::from_raw(child.id() as i32);
        let mut output = Output::of(&child, pipe, Some(deadline))?;
        let mut ends = Ends::default();
        let read = io::copy(&mut output, &mut ends);
        if read.is_err() {
            killpg(group, Signal::SIGKILL).ok();
            child.kill()?;
        }
        let status = child.wait()?;
        output.leave_to_background()?;
        if killpg(group, None).is_ok() {
            self.background.lock().unwrap_or_else(PoisonError::into_inner).push(group);
        }
        match read {
            Ok(_) => Ok((ends.into_text(), Some(status))),
            Err(error) if error.kind() == ErrorKind::TimedOut => Ok((ends.into_text(), None)),
            Err(error) => Err(error),
        }
    }
}

fn spawn(command: &str, output: io::PipeWriter) -> io::Result<Child> {
    Command::new(&*PROGRAM)
        .args(["-c", "--", command])
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output)
        .process_group(0)
        .spawn()
}

/// The processor time of all children that have ended.
fn children_busy() -> io::Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok(Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64))
}
