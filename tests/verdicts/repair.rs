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
