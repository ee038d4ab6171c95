//! Commands that run in the background, and `background_job`.

use std::io::{self, Write};
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use ganger_protocol::excerpt::Excerpt;
use ganger_protocol::tools::BackgroundJob;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::shell::{ending, group_of, with_note};
use super::{Outcome, fail};
use crate::clip::MAX_OUTPUT;
use crate::process::Output;

/// For a silent job to say something, and for a stopped one to end by itself.
const PATIENCE: Duration = Duration::from_millis(800);

#[derive(Default)]
pub(super) struct Jobs(Mutex<Vec<Arc<Job>>>);

struct Job {
    group: Pid,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    unread: Option<Excerpt>,
    status: Option<ExitStatus>,
}

impl Jobs {
    pub(super) fn adopt(&self, mut child: Child, mut output: Output) -> Outcome {
        let job = Job { group: group_of(&child), state: Mutex::default(), changed: Condvar::new() };
        let job = Arc::new(job);
        let mut log = Log(job.clone());
        std::thread::Builder::new().spawn(move || {
            io::copy(&mut output, &mut log)?;
            let status = child.wait()?;
            log.0.update(|state| state.status = Some(status));
            output.leave_to(log)
        })?;
        let mut jobs = self.0.lock();
        jobs.push(job);
        Ok(format!("Started background job {}.", jobs.len()))
    }

    pub(super) fn background_job(&self, BackgroundJob { id, stop }: BackgroundJob) -> Outcome {
        let jobs = self.0.lock();
        let Some(job) = id.checked_sub(1).and_then(|index| jobs.get(index)) else {
            return fail(format!("There is no background job {id}."));
        };
        if stop == Some(true) {
            for signal in [Signal::SIGTERM, Signal::SIGKILL] {
                killpg(job.group, signal).ok();
                drop(job.wait_while(|state| state.status.is_none()));
            }
        }
        let mut state = job.wait_while(|state| state.status.is_none() && state.unread.is_none());
        let note = state.status.map_or("Still running.".into(), ending);
        Ok(with_note(
            state.unread.take().map(|unread| unread.to_string()).unwrap_or_default(),
            &note,
        ))
    }
}

impl Job {
    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }

    fn wait_while(&self, waiting: impl FnMut(&mut State) -> bool) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, waiting, PATIENCE);
        state
    }
}

struct Log(Arc<Job>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(|state| {
            state.unread.get_or_insert_with(|| Excerpt::new(MAX_OUTPUT)).push(bytes)
        });
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
