//! One process that a test started, running or finished.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempPath};

use crate::assert_contains;
use crate::event::{Event, assert_well_formed};
use crate::wait::{PATIENCE, wait_until, wait_within};

/// Whatever needs the process to have ended waits for that. Its project kills it in the end.
#[derive(Clone)]
pub struct Run {
    line: String,
    child: Arc<Mutex<Child>>,
    stdout: Arc<TempPath>,
    stderr: Arc<TempPath>,
}

impl Run {
    /// Output goes to files, because a survivor would hold a pipe open.
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let log = || NamedTempFile::with_prefix("ganger-test-").unwrap().into_parts();
        let ((out, stdout), (err, stderr)) = (log(), log());
        command.stdout(out).stderr(err);
        let line = format!("{:?} {:?}", command.get_program(), Vec::from_iter(command.get_args()));
        let child = command.process_group(0).spawn().unwrap_or_else(|e| panic!("{line}: {e}"));
        Self { line, child: Arc::new(child.into()), stdout: stdout.into(), stderr: stderr.into() }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.lock().unwrap().id().cast_signed())
    }

    fn exit(&self) -> Option<ExitStatus> {
        self.child.lock().unwrap().try_wait().unwrap()
    }

    pub fn is_running(&self) -> bool {
        self.exit().is_none()
    }

    #[track_caller]
    pub fn wait(self) -> Self {
        self.wait_for(PATIENCE)
    }

    /// For work that is slow by nature.
    #[track_caller]
    pub fn wait_for(self, patience: Duration) -> Self {
        wait_within(patience, "the process to exit", || !self.is_running());
        self
    }

    /// The exit status, or minus the signal that killed it.
    #[track_caller]
    pub fn status(&self) -> i32 {
        let exit = self.clone().wait().exit().unwrap();
        exit.code().unwrap_or_else(|| -exit.signal().unwrap())
    }

    /// Signals the process alone, not its group.
    pub fn signal(&self, signal: Signal) -> &Self {
        if self.is_running() {
            kill(self.pid(), signal).unwrap();
        }
        self
    }

    /// As `kill -9`. It is dead when this returns.
    pub fn kill(&self) {
        let mut child = self.child.lock().unwrap();
        child.kill().and_then(|()| child.wait()).unwrap();
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&*self.stdout).unwrap()).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&*self.stderr).unwrap()).into()
    }

    /// It exits with 0. Returns its standard output.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert_eq!(self.status(), 0, "the exit status");
        self.stdout()
    }

    /// It is refused before any work, with a message that holds each of `words`.
    #[track_caller]
    pub fn refused(&self, words: &[&str]) {
        assert_eq!(self.status(), 2, "the exit status");
        assert_eq!(self.stdout(), "", "a refusal prints nothing on standard output");
        for word in words {
            assert_contains!(self.stderr(), word);
        }
    }

    /// Its events are well formed and end with this verdict, and the exit status goes with it.
    /// Returns the `run_end`.
    #[track_caller]
    pub fn ended(&self, verdict: &str) -> Event {
        let status = match verdict {
            "verified" | "unverified" => 0,
            "paused" => 3,
            "cancelled" => 143,
            _ => 1,
        };
        self.ended_with(verdict, status)
    }

    #[track_caller]
    pub fn ended_with(&self, verdict: &str, status: i32) -> Event {
        let exited = self.status();
        let mut events = self.all_events();
        assert_well_formed(&events);
        let end = events.pop().unwrap();
        end.has(json!({"verdict": verdict}));
        assert_eq!(exited, status, "the exit status");
        end
    }

    /// The events so far. Every whole line of standard output must be one.
    pub fn all_events(&self) -> Vec<Event> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|e| panic!("{e}: {line}"));
        let stdout = self.stdout();
        let lines = stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| Event(parse(line))).collect()
    }

    /// The events so far of one type.
    pub fn events(&self, kind: &str) -> Vec<Event> {
        self.find(json!({"type": kind}))
    }

    /// The events so far that have these fields.
    pub fn find(&self, fields: Value) -> Vec<Event> {
        self.all_events().into_iter().filter(|event| event.matches(&fields)).collect()
    }

    /// The first event that has these fields, once there is one.
    #[track_caller]
    pub fn event(&self, fields: Value) -> Event {
        self.wait_until(&format!("an event {fields}"), || !self.find(fields.clone()).is_empty());
        self.find(fields).remove(0)
    }

    /// The `task_end` of a task, once there is one.
    #[track_caller]
    pub fn task(&self, id: &str) -> Event {
        self.event(json!({"type": "task_end", "task": id}))
    }

    /// How many attempts a task's workers have started. Reviews do not count.
    pub fn attempts(&self, id: &str) -> usize {
        self.find(json!({"type": "attempt_start", "task": id, "role": null})).len()
    }

    /// The run's id, once it has one.
    #[track_caller]
    pub fn id(&self) -> String {
        self.event(json!({"type": "run_start"})).text("run").into()
    }

    /// As [`wait_until`], but fails at once if the process ends first.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut happened: impl FnMut() -> bool) {
        let mut seen = false;
        wait_until(what, || {
            let over = !self.is_running();
            seen = happened();
            seen || over
        });
        assert!(seen, "the process ended without {what}");
    }

    /// The command and the end of its output, for a test that failed.
    pub(crate) fn report(&self) -> String {
        let exit = self.exit().map_or("still running".into(), |exit| exit.to_string());
        format!("$ {:.600} ({exit})\n{}{}", self.line, tail(&self.stdout()), tail(&self.stderr()))
    }
}

fn tail(output: &str) -> String {
    let lines = Vec::from_iter(output.lines());
    lines[lines.len().saturating_sub(60)..].iter().map(|line| format!("  {line:.700}\n")).collect()
}
