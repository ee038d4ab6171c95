//! However a run is stopped, it says so last, lands nothing and leaves no process.

use ganger_testkit::*;

/// Starts three sleepers that are hard to stop: one detached, one orphaned, and all deaf to signals.
fn clinging(project: &Project) -> String {
    let sleep = project.sleeper();
    format!("touch begun; trap '' INT TERM HUP; setsid {sleep} & ({sleep} &); {sleep} | cat")
}

#[test]
fn a_signal_cancels_running_and_waiting_tasks() {
    for (signal, status) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143)] {
        for project in each_tier!() {
            let plan = json!([
                {"id": "done", "run": "touch done"},
                {"id": "busy", "run": clinging(&project), "needs": ["done"]},
                {"id": "next", "run": "true", "needs": ["busy"]},
            ]);
            let run = project.start_plan(plan, &[]);
            run.wait_until("three sleepers", || project.sleeping() == 3);

            let end = run.signal(signal).ended_with("cancelled", status);

            end.has(json!({"reason": "interrupted", "applied": false}));
            run.task("busy").has(json!({"verdict": "cancelled", "stopReason": "aborted"}));
            assert_eq!(run.attempts("next"), 0);
            assert_eq!(project.survivors(), [""; 0]);
            assert_eq!(project.sh("git status --short"), "");
        }
    }
}

#[test]
fn ctrl_c_reaches_the_whole_process_group_and_is_still_a_cancellation() {
    for project in each_tier!() {
        project.agent([shell(&project.sleeper())]);
        let run = project.start_ask(&[]);
        run.wait_until("the sleeper", || project.sleeping() == 1);

        nix::sys::signal::killpg(run.pid(), Signal::SIGINT).unwrap();

        run.ended_with("cancelled", 130);
        assert_eq!(run.attempts("main"), 1);
    }
}

#[test]
fn a_signal_during_setup_or_a_check_is_no_failure_of_theirs() {
    for (on_plan, key) in [(true, "setup"), (false, "check"), (true, "check")] {
        let project = project!();
        let mut plan = json!({"tasks": [{"id": "a", "run": "touch a"}]});
        let place = if on_plan { &mut plan } else { &mut plan["tasks"][0] };
        place[key] = clinging(&project).into();
        let run = project.start_plan(plan, &[]);
        run.wait_until("three sleepers", || project.sleeping() == 3);

        run.signal(Signal::SIGTERM).ended("cancelled").has(json!({"applied": false}));

        assert_eq!(project.survivors(), [""; 0]);
    }
}

#[test]
fn a_signal_does_not_wait_for_a_model_in_any_role() {
    for silent in [Role::Planner, Role::Worker, Role::Reviewer] {
        let project = project!();
        let cast = Cast::new()
            .planner([submit_plan(json!([{"id": "a", "prompt": "Write."}]))])
            .worker("Write.", [write("a", "x")]);
        let model = project.model(move |r| if r.role == silent { hang() } else { cast.reply(r) });
        let run = project.start(&["team", "Get it written.", "--json"]);
        run.wait_until("a request", || !model.requests_by(silent).is_empty());

        run.signal(Signal::SIGTERM).ended("cancelled").has(json!({"reason": "interrupted"}));
    }
}

#[test]
fn a_timeout_ends_the_attempt_and_all_that_it_started() {
    for project in each_tier!() {
        let plan = json!([{"id": "slow", "run": clinging(&project), "timeout": "1s"}]);

        let run = project.run_plan(plan, &[]);

        run.ended("failed");
        run.task("slow").has(json!({"reason": "stop_reason", "stopReason": "timeout"}));
        assert_eq!(project.survivors(), [""; 0]);
    }
}

#[test]
fn a_reader_that_goes_away_leaves_no_process_and_no_panic() {
    let project = project!();
    let plan =
        json!({"tasks": [{"id": "a", "run": format!("{} & seq 100000", project.sleeper())}]});
    let (ganger, plan) = (project.binary(), project.outside.write("plan.json", plan.to_string()));

    let complaints = project.sh(&format!("({} run {plan} --json | true) 2>&1", ganger.display()));

    assert_lacks!(complaints, "panicked");
    assert_eq!(project.survivors(), [""; 0]);
}

#[test]
fn the_quit_key_cancels_the_run() {
    let project = project!();
    let run = project.start_plan(json!([{"id": "busy", "run": clinging(&project)}]), &[]);
    run.wait_until("three sleepers", || project.sleeping() == 3);

    run.signal(Signal::SIGQUIT).ended_with("cancelled", 131);

    assert_eq!(project.survivors(), [""; 0]);
}

#[test]
fn a_reader_that_stops_reading_does_not_suspend_timeouts() {
    let project = project!();
    let board = Board::new(&project);
    let message = json!({"type": "message", "text": "chatter ".repeat(100)});
    let chatter = format!("{}; yes '{message}' | head -n 1000", board.awaiting("asleep"));
    project.worker("chatty", &format!("{chatter}; {}", link_end("stop", "Done.")));
    let sleep = format!("{} & {}; wait", project.sleeper(), board.posting("asleep"));
    let plan = json!({"tasks": [
        {"id": "chatty", "prompt": "Talk.", "worker": "chatty"},
        {"id": "slow", "run": sleep, "timeout": 6},
    ]});
    let plan = project.outside.write("plan.json", plan.to_string());
    let ganger = format!("{} run {plan} --json", project.binary().display());
    let pager = format!("{ganger} | {{ {}; cat; }}", board.awaiting("read-on"));

    let run = project.spawn(project.program("sh").args(["-c", &pager]));
    run.wait_until("the timeout", || board.count("asleep") == 1 && project.survivors().is_empty());
    board.post("read-on");

    run.task("slow").has(json!({"stopReason": "timeout"}));
}
