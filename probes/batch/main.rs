//! Times batches beside `xargs` over bubblewrap, and weighs them.
//!
//! ```text
//! cargo bench --bench batch -- [--quick] [commands] [workers]
//! ```
//!
//! `--quick` tries each case once and small, to see that it works. It needs bubblewrap.

#![expect(clippy::print_stdout, reason = "a probe's result is what it prints")]

#[path = "../speed/measure.rs"]
mod measure;
#[path = "../speed/table.rs"]
#[expect(dead_code, reason = "the probe that owns it uses the rest")]
mod table;

use std::fs::{self, File};

use ganger_testkit::*;

use crate::measure::{Effort, memory_of_descendants, time};
use crate::table::{Figure, Goal, Unit};

const AT_ONCE: &str = "8";
const COMMAND: &str = "echo $((6 * 7))";
const BUBBLEWRAP: &str = "bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-all";

fn main() {
    let given = |word: &str| std::env::args().any(|arg| arg == word);
    let effort = if given("--quick") { Effort::Quick } else { Effort::Full };
    keep_to_loopback();
    table::print_head();
    if given("commands") || !given("workers") {
        commands(effort);
    }
    if given("workers") || !given("commands") {
        workers(effort);
    }
}

fn commands(effort: Effort) {
    let (many, few) = (effort.size(10_000), effort.size(1000));
    let contenders: [&dyn Fn() -> f64; 3] = [&|| batch(many), &|| xargs(many), &|| batch(few)];
    let times = effort.medians(3, &contenders, |take| take());
    let figure = Figure::seconds(format!("{many} `run` jobs"), times[0]);
    figure.against("`xargs -P` over bubblewrap", times[1], Goal::Within(2.0));
    let figure = Figure::seconds(format!("each of {many} jobs"), times[0] / many as f64);
    figure.against(&format!("each of {few}"), times[2] / few as f64, Goal::Within(1.2));
    let work = format!("the supervisor's peak memory, {many} jobs");
    let figure = Figure { work, ours: peak_memory(many), unit: Unit::Bytes };
    figure.against(&format!("{few} jobs"), peak_memory(few), Goal::Within(1.2));
}

fn jobs_file(project: &Project, jobs: impl Iterator<Item = Value>) -> String {
    project.outside.write("jobs.jsonl", String::from_iter(jobs.map(|job| format!("{job}\n"))))
}

fn batch(size: usize) -> f64 {
    let project = project!();
    let jobs = jobs_file(&project, (0..size).map(|n| json!({"id": n, "run": COMMAND})));
    let out = project.outside.path("out");
    let seconds = time([project.command(&["batch", &jobs, "--jobs", AT_ONCE, "--out", &out])]);
    assert_eq!(project.outside.read("out").matches(r#""text":"42"#).count(), size);
    seconds
}

fn xargs(size: usize) -> f64 {
    let project = project!();
    let commands = project.outside.write("commands", format!("{COMMAND}\n").repeat(size));
    let mut shell = project.program("sh");
    let script = format!(r"xargs -d '\n' -n 1 -P {AT_ONCE} {BUBBLEWRAP} bash -c >> out");
    shell.args(["-c", &script]).stdin(File::open(commands).unwrap());
    let seconds = time([shell]);
    assert_eq!(project.read("out"), "42\n".repeat(size));
    seconds
}

/// Read while the last job waits.
fn peak_memory(size: usize) -> f64 {
    let project = project!();
    let job =
        |n| json!({"id": n, "run": if n < size { COMMAND.into() } else { project.sleeper() }});
    let jobs = jobs_file(&project, (1..=size).map(job));
    let run = project.start(&["batch", &jobs, "--jobs", AT_ONCE]);
    while project.sleeping() == 0 {
        assert!(run.is_running(), "{}", run.stderr());
        std::thread::sleep(std::time::Duration::from_millis(500));
    }
    let status = fs::read_to_string(format!("/proc/{}/status", run.pid())).unwrap();
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    peak.unwrap().parse::<f64>().unwrap() * 1024.0
}

/// Weighed when each has run a command, and waits for its last reply.
fn workers(effort: Effort) {
    let (project, size, last_reply) = (project!(), effort.size(256), Gate::closed());
    project.agent([shell(COMMAND), say("Done.").after(&last_reply)]);
    let jobs = jobs_file(&project, (0..size).map(|n| json!({"id": n, "prompt": "Work."})));
    let run = project.start(&["batch", &jobs, "--jobs", &size.to_string()]);
    run.wait_until("every worker's last request", || last_reply.arrived() == size);
    let ours = memory_of_descendants();
    last_reply.open();
    assert_eq!(run.ok().lines().count(), size);
    let work = format!("{size} native workers at once: summed PSS");
    Figure { work, ours, unit: Unit::Bytes }.against("the limit", 1.5e9, Goal::Within(1.0));
}
