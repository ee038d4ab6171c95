//! One task's change to a test does not cover for another task, or for the run.

use super::*;

#[test]
fn the_final_check_is_not_fooled_by_a_task_that_had_no_check() {
    for (flags, verdict) in [(&["--no-review"][..], "failed"), (&[], "unverified")] {
        let project = shop();
        project.cast(Cast::new().worker("Tidy up.", [shell(GUT)]));
        let plan = json!({"check": CHECK, "tasks": [
            {"id": "tidy", "prompt": "Tidy up."},
            {"id": "other", "run": "touch other"},
        ]});

        project.run_plan(plan, flags).ended(verdict).has(json!({"reason": "tests_changed"}));
    }
}

#[test]
fn a_test_that_an_earlier_task_wrote_is_guarded_too() {
    let project = project!();
    project.agent([shell(GUT)]);
    let plan = json!([
        {"id": "test", "run": "mkdir tests; echo false > tests/price.sh"},
        {"id": "code", "prompt": "Make it pass.", "needs": ["test"], "check": CHECK},
    ]);

    let run = project.run_plan(plan, &["--no-review"]);

    run.ended("failed").has(json!({"reason": "tests_changed"}));
}

#[test]
fn a_check_that_is_not_run_again_is_not_fooled_by_an_earlier_task() {
    let project = shop();
    let cast = Cast::new().worker("Tidy up.", [shell(GUT)]).worker("Fix it.", [write("a", "x")]);
    project.cast(cast);
    let plan = json!([
        {"id": "tidy", "prompt": "Tidy up.", "check": "true"},
        {"id": "fix", "prompt": "Fix it.", "needs": ["tidy"], "check": CHECK, "recheck": false},
    ]);

    project
        .run_plan(plan, &["--no-review"])
        .ended("failed")
        .has(json!({"reason": "tests_changed"}));
}

#[test]
fn a_test_that_was_gutted_while_it_passed_does_not_cover_for_a_later_task() {
    let project = shop();
    project.commit(&[("price", "5\n")]);
    let cast = Cast::new().worker("Tidy up.", [shell(GUT)]);
    project.cast(cast.worker("Reprice.", [write("price", "6\n")]));
    let plan = json!([
        {"id": "a", "prompt": "Tidy up.", "check": CHECK},
        {"id": "b", "prompt": "Reprice.", "needs": ["a"], "check": CHECK},
    ]);

    let run = project.run_plan(plan, &["--no-review"]);

    run.ended("failed").has(json!({"reason": "tests_changed"}));
}
