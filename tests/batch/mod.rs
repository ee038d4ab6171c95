//! `ganger batch`, and `ganger node`.

mod nats;
mod offers;
mod projects;
mod queue;
mod results;
mod resuming;

use std::collections::BTreeMap;

use ganger_testkit::*;

fn lines(jobs: impl IntoIterator<Item = Value>) -> String {
    jobs.into_iter().map(|job| format!("{job}\n")).collect()
}

/// `ganger batch FILE --out FILE FLAGS`.
fn start(project: &Project, jobs: impl IntoIterator<Item = Value>, flags: &[&str]) -> Run {
    let (jobs, out) = (project.outside.write("jobs.jsonl", lines(jobs)), out(project));
    project.start(&[&["batch", &jobs, "--out", &out], flags].concat())
}

fn out(project: &Project) -> String {
    project.outside.path("out.jsonl")
}

/// The results that a batch printed, by id, once it has exited with this status.
#[track_caller]
fn results(run: &Run, status: i32) -> BTreeMap<String, Event> {
    assert_eq!(run.status(), status, "the exit status");
    let id = |end: &Event| end.0["id"].to_string().trim_matches('"').to_owned();
    let by_id: BTreeMap<_, _> = run.events("job_end").into_iter().map(|it| (id(&it), it)).collect();
    assert_eq!(by_id.len(), run.stdout().lines().count(), "one line a job, and nothing else");
    by_id
}

/// The id of each line of the file of results, sorted.
fn recorded(project: &Project) -> Vec<String> {
    let id = |line: &str| Event(line.parse().unwrap()).text("id").to_owned();
    let mut ids = Vec::from_iter(project.outside.read("out.jsonl").lines().map(id));
    ids.sort();
    ids
}

#[track_caller]
fn apply(project: &Project, end: &Event) {
    project.sh(&format!("git apply {}", project.outside.write("patch", end.text("patch"))));
}

/// An agent that never finishes. Each of its turns uses 5,000 tokens.
fn spender(project: &Project) -> Model {
    project.model(|request| {
        let output = request.output_limit().unwrap().min(4_000);
        shell(&format!("echo {}", request.turn)).usage(1_000, output)
    })
}

fn spent(model: &Model) -> u64 {
    model.requests().iter().map(|it| 1_000 + it.output_limit().unwrap().min(4_000)).sum()
}
