use ganger_testkit::*;

#[test]
fn rejected_work_gets_two_more_tries_unless_retries_says_otherwise() {
    for (flags, attempts) in [(&[][..], 3), (&["--retries", "0"], 1), (&["--retries", "4"], 5)] {
        let project = project!();
        project.worker("stubborn", &format!("echo again >> a; {}", link_end("stop", "Done.")));

        let run = project.ask(&[&["--worker", "stubborn", "--check", "false"], flags].concat());

        run.ended("failed").has(json!({"reason": "check_failed"}));
        let numbers =
            Vec::from_iter(run.events("attempt_end").iter().map(|e| e["attempt"].clone()));
        assert_eq!(numbers, Vec::from_iter(1..=attempts));
        assert_eq!(run.events("task_end").len(), 1);
    }
}

#[test]
fn the_next_try_has_the_files_the_task_and_the_reason() {
    let project = project!();
    project.worker("mine", &format!(r#"printf '%s\n' "$task" >> told; {}"#, link_end("stop", "")));
    let check = "test $(wc -l < told) = 2 || { expr 4000 + 56; false; }";

    project.ask(&["--worker", "mine", "--check", check]).ended("verified");

    let second = Event(project.read("told").lines().nth(1).unwrap().parse().unwrap());
    assert_contains!(second.has(json!({"attempt": 2})).text("prompt"), PROMPT, "4056");
}

#[test]
fn a_command_runs_again_only_when_asked_to_and_then_from_a_clean_view() {
    for (flags, verdict) in [(&[][..], "failed"), (&["--retries", "1"], "unverified")] {
        let project = project!();
        let board = Board::new(&project);
        let flaky = format!(
            "echo try >> log; {} || {{ {}; false; }}",
            board.checking("warm"),
            board.posting("warm")
        );

        project.run_plan(json!([{"id": "flaky", "run": flaky}]), flags).ended(verdict);

        assert!(verdict == "failed" || project.read("log") == "try\n");
    }
}

#[test]
fn a_worker_that_breaks_down_hands_over_at_once_and_its_files_are_dropped() {
    let project = project!();
    project.worker("first", &format!("touch mess; {}", link_end("error", "The belt snapped.")));
    project.worker("second", &format!("touch work; {}", link_end("stop", "Done.")));

    let run = project.ask(&["--worker", "first,second"]);

    run.ended("unverified").has(json!({"changed": ["work"]}));
    run.task("main").has(json!({"worker": "second"}));
    assert_eq!(run.attempts("main"), 2);
}

#[test]
fn each_worker_in_the_list_gets_its_own_retries() {
    let project = project!();
    for name in ["first", "second"] {
        project.worker(name, &format!("touch {name}; {}", link_end("stop", "Done.")));
    }

    let run = project.ask(&["--worker", "first,second", "--retries", "1", "--check", "false"]);

    run.ended("failed");
    let workers = Vec::from_iter(run.events("attempt_start").iter().map(|e| e["worker"].clone()));
    assert_eq!(workers, ["first", "first", "second", "second"]);
}

#[test]
fn the_first_accepted_attempt_wins_a_race_and_the_others_are_stopped() {
    let project = project!();
    let board = Board::new(&project);
    let (start, done) = (board.meeting("started", 3), link_end("stop", "Done."));
    project.worker("hasty", &format!("{start}; touch wrong; {done}"));
    project.worker("sound", &format!("{start}; {}; touch right; {done}", board.awaiting("go")));
    project.worker("idle", &format!("{start}; touch idle; {}", project.sleeper()));
    let flags = ["--worker", "hasty,sound,idle", "--race", "3", "--retries", "0"];

    let run = project.start_ask(&[&flags[..], &["--check", "test -e right"]].concat());
    run.event(json!({"type": "check", "ok": false}));
    board.post("go");

    run.ended("verified").has(json!({"changed": ["right"]}));
    run.task("main").has(json!({"worker": "sound"}));
    assert_eq!(run.events("attempt_end").len(), 3);
    assert_eq!(project.survivors(), [""; 0]);
}

#[test]
fn the_next_try_has_what_the_agent_installed_and_the_check_never_does() {
    for project in each_tier!() {
        project.commit(&[("web/package.json", "{}")]);
        let log = "web/node_modules/log";
        let work = format!("mkdir -p web/node_modules; echo again >> {log}; wc -l < {log} > count");
        project.worker("mine", &format!("{work}; {}", link_end("stop", "")));
        let check = "grep -x 3 count && test ! -e web/node_modules";

        let end = project.ask(&["--worker", "mine", "--check", check]).ended("verified");

        end.has(json!({"changed": ["count"], "leftBehind": ["web/node_modules"]}));
    }
}
