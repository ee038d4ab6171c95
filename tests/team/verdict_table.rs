//! Each row of the table of verdicts, and which row wins where two apply.

use ganger_testkit::*;

/// The `task_end` of a plan of one command, which must decide the run as well.
#[track_caller]
fn judged(mut task: Value, verdict: &str, reason: &str) -> Event {
    let project = project!();
    let before = project.tree();
    task["id"] = "only".into();

    let run = project.run_plan(json!([task]), &[]);

    run.ended(verdict).has(json!({"reason": reason}));
    if verdict == "failed" {
        assert_eq!(project.tree(), before);
    }
    run.task("only").has(json!({"verdict": verdict, "reason": reason})).clone()
}

#[test]
fn a_change_whose_check_passes_is_verified() {
    let end = judged(json!({"run": "touch a", "check": "test -e a"}), "verified", "check_passed");
    end.has(json!({"stopReason": "stop", "changed": ["a"]}));
}

#[test]
fn a_change_with_no_check_is_unverified() {
    judged(json!({"run": "touch a"}), "unverified", "no_check");
}

#[test]
fn a_passing_check_proves_nothing_if_nothing_changed() {
    for run in ["true", "touch README.md", "touch a; rm a", "mkdir build; touch build/a"] {
        judged(json!({"run": run, "check": "true"}), "unverified", "no_changes");
    }
}

#[test]
fn a_failing_check_fails_the_task_even_if_nothing_changed() {
    for run in ["touch a", "true"] {
        let end =
            judged(json!({"run": run, "check": "expr 1200 + 34; false"}), "failed", "check_failed");
        assert_contains!(end.text("message"), "1234");
    }
}

#[test]
fn a_check_that_is_killed_or_missing_or_too_slow_has_failed() {
    for check in ["kill -9 $$", "no-such-program", "sleep 600"] {
        judged(json!({"run": "touch a", "check": check, "timeout": 6}), "failed", "check_failed");
    }
}

#[test]
fn a_command_that_fails_is_never_saved_by_its_check() {
    for run in ["touch a; exit 1", "touch a; kill -9 $$"] {
        judged(json!({"run": run, "check": "true"}), "failed", "stop_reason");
    }
}

#[test]
fn a_command_that_prints_a_final_event_is_still_judged_by_its_status() {
    let run = format!("touch a; {}; exit 1", link_end("stop", "All fine."));
    judged(json!({"run": run, "check": "true"}), "failed", "stop_reason");
}

#[test]
fn any_change_to_a_protected_path_fails_the_task() {
    for run in ["echo >> README.md", "rm README.md", "chmod +x README.md", "touch NEW.md"] {
        let end = judged(json!({"run": run, "protect": "*.md"}), "failed", "protected_path");
        assert_contains!(end.text("message"), ".md");
    }
}

#[test]
fn a_protected_path_that_is_put_back_is_no_change() {
    let run = "rm README.md; git checkout -q README.md; touch a";
    judged(json!({"run": run, "protect": "*.md"}), "unverified", "no_check");
}

#[test]
fn writes_is_a_promise_and_not_a_fence() {
    judged(json!({"run": "touch a", "writes": "src/**"}), "failed", "no_changes");
    let task = json!({"run": "mkdir src; touch a src/b", "writes": "src/**"});
    judged(task, "unverified", "no_check").has(json!({"changed": ["a", "src/b"]}));
}

#[test]
fn the_earlier_row_wins() {
    let all_wrong = |run| json!({"run": run, "protect": "a", "writes": "b", "check": "false"});
    judged(all_wrong("touch a; false"), "failed", "stop_reason");
    judged(all_wrong("touch a"), "failed", "protected_path");
    judged(all_wrong("touch c"), "failed", "no_changes");
    judged(all_wrong("touch b"), "failed", "check_failed");
}

#[test]
fn an_answer_must_fit_its_schema() {
    let schema = json!({"type": "object", "required": ["loaves"]});
    let task = |answer: &str| json!({"run": format!("echo '{answer}'"), "output-schema": schema});
    judged(task("plenty"), "failed", "bad_output");
    judged(task(r#"{"cakes": 2}"#), "failed", "bad_output");
    judged(task(r#"{"loaves": 2}"#), "unverified", "no_changes")
        .has(json!({"output": {"loaves": 2}}));
}

#[test]
fn what_a_read_only_task_or_a_check_writes_is_seen_by_nobody() {
    let project = project!();
    let plan = json!([
        {"id": "look", "run": "touch notes", "writes": []},
        {"id": "make", "run": "touch made", "check": "touch coverage"},
        {"id": "last", "run": "test ! -e notes -a ! -e coverage", "needs": ["look", "make"]},
    ]);

    project.run_plan(plan, &[]).ended("verified").has(json!({"changed": ["made"]}));

    assert_eq!(project.sh("git status --short"), "?? made\n");
}

#[test]
fn a_check_has_the_files_of_the_attempt_but_not_its_temporary_ones() {
    let run = r#"touch a "$HOME/planted" "${TMPDIR:-/tmp}/planted""#;
    let check = r#"test -e a -a ! -e "$HOME/planted" -a ! -e "${TMPDIR:-/tmp}/planted""#;
    judged(json!({"run": run, "check": check}), "verified", "check_passed");
}

#[test]
fn one_unproved_change_leaves_the_run_unverified_unless_the_final_check_passes() {
    let plan = json!([
        {"id": "proved", "run": "touch a", "check": "test -e a"},
        {"id": "unproved", "run": "touch b"},
    ]);
    project!().run_plan(plan.clone(), &[]).ended("unverified").has(json!({"reason": "no_check"}));
    project!().run_plan(plan.clone(), &["--check", "test -e b"]).ended("verified");
    let project = project!();
    let run = project.run_plan(plan, &["--check", "test -e c"]);
    run.ended("failed").has(json!({"reason": "check_failed", "applied": false}));
}

#[test]
fn a_later_task_that_breaks_an_earlier_check_fails_the_run() {
    for (recheck, verdict) in [(true, "failed"), (false, "verified")] {
        let project = project!();
        let plan = json!([
            {"id": "on", "run": "echo on > lamp", "check": "grep -x on lamp", "recheck": recheck},
            {"id": "off", "run": "echo off > lamp", "check": "true", "needs": ["on"]},
        ]);

        project.run_plan(plan, &[]).ended(verdict);

        assert_eq!(project.has("lamp"), !recheck);
    }
}

#[test]
fn a_check_is_not_run_twice_on_one_tree() {
    let project = project!();
    let board = Board::new(&project);
    let check = board.posting("checked");
    let plan = json!({"check": check, "tasks": [
        {"id": "a", "run": "touch a", "check": check},
        {"id": "b", "run": "touch b", "check": check, "needs": ["a"]},
    ]});

    project.run_plan(plan, &[]).ended("verified");

    assert_eq!(board.count("checked"), 2);
}

#[test]
fn an_agent_that_does_not_stop_by_itself_has_failed_whatever_the_check_says() {
    for (last, stop_reason) in [
        (say("I was about to").finish("length"), "length"),
        (say("No.").finish("content_filter"), "refusal"),
        (call("give_up", json!({"reason": "There is no flour."})), "gave_up"),
        (http_error(401, "Who are you?"), "error"),
        (http_error(403, "This model is not for you."), "error"),
        (say("Everything is fin").cut(), "error"),
    ] {
        let project = project!();
        project.model(in_order([write("a", "x"), last]));

        let run = project.ask(&["--check", "true", "--model-retries", "0"]);

        run.ended("failed").has(json!({"reason": "stop_reason", "applied": false}));
        run.task("main").has(json!({"stopReason": stop_reason}));
        assert_eq!((run.attempts("main"), run.events("check").len()), (1, 0));
    }
}

#[test]
fn an_agent_that_recovers_from_a_failed_call_has_succeeded() {
    let project = project!();
    project.agent([shell("ls nowhere"), read("nothing"), write("a", "x")]);

    let run = project.ask(&["--check", "test -s a"]);

    run.ended("verified");
    assert_eq!(run.find(json!({"type": "tool_end", "ok": false})).len(), 2);
}

#[test]
fn a_path_is_protected_however_people_write_it() {
    for glob in [
        "docs",
        "docs/",
        "./docs",
        "docs/*",
        "docs/**",
        "**/deep/*.txt",
        "*.txt",
        "deep",
        "src,docs",
    ] {
        let task = json!({"run": "mkdir -p docs/deep; touch docs/deep/a.txt", "protect": glob});
        judged(task, "failed", "protected_path");
    }
}

#[test]
fn a_check_that_reads_input_or_leaves_a_process_still_ends() {
    judged(json!({"run": "touch a", "check": "cat; sleep 600 & true"}), "verified", "check_passed");
}
