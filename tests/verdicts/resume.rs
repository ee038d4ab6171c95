use ganger_testkit::*;

fn resume(project: &Project, flags: &[&str]) -> Run {
    project.ganger(&[&["resume", "--json"], flags].concat())
}

/// Writes one file, meets `obstacle` once, and then needs that file to write another.
fn two_halves(project: &Project, obstacle: Reply) -> Model {
    let (first, second) = (write("first", "half\n"), shell("cp first second"));
    project.model(in_order([first, obstacle, second, say("Done.")]))
}

#[track_caller]
fn finishes_both_halves(run: &Run) {
    run.ended("verified").has(json!({"applied": true, "changed": ["first", "second"]}));
}

const CHECK: [&str; 2] = ["--check", "cmp first second"];

#[test]
fn after_any_signal_an_agent_goes_on_with_its_files_and_its_conversation() {
    for signal in [Signal::SIGKILL, Signal::SIGTERM, Signal::SIGINT] {
        for project in each_tier_and_user!() {
            let model = two_halves(&project, shell(&project.sleeper()));
            let run = project.start_ask(&CHECK);
            run.wait_until("the sleeper", || project.sleeping() == 1);
            run.signal(signal).status();
            project.wait_for_no_survivor();

            let resumed = resume(&project, &[]);

            finishes_both_halves(&resumed);
            assert_eq!(resumed.id(), run.id());
            resumed.event(json!({"type": "attempt_start"})).has(json!({"attempt": 2}));
            assert_eq!(model.last(Role::Worker).turn, 3);
        }
    }
}

#[test]
fn after_an_outage_or_a_spent_quota_an_agent_goes_on() {
    let quota = json!({"error": {"message": "Add credit.", "code": "insufficient_quota"}});
    for (obstacle, verdict, reason) in [
        (http_error(503, "Back soon."), "failed", "stop_reason"),
        (http_error(429, quota), "paused", "quota"),
    ] {
        let project = project!();
        let model = two_halves(&project, obstacle);
        let run = project.ask(&[&CHECK[..], &["--model-retries", "0"]].concat());
        run.ended(verdict).has(json!({"reason": reason, "applied": false}));

        finishes_both_halves(&resume(&project, &[]));

        assert_eq!(model.last(Role::Worker).turn, 2);
    }
}

#[test]
fn after_max_turns_or_max_time_a_new_limit_lets_it_finish() {
    for (limit, low, obstacle) in [("--max-turns", "2", shell("true")), ("--max-time", "7", hang())]
    {
        let project = project!();
        two_halves(&project, obstacle);
        let run = project.ask(&[&CHECK[..], &[limit, low]].concat());
        run.ended("paused").has(json!({"reason": "budget"}));

        finishes_both_halves(&resume(&project, &[limit, "600"]));
    }
}

#[test]
fn what_was_spent_stays_spent_until_the_budget_is_raised() {
    let project = project!();
    let model = project.model(|request| match request.turn {
        0..20 => write(&format!("page{}", request.turn), "x").usage(1000, 200),
        _ => say("Done.").usage(1000, 200),
    });
    project.ask(&["--max-tokens", "15000", "--no-review"]).ended("paused");
    let asked = model.requests().len();

    resume(&project, &[]).ended("paused");
    assert!(asked > 0 && model.requests().len() <= 12);

    let end = resume(&project, &["--max-tokens", "1000000"]).ended("unverified");
    end.has(json!({"usage": {"input": 21_000, "output": 4200}}));
    assert_eq!(end["changed"].as_array().unwrap().len(), 20);
}

#[test]
fn after_a_failure_the_failed_and_the_skipped_run_and_the_accepted_do_not() {
    let project = project!();
    let board = Board::new(&project);
    let plan = json!([
        {"id": "dig", "run": "echo dug >> hole"},
        {"id": "plant", "run": format!("echo tree >> hole; {}", board.checking("rain")), "needs": ["dig"]},
        {"id": "pick", "run": "cp hole basket", "needs": ["plant"]},
    ]);
    project.run_plan(plan, &[]).ended("failed");
    resume(&project, &[]).ended("failed");
    board.post("rain");

    let resumed = resume(&project, &[]);

    resumed.ended("unverified").has(json!({"changed": ["basket", "hole"]}));
    assert_eq!((resumed.attempts("dig"), project.read("basket").as_str()), (0, "dug\ntree\n"));
}

#[test]
fn after_a_failed_final_check_only_the_check_runs_again() {
    let project = project!();
    let board = Board::new(&project);
    let plan =
        json!({"check": board.checking("database"), "tasks": [{"id": "a", "run": "touch a"}]});
    project.run_plan(plan, &[]).ended("failed");
    board.post("database");

    let resumed = resume(&project, &[]);

    resumed.ended("verified").has(json!({"changed": ["a"]}));
    assert_eq!(resumed.attempts("a"), 0);
}

#[test]
fn a_run_keeps_its_plan_and_its_settings_whatever_has_changed_since() {
    let project = project!();
    let board = Board::new(&project);
    let plan =
        json!({"tasks": [{"id": "a", "run": format!("{} && touch a", board.checking("go"))}]});
    let file = project.outside.write("plan.json", plan.to_string());
    project.ganger(&["run", &file, "--json", "--no-apply", "--check", "test -e a"]).ended("failed");
    project.outside.write("plan.json", "gone");
    project.unset_env("GANGER_ALLOW_WRITE").configure("check = \"false\"");
    board.post("go");

    resume(&project, &[]).ended("verified").has(json!({"applied": false}));
}

#[test]
fn a_kill_while_planning_or_reviewing_costs_no_finished_work() {
    for stopped in [Role::Planner, Role::Reviewer] {
        let project = project!();
        let plan = submit_plan(json!([{"id": "a", "prompt": "Tally."}]));
        let cast = Cast::new().worker("Tally.", [shell("echo I >> tally")]);
        let model = project.cast(match stopped {
            Role::Planner => cast.planner([hang(), plan]),
            _ => cast.planner([plan]).reviewer([hang(), approve()]),
        });
        let run = project.start(&["team", "Count.", "--json"]);
        run.wait_until("a request", || !model.requests_by(stopped).is_empty());
        run.kill();

        let resumed = resume(&project, &[]);

        resumed.ended("unverified");
        assert_eq!((project.read("tally").as_str(), resumed.events("review").len()), ("I\n", 1));
    }
}

#[test]
fn a_worker_of_the_users_own_finds_its_files_again() {
    let project = project!();
    let script =
        format!("test -e first || {{ touch first; {}; }}; cp first second", project.sleeper());
    project.worker("mine", &format!("{script}; {}", link_end("stop", "Done.")));
    let run = project.start_ask(&[&CHECK[..], &["--worker", "mine"]].concat());
    run.wait_until("the sleeper", || project.sleeping() == 1);
    run.kill();

    finishes_both_halves(&resume(&project, &[]));
}

#[test]
fn a_torn_last_line_is_dropped() {
    let project = project!();
    two_halves(&project, http_error(400, "No."));
    project.ask(&CHECK).ended("failed");
    project.state.append(project.journal().to_str().unwrap(), r#"{"type":"message","te"#);

    finishes_both_halves(&resume(&project, &[]));

    let whole = project.ganger(&["show", "--json"]);
    assert_eq!(whole.events("run_start").len(), 2);
    assert!(whole.all_events().is_sorted_by(|a, b| a["seq"].as_u64() < b["seq"].as_u64()));
}

#[test]
fn a_run_that_succeeded_is_not_run_or_landed_twice() {
    let project = project!();
    project.run_plan(json!([{"id": "a", "run": "echo I >> tally"}]), &[]).ended("unverified");

    resume(&project, &[]).refused(&[]);

    assert_eq!(project.read("tally"), "I\n");
}

#[test]
fn what_was_accepted_before_a_read_only_resume_is_not_called_left_behind() {
    let project = project!();
    let board = Board::new(&project);
    let second = format!("touch b; {}", board.checking("go"));
    let plan = json!([{"id": "a", "run": "touch a"}, {"id": "b", "run": second}]);
    project.run_plan(plan, &[]).ended("failed");
    board.post("go");

    let end = resume(&project, &["--writes", ""]).ended("unverified");

    end.has(json!({"changed": ["a"], "leftBehind": ["b"]}));
}
