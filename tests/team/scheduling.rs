use ganger_testkit::*;

/// The most attempts that were under way at once, by the events.
fn peak(run: &Run) -> i32 {
    let under_way = run.all_events().into_iter().scan(0, |count, event| {
        *count += i32::from(event["type"] == "attempt_start");
        *count -= i32::from(event["type"] == "attempt_end");
        Some(*count)
    });
    under_way.max().unwrap()
}

#[test]
fn as_many_tasks_run_at_once_as_jobs_allows_and_no_more() {
    for (flags, jobs) in [(&["--jobs", "3"][..], 3), (&[], 8)] {
        let project = project!();
        let meet = Board::new(&project).meeting("started", jobs);
        let tasks = (0..jobs + 3).map(|n| json!({"id": format!("t{n}"), "run": meet}));

        let run = project.run_plan(tasks.collect(), flags);

        run.ended("unverified");
        assert_eq!(peak(&run), jobs as i32);
    }
}

#[test]
fn a_task_starts_when_its_own_needs_are_met_without_waiting_for_others() {
    let project = project!();
    let board = Board::new(&project);
    let plan = json!([
        {"id": "slow", "run": board.awaiting("second-ran")},
        {"id": "first", "run": "true"},
        {"id": "second", "run": board.posting("second-ran"), "needs": ["first"]},
    ]);

    project.run_plan(plan, &[]).ended("unverified");
}

#[test]
fn a_task_sees_all_that_it_needs_however_the_plan_is_ordered() {
    for project in each_tier!() {
        let plan = json!([
            {"id": "roof", "run": "cat base east west > roof", "needs": ["east", "west"]},
            {"id": "west", "run": "sed s/stone/brick/ base > west", "needs": ["base"]},
            {"id": "east", "run": "sed s/stone/wood/ base > east", "needs": ["base"]},
            {"id": "base", "run": "echo stone > base"},
        ]);

        project.run_plan(plan, &[]).ended("unverified");

        assert_eq!(project.read("roof"), "stone\nwood\nbrick\n");
    }
}

#[test]
fn a_running_task_does_not_see_what_is_accepted_meanwhile() {
    for project in each_tier!() {
        let board = Board::new(&project);
        let look = format!("{}; {}; test ! -e quick", board.posting("up"), board.awaiting("go"));
        let plan = json!([
            {"id": "quick", "run": format!("{}; touch quick", board.awaiting("up"))},
            {"id": "slow", "run": look},
        ]);

        let run = project.start_plan(plan, &[]);
        run.task("quick");
        assert!(!project.has("quick"), "nothing lands before the run has succeeded");
        board.post("go");

        run.ended("unverified").has(json!({"changed": ["quick"]}));
    }
}

#[test]
fn a_failure_skips_everything_downstream_and_the_rest_goes_on() {
    let project = project!();
    let board = Board::new(&project);
    let plan = json!([
        {"id": "broken", "run": "echo out of ink >&2; exit 4"},
        {"id": "child", "run": "true", "needs": ["broken"]},
        {"id": "grandchild", "run": "true", "needs": ["child", "late"]},
        {"id": "late", "run": format!("{}; touch late", board.awaiting("go"))},
        {"id": "later", "run": "cp late later", "needs": ["late"]},
    ]);

    let run = project.start_plan(plan, &[]);
    run.task("broken").has(json!({"verdict": "failed", "stopReason": "error"}));
    board.post("go");

    let end = run.ended("failed");
    end.has(json!({"reason": "stop_reason", "applied": false}));
    assert_contains!(end.text("message"), "broken");
    for skipped in ["child", "grandchild"] {
        run.task(skipped).has(json!({"verdict": "skipped", "reason": "dependency_failed"}));
        assert_eq!(run.attempts(skipped), 0);
    }
    run.task("later").has(json!({"verdict": "unverified", "changed": ["later"]}));
    assert_eq!(run.events("task_end").len(), 5);
    assert_eq!(project.sh("git status --short"), "");
}

#[test]
fn a_long_chain_keeps_every_link() {
    let project = project!();
    let link = |n: usize| {
        let needs = Vec::from_iter(n.checked_sub(1).map(|before| format!("t{before}")));
        json!({"id": format!("t{n}"), "run": format!("echo {n} >> chain"), "needs": needs})
    };

    project.run_plan((0..70).map(link).collect(), &[]).ended("unverified");

    assert_eq!(project.read("chain"), project.sh("seq 0 69"));
}

#[test]
fn a_tasks_own_setting_beats_the_plans_and_the_flags() {
    let project = project!();
    let plan = json!({"protect": "*.md", "tasks": [
        {"id": "bound", "run": "echo more >> README.md"},
        {"id": "free", "run": "echo more >> README.md", "protect": []},
    ]});

    let run = project.run_plan(plan, &["--protect", "README.md"]);

    run.task("bound").has(json!({"reason": "protected_path"}));
    run.task("free").has(json!({"verdict": "unverified"}));
}

#[test]
fn ids_are_only_names() {
    let project = project!();
    let ids = ["../up", "a b", "naïve/任务", "-x", "$(touch made)", "planner", "repair"];
    let task = |(n, id)| json!({"id": id, "run": format!("touch {n}"), "check": "true"});

    let run = project.run_plan(ids.iter().enumerate().map(task).collect(), &[]);

    assert_eq!(run.ended("verified")["changed"].as_array().unwrap().len(), ids.len());
    assert_contains!(project.ganger(&["diff", "--task", "../up"]).ok(), "b/0");
}

#[test]
fn a_low_limit_on_open_files_does_not_fail_a_wide_plan() {
    let project = project!();
    let meet = Board::new(&project).meeting("started", 24).replace("0.02", "0.5");
    let tasks = Vec::from_iter((0..24).map(|n| json!({"id": format!("t{n}"), "run": meet})));
    let plan = project.outside.write("plan.json", json!({"tasks": tasks}).to_string());

    project.sh(&format!("ulimit -Sn 64; {} run {plan} --jobs 24", project.binary().display()));
}

#[test]
fn many_commands_that_conflict_all_get_their_turn() {
    let project = project!();
    let meet = Board::new(&project).meeting("started", 6);
    let task = |n| json!({"id": format!("t{n}"), "run": format!("echo {n} >> README.md; {meet}")});

    project.run_plan((0..6).map(task).collect(), &[]).ended("unverified");

    assert_eq!(project.read("README.md").lines().count(), 7);
}

#[test]
fn what_a_read_only_task_wrote_is_no_work_to_show_or_land() {
    let project = project!();
    let plan = json!([
        {"id": "passed", "run": "touch note", "writes": []},
        {"id": "failed", "run": "touch note; false", "writes": []},
    ]);
    project.run_plan(plan, &[]).ended("failed");

    for task in ["passed", "failed"] {
        assert_eq!(project.ganger(&["diff", "--task", task]).ok(), "");
        assert_contains!(project.ganger(&["apply", "--task", task]).stderr(), "read-only");
    }
    assert!(!project.has("note"));
}
