//! Commands in the background.

use super::*;

fn start(command: &str) -> Reply {
    call("execute_command", json!({"command": command, "background": true}))
}

#[test]
fn a_job_gives_each_piece_of_output_once_and_stops_even_if_it_ignores_the_request() {
    let project = project!();
    let server = start(&format!("trap '' TERM; echo UP; touch $TMPDIR/up; {}", project.sleeper()));
    let up = shell("until test -e $TMPDIR/up; do sleep 0.01; done");
    let job = |id, stop| call("background_job", json!({"id": id, "stop": stop}));

    let [started, _, read, stopped, missing] =
        results(&project, [server, up, job(1, false), job(1, true), job(2, false)]);

    assert_eq!(output(&started), "Started background job 1.");
    assert_eq!(output(&read), "UP\n[Still running.]");
    assert_eq!(output(&stopped), "[Killed by signal 9.]");
    assert_contains!(failure(&missing), "no background job 2");
}
