//! What happens to the files that tasks write: views, merges, landing and undo.

mod commits;
mod git;
mod kinds;
mod landing;
mod losses;

use ganger_testkit::*;

/// `1` to `30`, a line each.
fn numbers() -> String {
    (1..=30).map(|number| format!("{number}\n")).collect()
}

fn run_alone(project: &Project, script: &str, flags: &[&str]) -> Run {
    project.run_plan(json!([{"id": "only", "run": script}]), flags)
}

/// Has an agent run `script`, and the user run `meanwhile` before the agent stops.
fn while_the_user_edits(project: &Project, script: &str, meanwhile: &str, flags: &[&str]) -> Run {
    let edited = Gate::closed();
    project.agent([shell(script), say("Done.").after(&edited)]);
    let run = project.start_ask(&[&["--no-review", "--retries", "0"], flags].concat());
    run.event(json!({"type": "tool_end", "ok": true}));
    run.wait_until("the snapshot", || project.has_snapshot());
    project.sh(meanwhile);
    edited.open();
    run.wait()
}
