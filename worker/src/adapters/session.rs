//! One run of an agent's process, from its prompt to its final event.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ganger_protocol::excerpt::Excerpt;
use ganger_protocol::link::{End, read_json};
use ganger_protocol::verdict::StopReason;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use super::{Adapter, MAYBE_NEWER, Report};
use crate::clip::{self, MAX_OUTPUT};
use crate::process::Output;

/// A longer line is dropped. Some agents repeat the whole conversation in one.
const MAX_LINE: u64 = 32 << 20;
/// How long an agent gets to save its conversation before it is started again.
const GRACE: Duration = Duration::from_secs(5);
const COMPLAINT_BYTES: usize = 1500;

/// The agent's standard input. A thread writes it, since the agent may print before it reads.
pub(super) struct Input(Option<Sender<String>>);

impl Input {
    pub(super) fn write(&self, text: String) {
        // An agent that has stopped reading explains itself by its output or its exit.
        self.0.as_ref().map(|sender| sender.send(text));
    }

    pub(super) fn close(&mut self) {
        self.0 = None;
    }
}

pub(super) struct Session {
    child: Child,
    input: Input,
    output: BufReader<Output>,
    line: Vec<u8>,
    errors: JoinHandle<String>,
}

impl Session {
    pub(super) fn start(mut command: Command) -> io::Result<Self> {
        let ((output, stdout), (errors, stderr)) = (io::pipe()?, io::pipe()?);
        let spawned = command.stdin(Stdio::piped()).stdout(stdout).stderr(stderr).spawn();
        let mut child = spawned.map_err(|error| {
            io::Error::other(format!("cannot start {}: {error}", command.get_program().display()))
        })?;
        let output = BufReader::with_capacity(1 << 16, Output::of(&child, output, None)?);

        let mut errors = Output::of(&child, errors, None)?;
        let errors = thread::Builder::new().spawn(move || {
            let mut kept = Excerpt::new(MAX_OUTPUT);
            io::copy(&mut errors, &mut kept).ok();
            kept.to_string()
        })?;
        let (sender, texts) = mpsc::channel::<String>();
        let stdin = child.stdin.take();
        thread::Builder::new().spawn(move || {
            let mut stdin = stdin?;
            texts.iter().try_for_each(|text| stdin.write_all(text.as_bytes())).ok()
        })?;
        Ok(Self { child, input: Input(Some(sender)), output, line: Vec::new(), errors })
    }

    /// The attempt's end, which does not wait for the agent to exit. `None` if the agent was
    /// stopped so that it can be steered or nudged.
    pub(super) fn follow(
        mut self,
        adapter: &mut dyn Adapter,
        prompt: &str,
        report: &mut Report,
    ) -> io::Result<Option<End>> {
        adapter.begin(prompt, &mut self.input);
        let by_restart = !adapter.steers();
        let end = loop {
            let Some(event) = self.next_event()? else { break adapter.at_exit() };
            if let Some(end) = adapter.translate(&event, report, &self.input) {
                break Some(end);
            }
            if by_restart && report.should_interrupt() {
                kill(Pid::from_raw(self.child.id() as i32), Signal::SIGTERM)?;
                report.precede_steering(adapter.unsaved());
                return self.wind_down(adapter, report).map(|()| None);
            }
        };
        match end {
            Some(end) if by_restart => match report.unless_unfinished(end) {
                None => self.wind_down(adapter, report).map(|()| None),
                end => Ok(end),
            },
            Some(end) => Ok(Some(end)),
            None => self.crash().map(Some),
        }
    }

    /// Skips lines that are not JSON. `None` once the agent has exited.
    fn next_event(&mut self) -> io::Result<Option<Value>> {
        loop {
            self.line.clear();
            match (&mut self.output).take(MAX_LINE).read_until(b'\n', &mut self.line)? as u64 {
                0 => return Ok(None),
                MAX_LINE if !self.line.ends_with(b"\n") => _ = self.output.skip_until(b'\n')?,
                _ => match read_json(&self.line) {
                    Some(event) => return Ok(Some(event)),
                    None => continue,
                },
            }
        }
    }

    fn wind_down(mut self, adapter: &mut dyn Adapter, report: &mut Report) -> io::Result<()> {
        self.output.get_mut().set_deadline(Instant::now() + GRACE);
        loop {
            match self.next_event() {
                Ok(Some(event)) => _ = adapter.translate(&event, report, &self.input),
                Err(error) if error.kind() != ErrorKind::TimedOut => return Err(error),
                Ok(None) | Err(_) => break,
            }
        }
        self.child.kill()?;
        self.child.wait().map(drop)
    }

    fn crash(mut self) -> io::Result<End> {
        let status = self.child.wait()?;
        let errors = self.errors.join().unwrap_or_default();
        let mut why = format!("the agent ended ({status}) with no final event that is understood");
        if status.success() || status.code() == Some(2) {
            why += &format!("; {MAYBE_NEWER}");
        }
        if let errors @ [_, ..] = errors.trim().as_bytes() {
            why += &format!("\n{}", clip::line(errors, errors.len(), COMPLAINT_BYTES));
        }
        Ok(End::because(StopReason::Crashed, why))
    }
}
