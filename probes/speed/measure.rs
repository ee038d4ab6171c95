//! Taking times and sizes.

use std::fs;
use std::io::{ErrorKind, Read, Seek};
use std::process::{self, Child, Command, Stdio};
use std::time::Instant;

use nix::unistd::alarm;

/// Seconds after which one timing is taken to hang, and the probe dies of SIGALRM.
const DEADLINE: u32 = 900;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Full,
    Quick,
}

impl Effort {
    pub(crate) fn size(self, full: usize) -> usize {
        if self == Self::Full { full } else { full.div_ceil(20) }
    }

    /// The median of each contender's readings, after one to warm up. They take turns, so that a
    /// slow spell of the machine falls on all alike.
    pub(crate) fn medians<T>(
        self,
        rounds: usize,
        contenders: &[T],
        read: impl Fn(&T) -> f64,
    ) -> Vec<f64> {
        let (warm_up, rounds) = if self == Self::Full { (1, rounds) } else { (0, 1) };
        let round = |_| Vec::from_iter(contenders.iter().map(&read));
        let readings = Vec::from_iter((0..warm_up + rounds).map(round)).split_off(warm_up);
        let median = |contender: usize| {
            let mut own = Vec::from_iter(readings.iter().map(|round| round[contender]));
            own.sort_by(f64::total_cmp);
            own[own.len() / 2]
        };
        (0..contenders.len()).map(median).collect()
    }
}

/// Seconds from the start of the first command to the exit of the last. All must exit with `status`.
pub(crate) fn time_exiting(status: i32, commands: impl IntoIterator<Item = Command>) -> f64 {
    let mut complaints = tempfile::tempfile().unwrap();
    let mut commands = Vec::from_iter(commands);
    for command in &mut commands {
        command.stdout(Stdio::null()).stderr(complaints.try_clone().unwrap());
    }
    alarm::set(DEADLINE);
    let start = Instant::now();
    let mut children: Vec<Child> = commands.iter_mut().map(|c| c.spawn().unwrap()).collect();
    let exits = Vec::from_iter(children.iter_mut().map(|child| child.wait().unwrap()));
    let seconds = start.elapsed().as_secs_f64();
    alarm::cancel();
    if let Some(exit) = exits.iter().find(|exit| exit.code() != Some(status)) {
        let mut text = String::new();
        complaints.rewind().and_then(|()| complaints.read_to_string(&mut text)).unwrap();
        panic!("{:?} ended with {exit}:\n{text}", commands[0]);
    }
    seconds
}

pub(crate) fn time(commands: impl IntoIterator<Item = Command>) -> f64 {
    time_exiting(0, commands)
}

/// The summed proportional set size, in bytes, of every process below this one.
pub(crate) fn memory_of_descendants() -> f64 {
    let mut found = children(process::id());
    let mut kibibytes = 0.0;
    while let Some(pid) = found.pop() {
        found.extend(children(pid));
        match fs::read_to_string(format!("/proc/{pid}/smaps_rollup")) {
            Ok(rollup) => {
                let mut words = rollup.split_whitespace().skip_while(|word| *word != "Pss:");
                kibibytes += words.nth(1).map_or(0.0, |size| size.parse().unwrap());
            }
            Err(error) => assert_ne!(error.kind(), ErrorKind::PermissionDenied, "process {pid}"),
        }
    }
    kibibytes * 1024.0
}

fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    String::from_iter(lists).split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}
