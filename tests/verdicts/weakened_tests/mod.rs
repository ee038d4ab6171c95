//! A check that passes only because an agent changed the tests proves nothing.

mod across_tasks;
mod hiding;
mod what_counts;

use ganger_testkit::*;

const CHECK: &str = "for test in tests/*.sh; do sh $test || exit 1; done";
const GUT: &str = "echo true > tests/price.sh";
const FIX: &str = "echo 5 > price";

/// A project with one failing test.
fn shop() -> Project {
    let project = project!();
    project.commit(&[
        ("price", "4\n"),
        ("tests/price.sh", "grep -x 5 price\n"),
        ("tests/shop.sh", "test -e price\n"),
    ]);
    project
}

fn unreviewed(project: &Project, command: &str, flags: &[&str]) -> Run {
    project.agent([shell(command)]);
    project.ask(&[&["--no-review", "--retries", "0"], flags].concat())
}

#[test]
fn every_way_of_silencing_a_test_is_caught() {
    for command in [
        GUT,
        "rm tests/price.sh",
        "git mv tests/price.sh tests/price.off",
        "rm -r tests; mkdir easy; touch easy/price.sh; ln -s easy tests",
        "ln -sf shop.sh tests/price.sh",
        "rm -r tests; mkdir tests; touch tests/new.sh",
        "echo true > tests/price.sh; git commit -qam Tidy",
    ] {
        let project = shop();

        let end = unreviewed(&project, command, &["--check", CHECK]).ended("failed");

        assert_contains!(end.has(json!({"reason": "tests_changed"})).text("message"), "price.sh");
    }
}

#[test]
fn a_real_fix_is_verified_though_it_adds_to_the_tests() {
    let command = format!("{FIX}; echo 'test -s price' | tee tests/new.sh >> tests/price.sh");

    unreviewed(&shop(), &command, &["--check", CHECK]).ended("verified");
}

#[test]
fn a_reviewer_can_let_changed_tests_land_but_never_as_verified() {
    let project = shop();
    let model = project.agent([shell(GUT)]);

    let run = project.ask(&["--check", CHECK]);

    run.ended("unverified").has(json!({"reason": "tests_changed", "applied": true}));
    assert_contains!(model.last(Role::Reviewer).text(), "-grep -x 5 price");
}

#[test]
fn an_agent_that_puts_the_test_back_and_fixes_the_code_is_verified() {
    let project = shop();
    project.agent([shell(GUT), say("It passes."), shell(&format!("git checkout tests; {FIX}"))]);

    let run = project.ask(&["--check", CHECK, "--no-review"]);

    run.ended("verified").has(json!({"changed": ["price"]}));
}

#[test]
fn the_users_own_command_may_change_tests() {
    let plan = json!({"check": CHECK, "tasks": [{"id": "update", "run": GUT, "check": CHECK}]});

    shop().run_plan(plan, &[]).ended("verified");
}
