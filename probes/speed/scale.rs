//! Whether time grows faster than the work.

use std::fs;
use std::time::Instant;

use ganger_testkit::{Project, Value, json, link_end, project};

use crate::measure::{Effort, time, time_exiting};
use crate::table::{Figure, Goal};

pub(crate) fn plans(effort: Effort) {
    compare(effort, "`run` tasks side by side", effort.size(10_000), side_by_side);
    compare(effort, "writers in a chain", effort.size(1000), chain);
}

fn compare(effort: Effort, tasks: &str, size: usize, run: fn(usize) -> f64) {
    let each = effort.medians(3, &[size, size / 10], |&size| run(size) / size as f64);
    let figure = Figure::seconds(format!("each of {size} {tasks}"), each[0]);
    figure.against(&format!("each of {}", size / 10), each[1], Goal::Within(1.5));
}

fn time_plan(project: &Project, tasks: impl Iterator<Item = Value>) -> f64 {
    let plan = json!({"tasks": Vec::from_iter(tasks)});
    time([project.command(&["run", &project.outside.write("plan.json", plan.to_string())])])
}

fn side_by_side(size: usize) -> f64 {
    let project = project!();
    let task = |n| json!({"id": format!("t{n}"), "run": "echo $((6 * 7))"});
    let seconds = time_plan(&project, (0..size).map(task));
    let ends = project.ganger(&["show", "--json"]).events("task_end");
    assert_eq!(ends.iter().filter(|end| end.text("text").trim() == "42").count(), size);
    seconds
}

fn chain(size: usize) -> f64 {
    let project = project!();
    let task = |n: usize| {
        let needs = Vec::from_iter(n.checked_sub(1).map(|before| format!("t{before}")));
        json!({"id": format!("t{n}"), "run": format!("echo {n} | tee -a chain > {n}"), "needs": needs})
    };
    let seconds = time_plan(&project, (0..size).map(task));
    assert_eq!(project.read("chain").lines().count(), size);
    seconds
}

/// A resume that replays a long journal, and then runs the one command that keeps failing.
pub(crate) fn resume(effort: Effort) {
    let (project, events) = (project!(), effort.size(100_000));
    fill_journal(&project, events);
    let journal = project.journal();
    let resume = || time_exiting(1, [project.command(&["resume"])]);
    let parse = || {
        let start = Instant::now();
        let text = fs::read_to_string(&journal).unwrap();
        assert!(text.lines().filter(|line| line.parse::<Value>().is_ok()).count() > events);
        start.elapsed().as_secs_f64()
    };

    let times = effort.medians::<&dyn Fn() -> f64>(7, &[&resume, &parse], |take| take());

    let replay = project.ganger(&["show", "--json"]);
    assert_eq!(replay.attempts("last"), replay.events("run_start").len());
    let figure = Figure::seconds(format!("resuming {events} events"), times[0]);
    figure.against("parsing them as JSON", times[1], Goal::Within(2.0));
}

fn fill_journal(project: &Project, events: usize) {
    const TASKS: usize = 100;
    let start = json!({"type": "tool_start", "callId": "1", "tool": "read", "args": {"path": "a"}});
    let end = json!({"type": "tool_end", "callId": "1", "ok": true, "output": "text ".repeat(40)});
    let chatter = format!("yes '{start}\n{end}' | head -n {}", events / TASKS);
    project.worker("busy", &format!("{chatter}; {}", link_end("stop", "Done.")));
    let task = |n| json!({"id": format!("t{n}"), "prompt": "Work.", "worker": "busy"});
    let tasks = (0..TASKS).map(task).chain([json!({"id": "last", "run": "false"})]);
    project.run_plan(tasks.collect(), &[]).ended("failed");
}
