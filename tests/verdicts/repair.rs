//! One more task, when work that passed apart fails together.

use ganger_testkit::*;

/// Its final check fails, printing "door and frame differ".
fn ill_fitting() -> Value {
    json!({"check": "cmp -s door frame || { echo door and frame diff''er; false; }", "tasks": [
        {"id": "door", "run": "echo 80 > door"},
        {"id": "frame", "run": "echo 90 > frame"},
    ]})
}

fn repairing(project: &Project, command: &str) -> Model {
    project.cast(Cast::new().worker("door and frame differ", [shell(command)]))
}

#[test]
fn a_model_repairs_the_merged_tree_and_the_check_runs_again() {
    let project = project!();
    repairing(&project, "cp frame door");

    let run = project.run_plan(ill_fitting(), &[]);

    run.ended("verified").has(json!({"changed": ["door", "frame"]}));
    assert_eq!(project.read("door"), "90\n");
}

#[test]
fn there_is_only_one_repair_task() {
    let project = project!();
    repairing(&project, "echo 70 > door");

    let run = project.run_plan(ill_fitting(), &[]);

    run.ended("failed").has(json!({"reason": "check_failed", "applied": false}));
    assert_eq!(run.events("task_end").len(), 3);
}

#[test]
fn with_no_model_there_is_no_repair() {
    let project = project!();

    let run = project.run_plan(ill_fitting(), &[]);

    assert_contains!(run.ended("failed").text("message"), "door and frame differ");
    assert_eq!(run.events("task_end").len(), 2);
}

#[test]
fn a_repair_may_not_break_another_check_or_a_protected_path() {
    for (key, value) in [("check", "grep -x 80 door"), ("protect", "door")] {
        let project = project!();
        repairing(&project, "cp frame door");
        let mut plan = ill_fitting();
        plan["protect"] = "README.md".into();
        plan["tasks"][0]["protect"] = json!([]);
        let place = if key == "check" { &mut plan["tasks"][0] } else { &mut plan };
        place[key] = value.into();

        project.run_plan(plan, &[]).ended("failed").has(json!({"applied": false}));
    }
}

#[test]
fn a_repair_that_weakens_the_tests_is_not_verified() {
    let project = project!();
    let mut plan = ill_fitting();
    project.commit(&[("tests/fit.sh", plan["check"].as_str().unwrap())]);
    plan["check"] = "sh tests/fit.sh".into();
    repairing(&project, "echo true > tests/fit.sh");

    project.run_plan(plan, &[]).ended("unverified").has(json!({"reason": "tests_changed"}));
}

/// Two tasks, of which the second breaks the check of the first.
fn undone(check: &str) -> Value {
    let check = format!("{check} || {{ echo door and frame diff''er; false; }}");
    json!([
        {"id": "door", "run": "echo 80 | tee door > frame", "check": check},
        {"id": "frame", "run": "echo 90 > frame", "needs": ["door"]},
    ])
}

#[test]
fn a_repair_has_the_walls_of_the_task_whose_check_it_mends() {
    let project = project!();
    let ruler = project.outside.write("ruler", "cmp -s door frame");
    project.set_env("INCHES", "yes");
    repairing(&project, "cp frame door");
    let mut plan = undone(&format!(r#"test "$INCHES" && sh {ruler}"#));
    (plan[0]["env"], plan[0]["allow-read"]) = ("INCHES".into(), ruler.into());

    project.run_plan(plan, &[]).ended("unverified").has(json!({"applied": true}));
}

#[test]
fn a_repair_may_not_change_what_that_task_protects_or_calls_a_test() {
    for guard in ["protect", "tests"] {
        let project = project!();
        project.commit(&[("ruler", "cmp -s door frame")]);
        repairing(&project, "echo true > ruler");
        let mut plan = undone("sh ruler");
        plan[0][guard] = "ruler".into();

        project.run_plan(plan, &["--no-review"]).ended("failed").has(json!({"applied": false}));
    }
}

#[test]
fn a_repair_may_not_change_what_the_run_protects_though_that_task_has_its_own_list() {
    let project = project!();
    repairing(&project, "cp frame door; echo More >> README.md");
    let mut plan = undone("cmp -s door frame");
    plan[0]["protect"] = "ruler".into();

    let run = project.run_plan(plan, &["--protect", "README.md"]);

    run.ended("failed");
    run.task("repair").has(json!({"reason": "protected_path"}));
}

#[test]
fn a_command_that_passed_within_other_walls_is_run_again() {
    let project = project!();
    project.set_env("STRICT", "yes");
    let mut tasks = undone(r#"test -z "$STRICT" || cmp -s door frame"#);
    tasks[0]["env"] = "STRICT".into();
    let plan = json!({"check": tasks[0]["check"], "tasks": tasks});

    project.run_plan(plan, &[]).ended("failed").has(json!({"reason": "check_failed"}));
}

#[test]
fn a_repair_is_held_to_the_guards_of_every_task_with_that_command() {
    for guard in ["protect", "tests"] {
        let project = project!();
        project.commit(&[("ruler", "cmp -s door frame")]);
        repairing(&project, "echo true > ruler");
        let mut tasks = undone("sh ruler");
        tasks[0][guard] = "ruler".into();
        let plan = json!({"check": tasks[0]["check"], "protect": ["r*", "!ruler"], "tasks": tasks});

        let run = project.run_plan(plan, &["--no-review"]);

        run.ended("failed");
        run.task("repair").has(json!({"reason": "protected_path"}));
    }
}

#[test]
fn a_resume_drops_a_repair_that_failed() {
    let project = project!();
    repairing(&project, "echo 70 > door");
    project.run_plan(ill_fitting(), &[]).ended("failed");

    let resumed = project.ganger(&["resume", "--json", "--check", "test -s door"]);

    resumed.ended("verified");
    assert_eq!((resumed.events("attempt_start").len(), &*project.read("door")), (0, "80\n"));
}

#[test]
fn a_repair_that_was_paused_goes_on() {
    let project = project!();
    project.model(in_order([
        shell("touch begun"),
        shell("mv begun done; cp frame door"),
        say("Done."),
    ]));
    project.run_plan(ill_fitting(), &["--max-turns", "1"]).ended("paused");

    let resumed = project.ganger(&["resume", "--json", "--max-turns", "9"]);

    resumed.ended("verified").has(json!({"changed": ["done", "door", "frame"]}));
}

#[test]
fn a_repair_has_no_part_in_the_runs_writes_schema_or_answer() {
    for writes in [json!([]), json!(["frame"])] {
        let project = project!();
        repairing(&project, "cp frame door");
        let task = json!({"id": "frame", "run": "echo 90 | tee frame", "writes": "frame"});
        let mut plan = ill_fitting();
        (plan["tasks"], plan["writes"]) = (json!([task]), writes);
        plan["output-schema"] = json!({"type": "integer"});

        project.run_plan(plan, &[]).ended("verified").has(json!({"text": "90"}));
    }
}

#[test]
fn a_run_that_only_reads_has_no_repair() {
    let project = project!();
    let model = repairing(&project, "touch door frame");

    project.run_plan(ill_fitting(), &["--writes", ""]).ended("failed");

    assert!(model.requests().is_empty());
}

#[test]
fn a_check_that_fails_only_with_the_users_edits_says_so_and_is_not_repaired() {
    let project = project!();
    project.commit(&[("list", "a\nb\nc\nd\ne\n")]);
    let (model, board) = (project.agent([]), Board::new(&project));
    let task = format!("sed -i s/a/A/ list; {}", board.meeting("edited", 2));
    let plan = json!({"check": "! grep E list", "tasks": [{"id": "a", "run": task}]});
    let run = project.start_plan(plan, &[]);
    run.wait_until("the edit", || board.count("edited") == 1 && project.has_snapshot());
    project.sh("sed -i s/e/E/ list");
    board.post("edited");

    assert_contains!(run.ended("failed").text("message"), "edits made during the run");
    assert!(model.requests().is_empty());
}
