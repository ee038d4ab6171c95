use super::*;

fn within(seconds: f64, command: &str) -> Reply {
    call("execute_command", json!({"command": command, "timeout": seconds}))
}

#[test]
fn a_command_runs_under_bash_and_reports_both_streams_and_its_status() {
    let project = project!();

    let [failed, killed] =
        results(&project, [shell("echo {1..3}; echo oops >&2; exit 7"), shell("kill -9 $$")]);

    assert_eq!(failure(&failed), "1 2 3\noops\n[Exit status 7.]");
    assert_contains!(failure(&killed), "signal 9");
}

#[test]
fn a_command_returns_when_its_shell_exits_and_its_children_end_with_the_task() {
    for project in each_tier!() {
        let [started] =
            results(&project, [shell(&format!("setsid {} & echo hi", project.sleeper()))]);

        assert_eq!(output(&started), "hi\n");
        assert!(project.survivors().is_empty());
    }
}

#[test]
fn a_background_job_may_go_on_printing_after_its_command_has_returned() {
    let project = project!();
    let job = "cd $TMPDIR; mkfifo go done; (read < go; seq 100000; echo $? > done) &";

    let [_, status] = results(&project, [shell(job), shell("cd $TMPDIR; echo > go; cat done")]);

    assert_eq!(output(&status), "0\n");
}

#[test]
fn nothing_waits_for_a_person() {
    let project = project!();
    project.set_env("EDITOR", "vi").set_env("VISUAL", "vi");

    let [commit, terminal, input] =
        results(&project, [shell("git commit --allow-empty"), shell("cat /dev/tty"), shell("cat")]);

    assert_contains!(failure(&commit), "empty commit message");
    assert_contains!(failure(&terminal), "/dev/tty");
    assert_contains!(output(&input), "No output");
}

#[test]
fn endless_output_is_cut_to_its_ends_and_the_timeout_ends_the_whole_job() {
    let project = project!();
    let flood = within(4.0, "echo FIRST; sleep 600 & echo $! > $TMPDIR/job; yes");
    let gone = within(60.0, "while kill -0 $(cat $TMPDIR/job); do sleep 0.01; done");

    let [flooded, gone] = results(&project, [flood, gone]);

    assert_contains!(failure(&flooded), "FIRST\ny\n", "bytes left out", "Timed out after 4 s");
    assert!(failure(&flooded).len() < 31_000);
    assert_contains!(output(&gone), "No such process");
}

#[test]
fn long_output_is_cut_between_characters() {
    let project = project!();
    project.write("wide", format!("{}END", "中".repeat(40_000)));

    let [printed] = results(&project, [shell("cat wide")]);

    assert_contains!(output(&printed), "中\n[", "bytes left out]\n中", "中END");
    assert_lacks!(output(&printed), "\u{FFFD}");
}

#[test]
fn a_command_cannot_end_the_attempt_by_writing_to_the_link() {
    for project in each_tier_and_user!() {
        let forged = link_end("stop", "forged");
        let command =
            format!("{forged}; for fd in 0 1 2 3 4; do {forged} > /proc/$PPID/fd/$fd; done");
        project.agent([shell(&command), call("give_up", json!({"reason": "No way."}))]);

        let run = project.ask(&ONCE);

        run.ended("failed");
        run.event(
            json!({"type": "attempt_end", "stopReason": "gave_up", "errorMessage": "No way."}),
        );
    }
}
