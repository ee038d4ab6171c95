use ganger_testkit::*;

const GOAL: &str = "Cross the river.";

fn first_plan() -> Reply {
    submit_plan(json!([
        {"id": "pack", "prompt": "Pack the bags."},
        {"id": "bridge", "prompt": "Take the bridge.", "needs": ["pack"]},
        {"id": "toll", "prompt": "Pay the toll.", "needs": ["bridge"]},
    ]))
}

fn ferry_plan() -> Reply {
    submit_plan(json!([{"id": "ferry", "prompt": "Take the ferry.", "needs": ["pack"]}]))
}

fn travellers() -> Cast {
    let give_up = call("give_up", json!({"reason": "It was washed away."}));
    Cast::new()
        .worker("Pack the bags.", [write("bags", "three\n")])
        .worker("Take the bridge.", [write("wet-feet", "x"), give_up])
        .worker("Take the ferry.", [shell("cp bags far-bank")])
}

#[test]
fn a_failed_task_goes_back_to_the_planner_and_finished_work_is_kept() {
    let project = project!();
    let model = project.cast(travellers().planner([first_plan(), read("bags"), ferry_plan()]));

    let run = project.ganger(&["team", GOAL, "--json", "--check", "test -s far-bank"]);

    run.ended("verified").has(json!({"changed": ["bags", "far-bank"]}));
    assert_contains!(model.last(Role::Planner).text(), GOAL, "It was washed away.", "three");
    assert_eq!([run.attempts("pack"), run.attempts("toll")], [1, 0]);
}

#[test]
fn a_new_plan_may_not_lean_on_a_failed_task_or_reuse_an_id() {
    for (task, named) in [
        (json!({"id": "walk", "prompt": "Walk.", "needs": ["bridge"]}), "bridge"),
        (json!({"id": "pack", "prompt": "Walk."}), "pack"),
    ] {
        let project = project!();
        let plans = [first_plan(), submit_plan(json!([task])), ferry_plan()];
        let model = project.cast(travellers().planner(plans));

        project.ganger(&["plan", GOAL, "--json"]).ended("unverified");

        assert_contains!(model.last(Role::Planner).results().concat(), named);
    }
}

#[test]
fn planning_again_has_a_limit() {
    for (flags, plans) in [(&[][..], 3), (&["--replans", "0"], 1)] {
        let project = project!();
        let doomed =
            |n| submit_plan(json!([{"id": format!("try{n}"), "prompt": "Take the bridge."}]));
        project.cast(travellers().planner(Vec::from_iter((0..9).map(doomed))));

        let run = project.ganger(&[&["plan", GOAL, "--json"], flags].concat());

        run.ended("failed");
        assert_eq!(run.events("plan").len(), plans);
    }
}

#[test]
fn a_planner_with_no_better_idea_leaves_the_first_failure_standing() {
    let project = project!();
    project.cast(travellers().planner([first_plan(), say("There is no other way.")]));

    let end = project.ganger(&["plan", GOAL, "--json"]).ended("failed");

    assert_contains!(end.has(json!({"reason": "stop_reason"})).text("message"), "washed away");
    project.ganger(&["apply"]).ok();
    assert_eq!(project.sh("git status --short"), "?? bags\n");
}

#[test]
fn no_new_plan_gets_round_the_users_check() {
    let project = project!();
    let easy = submit_plan(json!({"check": "true", "tasks": [{"id": "rest", "prompt": "Rest."}]}));
    project.cast(travellers().planner([first_plan(), easy, say("That is all.")]));

    let run = project.ganger(&["plan", GOAL, "--json", "--check", "test -s far-bank"]);

    run.ended("failed").has(json!({"reason": "check_failed"}));
}

#[test]
fn a_users_own_plan_is_never_planned_again() {
    let project = project!();
    let model = project.cast(travellers().planner([ferry_plan()]));

    project.run_plan(json!([{"id": "bridge", "prompt": "Take the bridge."}]), &[]).ended("failed");

    assert!(model.requests_by(Role::Planner).is_empty());
}

#[test]
fn a_replaced_task_stays_replaced_after_a_resume() {
    let project = project!();
    let crossing = [shell(&project.sleeper()), shell("cp bags far-bank")];
    let cast = travellers().worker("Take the ferry.", crossing);
    let model = project.cast(cast.planner([first_plan(), ferry_plan()]));
    let run = project.start(&["plan", GOAL, "--json"]);
    run.wait_until("the ferry", || project.sleeping() == 1);
    run.kill();

    let resumed = project.ganger(&["resume", "--json"]);

    resumed.ended("unverified").has(json!({"changed": ["bags", "far-bank"]}));
    assert_eq!((resumed.attempts("bridge"), model.requests_by(Role::Planner).len()), (0, 2));
}
