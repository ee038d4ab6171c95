//! A project, and the readings that are taken in it.

use std::cell::RefCell;
use std::ops::Deref;
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use ganger_testkit::Project;
use nix::unistd::alarm;

use crate::measure::memory_of_descendants;

/// Seconds after which a piece of work is taken to hang, and the probe dies of SIGALRM.
const DEADLINE: u32 = 600;

pub(crate) struct Sheet {
    project: Project,
    readings: RefCell<Vec<Reading>>,
}

pub(crate) struct Reading {
    work: String,
    interface: String,
    seconds: f64,
    /// The highest summed PSS of all processes that was seen.
    peak: f64,
}

impl Sheet {
    pub(crate) fn new(project: Project) -> Self {
        Self { project, readings: RefCell::default() }
    }

    pub(crate) fn time<T>(&self, work: &str, interface: &str, act: impl FnOnce() -> T) -> T {
        let (going, ended) = channel::<()>();
        alarm::set(DEADLINE);
        let start = Instant::now();
        // Looks thin out as time passes, since they cost the processes something.
        let watcher = thread::spawn(move || {
            let pause = || (start.elapsed() / 8).max(Duration::from_millis(4));
            let mut peak = 0.0_f64;
            while ended.recv_timeout(pause()) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(memory_of_descendants());
            }
            peak
        });
        let result = act();
        let seconds = start.elapsed().as_secs_f64();
        alarm::cancel();
        drop(going);
        let (work, interface, peak) = (work.into(), interface.into(), watcher.join().unwrap());
        self.readings.borrow_mut().push(Reading { work, interface, seconds, peak });
        result
    }

    /// Times a program, which must succeed, and returns its standard output.
    pub(crate) fn time_program(
        &self,
        work: &str,
        interface: &str,
        program: &mut Command,
    ) -> String {
        let output = self.time(work, interface, || program.output().unwrap());
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{program:?}: {}\n{complaints}", output.status);
        String::from_utf8_lossy(&output.stdout).into()
    }

    pub(crate) fn time_ganger(&self, work: &str, args: &[&str]) -> String {
        self.time_program(work, "command line", &mut self.command(args))
    }

    /// Times a script, in which `$0` is ganger.
    pub(crate) fn time_script(&self, work: &str, interface: &str, script: &str) -> String {
        self.time_program(
            work,
            interface,
            self.program("sh").args(["-ec", script]).arg(self.binary()),
        )
    }

    /// Times what plain tools take for the same work.
    pub(crate) fn floor(&self, work: &str, tool: &str, script: &str) -> String {
        self.time_script(work, &format!("floor: `{tool}`"), script)
    }

    /// Deleting one file after another takes minutes on a disk that discards each block at once.
    pub(crate) fn finish(self) -> Vec<Reading> {
        let script = "find .. -depth -mindepth 3 -print0 | xargs -0 -P16 -n200 rm -rf";
        self.program("sh").args(["-c", script]).output().unwrap();
        self.readings.into_inner()
    }
}

impl Deref for Sheet {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

pub(crate) fn print([small, large]: [Vec<Reading>; 2]) {
    let time = |seconds: f64| match seconds {
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    };
    println!("| work | interface | small | large | peak memory |\n|---|---|--:|--:|--:|");
    for (small, Reading { work, interface, seconds, peak }) in small.iter().zip(large) {
        let peak = if peak > 0.0 { format!("{:.0} MB", peak / 1e6) } else { String::new() };
        println!("| {work} | {interface} | {} | {} | {peak} |", time(small.seconds), time(seconds));
    }
}
