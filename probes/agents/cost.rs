//! What wrapping an agent costs in time and in memory.

use std::fs;
use std::time::{Duration, Instant};

use ganger_testkit::*;

use crate::{alone, command, stage};

const TURNS: usize = 20;
const ROUNDS: usize = 15;
const MOST_ADDED: f64 = 0.10;
const MOST_GROWTH_KB: u64 = 2048;

pub(crate) fn overhead(peers: &[Peer]) -> bool {
    println!(
        "{TURNS} turns, the median of {ROUNDS}\n{:9} {:>8} {:>8} {:>6}",
        "agent", "alone", "ganger", "added"
    );
    peers.iter().filter(|&&peer| added_time(peer) > MOST_ADDED).count() == 0
}

/// Each side keeps its home folder, and has a first round to fill its caches in.
fn added_time(peer: Peer) -> f64 {
    let side = || {
        let steps = (0..TURNS).map(|turn| command(peer, &format!("echo {turn} >> log.txt")));
        stage(peer, steps.collect(), say("All done."))
    };
    let timed = |project: &Project, run: &dyn Fn()| {
        let started = Instant::now();
        run();
        let took = started.elapsed();
        assert_eq!(project.read("log.txt").lines().count(), TURNS);
        fs::remove_file(project.path("log.txt")).unwrap();
        took
    };
    let ((theirs, model), (ours, _model)) = (side(), side());
    let round = |_| {
        let bare = timed(&theirs, &|| drop(alone::run(peer, &theirs, &model, PATIENCE)));
        (bare, timed(&ours, &|| drop(ours.command(&["-p", PROMPT]).output())))
    };
    let (bare, wrapped) = Vec::from_iter((0..=ROUNDS).map(round)).into_iter().skip(1).unzip();
    let (bare, wrapped) = (median(bare), median(wrapped));
    let added = wrapped.div_duration_f64(bare) - 1.0;
    println!("{:9} {bare:>8.2?} {wrapped:>8.2?} {:>+5.0}%", peer.name, added * 100.0);
    added
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

pub(crate) fn stream() -> bool {
    let [small, large] = [1, 40].map(peak_kb);
    println!(
        "peak memory of ganger's processes: {small} KB after 1 MB of events, {large} KB after 40 MB"
    );
    large <= small + MOST_GROWTH_KB
}

/// pi 0.73 repeats the whole answer in each update, so 20 KB of answer makes 40 MB of these.
fn peak_kb(megabytes: usize) -> u64 {
    let project = project!();
    let message =
        |text: &str| json!({"role": "assistant", "content": [{"type": "text", "text": text}]});
    let update = json!({"type": "message_update", "message": message(&"x".repeat(20_000))});
    let end = json!({"type": "message_end", "message": message("Streamed.")});
    project
        .write("stream.jsonl", format!("{}{end}\n", format!("{update}\n").repeat(50 * megabytes)));
    let command = json!(["sh", "-c", format!("cat stream.jsonl; {}", project.sleeper())]);
    project.configure(&format!("[workers.pi]\ncommand = {command}")).agent([]);

    let run = project.start_ask(&["--worker", "pi"]);
    run.event(json!({"type": "message", "text": "Streamed."}));
    tree_peak_kb(&run.pid().to_string(), &fs::canonicalize(project.binary()).unwrap())
}

/// The sum of the peak resident sizes of a process and its descendants, down to the agent.
fn tree_peak_kb(pid: &str, binary: &std::path::Path) -> u64 {
    let read = |name: &str| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
    if fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|program| program != binary) {
        return 0;
    }
    let peak = |line: &str| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok();
    let own: u64 = read("status").lines().find_map(peak).unwrap();
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let children: String =
        threads.map(|it| read(&format!("task/{}/children", it.file_name().display()))).collect();
    own + children.split_whitespace().map(|child| tree_peak_kb(child, binary)).sum::<u64>()
}
