//! Foreign agents and the user's own workers: adapters, set-up, fallback and races.

mod acp;
mod fallback;
mod finding;
mod inherit;
mod pi;
mod replay;

use ganger_testkit::*;

/// Makes a shell script stand in for a known agent's program, and for the user's choice of worker.
fn stand_in(project: &Project, agent: &str, script: &str) {
    let program = project.outside.write(&format!("bin/{agent}"), format!("#!/bin/sh\n{script}\n"));
    project.sh(&format!("chmod +x {program}"));
    project.add_to_path(project.outside.path("bin")).set_env("GANGER_WORKER", agent);
    project.agent([]);
    project.set_env("GANGER_WIRE", if agent == "claude" { "messages" } else { "responses" });
}

/// The shell command that prints these events.
fn printing(events: &[Value]) -> String {
    let lines = String::from_iter(events.iter().map(|event| format!("{event}\n")));
    format!("cat <<'END'\n{lines}END")
}

/// One attempt with no reviewer.
fn once(project: &Project, flags: &[&str]) -> Run {
    project.ask(&[&["--no-review", "--retries", "0"], flags].concat())
}

#[track_caller]
fn attempt_end(run: &Run) -> Event {
    run.event(json!({"type": "attempt_end"}))
}
