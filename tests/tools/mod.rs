//! The native worker's tools, and how it notices that it is stuck.

mod arguments;
mod editing;
mod jobs;
mod ledger;
mod loops;
mod paths;
mod reading;
mod scaffold;
mod shell;

use ganger_testkit::*;

pub(crate) const ONCE: [&str; 3] = ["--no-review", "--retries", "0"];

/// Has an agent take these steps, and returns the `tool_end` of each call in the order of calling.
#[track_caller]
pub(crate) fn results<const N: usize>(
    project: &Project,
    steps: impl Into<Vec<Reply>>,
) -> [Event; N] {
    project.agent(steps);
    let run = project.ask(&ONCE);
    run.ended("unverified");
    let mut ends = run.events("tool_end");
    // The scripted model's ids rise from call to call.
    ends.sort_by_key(|end| (end.text("callId").len(), end.text("callId").to_owned()));
    ends.try_into().unwrap()
}

/// The output of a call that must have succeeded.
#[track_caller]
pub(crate) fn output(end: &Event) -> &str {
    end.has(json!({"ok": true})).text("output")
}

/// The output of a call that must have failed.
#[track_caller]
pub(crate) fn failure(end: &Event) -> &str {
    end.has(json!({"ok": false})).text("output")
}

fn grep(arguments: Value) -> Reply {
    call("grep_code", arguments)
}

fn glob(pattern: &str) -> Reply {
    call("glob_files", json!({"pattern": pattern}))
}
