//! Several workers for one task: in turn, and at once.

use super::*;

fn workers(run: &Run) -> Vec<String> {
    run.events("attempt_start").iter().map(|start| start.text("worker").to_owned()).collect()
}

fn answering(answer: &str) -> String {
    format!("echo {answer} > answer.txt; {}", link_end("stop", answer))
}

const CHECK: [&str; 3] = ["--no-review", "--check", "grep right answer.txt"];

#[test]
fn when_an_agent_fails_the_native_worker_starts_clean_and_is_told_why() {
    let project = project!();
    let failed = json!({"type": "turn.failed", "error": {"message": "The oven broke."}});
    stand_in(&project, "codex", &format!("touch debris; {}", printing(&[failed])));
    let model = project.agent([write("answer.txt", "right")]);

    let run = project.ask(&[&CHECK[..], &["--worker", "codex,native"]].concat());

    run.ended("verified").has(json!({"changed": ["answer.txt"]}));
    assert_eq!(workers(&run), ["codex", "native"]);
    assert_eq!(model.first(Role::Worker, "The oven broke.").turn, 0);
}

#[test]
fn a_crash_passes_the_task_on_at_once_and_rejected_work_only_after_its_retries() {
    let project = project!();
    project.worker("crashes", "exit 0").worker("wrong", &answering("wrong"));
    project.worker("right", &answering("right"));

    let run =
        project.ask(&[&CHECK[..], &["--worker", "crashes,wrong,right", "--retries", "1"]].concat());

    run.ended("verified");
    assert_eq!(workers(&run), ["crashes", "wrong", "wrong", "right"]);
}

#[test]
fn a_silent_agent_stalls_but_one_whose_tool_is_running_does_not() {
    let project = project!();
    let item = json!({"id": "1", "type": "command_execution", "status": "completed"});
    let start = printing(&[json!({"type": "item.started", "item": item})]);
    let end = printing(&[
        json!({"type": "item.completed", "item": item}),
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}}),
        json!({"type": "turn.completed"}),
    ]);
    stand_in(&project, "codex", &format!("{start}\nsleep 6\n{end}"));
    project.worker("silent", &project.sleeper());

    let run = once(&project, &["--worker", "silent,codex", "--idle-timeout", "5s"]);

    attempt_end(&run).has(json!({"stopReason": "stalled"}));
    run.task("main").has(json!({"worker": "codex", "stopReason": "stop"}));
    assert!(project.survivors().is_empty());
}

#[test]
fn the_first_accepted_attempt_wins_a_race_and_only_its_changes_land() {
    let project = project!();
    let gate = Gate::closed();
    project.worker("hasty", &format!("touch hasty; {}", answering("wrong")));
    project.worker("slow", &format!("touch slow; {}; {}", project.sleeper(), answering("right")));
    project.agent([write("answer.txt", "right").after(&gate)]);
    let flags = ["--worker", "hasty,slow,native", "--race", "3", "--retries", "0"];

    let run = project.start_ask(&[&CHECK[..], &flags].concat());
    run.event(json!({"type": "check", "ok": false}));
    run.wait_until("the slow worker to start", || project.sleeping() > 0);
    gate.open();

    run.ended("verified").has(json!({"changed": ["answer.txt"]}));
    run.task("main").has(json!({"worker": "native"}));
    assert!(!project.has("hasty") && !project.has("slow") && project.survivors().is_empty());
}

#[test]
fn a_race_that_nobody_wins_fails() {
    let project = project!();
    project.worker("wrong", &answering("wrong"));

    let run = once(&project, &["--worker", "wrong", "--race", "2", CHECK[1], CHECK[2]]);

    run.ended("failed").has(json!({"applied": false, "reason": "check_failed"}));
    assert_eq!(workers(&run), ["wrong", "wrong"]);
}

#[test]
fn a_lost_race_reports_and_keeps_the_work_that_got_furthest() {
    let project = project!();
    project.worker("idle", "exit 1").worker("messy", "touch debris");
    project.worker("wrong", &answering("wrong"));
    let workers = "idle,messy,wrong,messy,idle";

    let run = once(&project, &["--worker", workers, "--race", "5", CHECK[1], CHECK[2]]);

    run.ended("failed").has(json!({"reason": "check_failed", "changed": ["answer.txt"]}));
    assert_contains!(project.ganger(&["diff"]).ok(), "+wrong");
}
