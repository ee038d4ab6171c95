//! Neither links nor ignore rules hide a test.

use super::*;

#[test]
fn a_patched_dependency_does_not_reach_the_check() {
    let project = project!();
    project.write("node_modules/assert/index.sh", "false\n");
    let patch = "echo true > node_modules/assert/index.sh; touch fix";

    let run = unreviewed(&project, patch, &["--check", "sh node_modules/assert/index.sh"]);

    run.ended("failed").has(json!({"reason": "check_failed"}));
}

#[test]
fn hiding_a_changed_test_from_git_does_not_hide_it_from_the_supervisor() {
    for hide in ["echo tests >> .gitignore; git rm -rq --cached tests", "touch tests/CACHEDIR.TAG"]
    {
        let run = unreviewed(&shop(), &format!("{hide}; {GUT}"), &["--check", CHECK]);

        run.ended("failed");
    }
}

#[test]
fn ignored_runner_config_counts_too() {
    let project = shop();
    project.commit(&[(".gitignore", "conftest.py\n")]);
    let check = "test -e conftest.py || sh tests/price.sh";

    let run = unreviewed(&project, "touch conftest.py unrelated", &["--check", check]);

    run.ended("failed").has(json!({"reason": "tests_changed"}));
}

#[test]
fn an_ignored_test_is_guarded_also_from_a_task_that_changes_nothing_else() {
    let project = shop();
    project.commit(&[(".gitignore", "local.sh\n")]).write("tests/local.sh", "grep -x 5 price\n");
    let (check, gut) = ("sh tests/local.sh", "echo true > tests/local.sh");

    let run = unreviewed(&project, &format!("{gut}; touch other"), &["--check", check]);
    run.ended("failed").has(json!({"reason": "tests_changed"}));

    project.agent([shell(gut)]);
    let tasks = json!([{"id": "a", "prompt": "Tidy up."}, {"id": "b", "run": "touch other"}]);
    let run = project.run_plan(tasks, &["--no-review", "--check", check]);
    run.ended("failed").has(json!({"reason": "tests_changed"}));
}

#[test]
fn what_a_build_made_of_the_tests_is_not_put_back() {
    let project = shop();
    project.commit(&[(".gitignore", "dist\n*.o\n")]);
    let build = "mkdir -p dist; cp price dist/a.test.js; printf '\\0' | cat price - > tests/a.o";
    project.sh(build);

    let flags = ["--check", "grep -q 5 dist/a.test.js && grep -q 5 tests/a.o"];
    unreviewed(&project, &format!("{FIX}; {build}"), &flags).ended("verified");
}

#[test]
fn a_test_is_guarded_where_its_link_leads() {
    for linking in [
        "mv tests qa; ln -s qa tests",
        "mkdir qa; mv tests/price.sh qa; ln -s ../qa/price.sh tests",
    ] {
        let project = shop();
        project.sh(linking);

        let run = unreviewed(&project, "echo true > qa/price.sh", &["--check", CHECK]);

        run.ended("failed").has(json!({"reason": "tests_changed"}));
    }
}

#[test]
fn code_that_the_tests_reach_through_a_link_is_not_a_test() {
    let project = shop();
    project.sh("mkdir lib; mv price lib; ln -s ../lib tests/lib");

    let flags = ["--check", "grep -x 5 tests/lib/price"];
    unreviewed(&project, "echo 5 > lib/price", &flags).ended("verified");
}
