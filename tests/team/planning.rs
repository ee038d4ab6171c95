use ganger_testkit::*;

const GOAL: &str = "Open a bakery.";

fn bread() -> Value {
    json!({"id": "bread", "prompt": "Bake the bread."})
}

fn bakers() -> Cast {
    Cast::new().worker("Bake the bread.", [write("bread.txt", "rye\n"), say("The rye is out.")])
}

#[test]
fn a_goal_becomes_reviewed_parallel_work_that_lands() {
    for project in each_tier_and_user!() {
        let both = Gate::opening_at(2);
        let plan = json!([
            bread(),
            {"id": "cake", "prompt": "Bake the cake.", "writes": ["cake.txt"]},
            {"id": "menu", "prompt": "Print the menu.", "needs": ["bread", "cake"]},
        ]);
        let model = project.cast(
            Cast::new()
                .planner([submit_plan(plan)])
                .worker("Bake the bread.", [write("bread.txt", "rye\n").after(&both)])
                .worker("Bake the cake.", [write("cake.txt", "plum\n").after(&both)])
                .worker("Print the menu.", [shell("cat bread.txt cake.txt > menu.txt")]),
        );

        let run = project.ganger(&["team", GOAL, "--json", "--check", "grep plum menu.txt"]);

        let changed = ["bread.txt", "cake.txt", "menu.txt"];
        run.ended("verified").has(json!({"applied": true, "changed": changed}));
        assert_eq!(project.read("menu.txt"), "rye\nplum\n");
        assert_eq!(project.sh("git status --short").lines().count(), 3);
        assert_eq!(run.find(json!({"type": "review", "approved": true})).len(), 3);
        model.first(Role::Planner, GOAL);
    }
}

#[test]
fn a_worker_hears_its_own_task_and_the_answers_that_it_named() {
    let project = project!();
    let plan = json!([
        bread(),
        {"id": "slice", "prompt": "Slice it.", "needs": ["bread"]},
        {"id": "sell", "prompt": "Sell it.", "needs": ["slice"]},
    ]);
    let cast = bakers().planner([submit_plan(plan)]).worker("Slice it.", [say("Twelve slices.")]);
    let model = project.cast(cast);

    project.ganger(&["plan", GOAL, "--json"]).ended("unverified");

    let seller = model.first(Role::Worker, "Sell it.").text();
    assert_contains!(seller, "Twelve slices.");
    assert_lacks!(seller, "The rye is out.", "Slice it.", "Bake the bread.");
}

#[test]
fn the_planner_can_look_around_but_change_nothing() {
    let project = project!();
    project.commit(&[("oven.txt", "wood-fired\n")]);
    let look = read("oven.txt").and(write("oven.txt", "gas\n")).and(shell("rm oven.txt"));
    let model = project.cast(bakers().planner([look, submit_plan(json!([bread()]))]));

    let run = project.ganger(&["plan", GOAL, "--json"]);

    run.ended("unverified").has(json!({"changed": ["bread.txt"]}));
    assert_eq!(project.read("oven.txt"), "wood-fired\n");
    let planner = model.last(Role::Planner);
    assert_contains!(planner.results()[0], "wood-fired");
    assert!(!planner.offers("write_file") && !planner.offers("submit_review"));
}

#[test]
fn a_faulty_plan_goes_back_with_its_fault() {
    let task = |id, needs: &[&str]| json!({"id": id, "prompt": "Wait.", "needs": needs});
    for (faulty, fault) in [
        (json!([task("knead", &["prove"]), task("prove", &["knead"])]), "prove"),
        (json!([task("knead", &["yeast"])]), "yeast"),
        (json!([task("knead", &[]), task("knead", &[])]), "knead"),
        (json!([{"id": "knead"}]), "prompt"),
        (json!([]), "task"),
    ] {
        let project = project!();
        let model =
            project.cast(bakers().planner([submit_plan(faulty), submit_plan(json!([bread()]))]));

        let run = project.ganger(&["plan", GOAL, "--json"]);

        run.ended("unverified").has(json!({"changed": ["bread.txt"]}));
        assert_contains!(model.last(Role::Planner).results()[0], fault);
        assert_eq!(run.events("plan").len(), 1);
    }
}

#[test]
fn a_planner_cannot_give_itself_settings_or_commands() {
    let with = |key: &str, value: Value| {
        let mut task = bread();
        task[key] = value;
        json!([task])
    };
    for (greedy, key) in [
        (with("allow-net", json!(["flour.invalid"])), "allow-net"),
        (with("Review", json!("never")), "review"),
        (json!([{"id": "bread", "run": "touch bread.txt"}]), "run"),
        (json!({"sandbox": "off", "tasks": [bread()]}), "sandbox"),
    ] {
        let project = project!();
        let model = project.cast(bakers().planner([submit_plan(greedy)]));

        let run = project.ganger(&["plan", GOAL, "--json"]);

        run.ended("failed").has(json!({"reason": "no_plan", "changed": []}));
        assert_contains!(model.last(Role::Planner).results()[0].to_lowercase(), key);
        assert!(model.requests_by(Role::Worker).is_empty());
    }
}

#[test]
fn a_planner_cannot_make_a_read_only_run_write() {
    let project = project!();
    let plan = json!([{"id": "bread", "prompt": "Bake the bread.", "writes": ["bread.txt"]}]);
    let baker = [shell("touch bread.txt")];
    project.cast(Cast::new().planner([submit_plan(plan)]).worker("Bake the bread.", baker));

    let end = project.ganger(&["plan", GOAL, "--json", "--writes", ""]).ended("unverified");

    end.has(json!({"changed": [], "leftBehind": ["bread.txt"]}));
}

#[test]
fn a_planner_that_only_talks_fails_the_run_after_a_few_tries() {
    let project = project!();
    let model = project.cast(Cast::new().planner([say("First, one would buy flour.")]));

    let run = project.ganger(&["team", GOAL, "--json"]);

    run.ended("failed").has(json!({"reason": "no_plan", "applied": false}));
    assert!(model.requests().len() < 10);
}

#[test]
fn a_saved_plan_starts_no_worker_and_its_check_becomes_the_users() {
    for name in ["plan.yaml", "plan.json"] {
        let project = project!();
        let plan = json!({"tasks": [bread()], "check": "grep -q rye bread.txt"});
        let model = project.cast(bakers().planner([submit_plan(plan)]));
        let file = project.outside.path(name);

        project.ganger(&["plan", GOAL, "--save", &file]).ok();
        assert!(model.requests_by(Role::Worker).is_empty());

        project.ganger(&["run", &file, "--json"]).ended("verified");
        assert_eq!(model.requests_by(Role::Planner).len(), 1);
    }
}

#[test]
fn a_teams_plan_replaces_an_earlier_one_and_keeps_its_reviews_but_no_password() {
    let project = project!();
    let model = project.cast(bakers().planner([submit_plan(json!([bread()]))]));
    project.write("plan.yaml", "tasks: [{id: earlier, run: x}]");
    let url = model.url().replace("//", "//me:sesame@");

    project.ganger(&["team", GOAL, "--save", "plan.yaml", "--base-url", &url]).ok();

    let saved = project.read("plan.yaml");
    assert_contains!(saved, "review: always");
    assert!(!saved.contains("earlier") && !saved.contains("sesame"), "{saved}");
}

#[test]
fn a_saved_plan_keeps_what_the_user_asked_for() {
    for (flags, config, reason) in [
        (&["--check", "false"][..], "", "check_failed"),
        (&[], "check = 'false'", "check_failed"),
        (&["--protect", "bread.txt"], "", "protected_path"),
    ] {
        let project = project!();
        project.configure(config);
        project.cast(bakers().planner([submit_plan(json!({"tasks": [bread()], "check": "true"}))]));
        let file = project.outside.path("plan.yaml");
        project.ganger(&[&["plan", GOAL, "--save", &file], flags].concat()).ok();

        let run = project.ganger(&["run", &file, "--json", "--retries", "0"]);

        run.ended("failed").has(json!({"reason": reason}));
    }
}

#[test]
fn a_planners_checks_can_fail_a_run_but_never_verify_it() {
    for (check, verdict, reason) in
        [("test -s bread.txt", "unverified", "no_check"), ("exit 1", "failed", "check_failed")]
    {
        let task = json!({"id": "bread", "prompt": "Bake the bread.", "check": check});
        for plan in [json!([task]), json!({"tasks": [bread()], "check": check})] {
            let project = project!();
            project.cast(bakers().planner([submit_plan(plan)]));

            let run = project.ganger(&["plan", GOAL, "--json", "--replans", "0"]);

            run.ended(verdict).has(json!({"reason": reason}));
        }
    }
}

#[test]
fn a_planners_final_check_does_not_replace_the_users() {
    let project = project!();
    project.cast(bakers().planner([submit_plan(json!({"tasks": [bread()], "check": "true"}))]));

    let run = project.ganger(&["plan", GOAL, "--json", "--check", "grep -q spelt bread.txt"]);

    run.ended("failed").has(json!({"applied": false}));
}
