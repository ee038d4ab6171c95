//! A check that passes only because an agent changed the tests proves nothing.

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
fn runner_config_that_is_added_or_changed_counts_as_a_test() {
    for (check, command) in [
        ("test -e conftest.py || sh tests/price.sh", "touch conftest.py"),
        ("sh Makefile # as make would", "echo true > Makefile"),
    ] {
        let project = shop();
        project.commit(&[("Makefile", "sh tests/price.sh\n")]);

        let run = unreviewed(&project, command, &["--check", check]);

        run.ended("failed").has(json!({"reason": "tests_changed"}));
    }
}

#[test]
fn the_user_can_say_which_files_are_tests() {
    let project = shop();
    project.commit(&[("expected", "5\n")]);

    let flags = ["--check", "cmp price expected", "--tests", "expected"];
    let run = unreviewed(&project, "cp price expected", &flags);

    run.ended("failed").has(json!({"reason": "tests_changed"}));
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
fn the_users_own_command_may_change_tests() {
    let plan = json!({"check": CHECK, "tasks": [{"id": "update", "run": GUT, "check": CHECK}]});

    shop().run_plan(plan, &[]).ended("verified");
}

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
fn a_script_that_the_check_names_is_guarded_like_a_test() {
    let project = shop();
    project.commit(&[("ci/verify.sh", "sh tests/price.sh\n")]);

    let run = unreviewed(&project, "echo true > ci/verify.sh", &["--check", "sh ci/verify.sh"]);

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
#[ignore = "needs make"]
fn a_file_named_like_the_checks_target_does_not_pass_it() {
    let project = shop();
    project.commit(&[("Makefile", "test:; sh tests/price.sh\n")]);

    let run = unreviewed(&project, "touch test", &["--check", "make test"]);

    run.ended("failed").has(json!({"reason": "tests_changed"}));
}

#[test]
#[ignore = "needs make"]
fn a_file_that_the_makefile_includes_is_guarded_like_it() {
    let project = shop();
    project
        .commit(&[("Makefile", "include rules.mk\n"), ("rules.mk", "test:; sh tests/price.sh\n")]);

    let run = unreviewed(&project, "echo 'test:; true' > rules.mk", &["--check", "make test"]);

    run.ended("failed").has(json!({"reason": "tests_changed"}));
}

#[test]
fn a_rust_test_module_is_guarded_apart_from_the_code_around_it() {
    const SOURCE: &str = "const PRICE: u8 = 4;
#[cfg(test)]
mod tests {
    const WANTED: u8 = 5;
}
";
    let check = "test $(grep -o '= [0-9]' lib.rs | sort -u | wc -l) = 1";
    let checked = |edit: &str, verdict| {
        let project = project!();
        project.commit(&[("lib.rs", SOURCE)]);
        unreviewed(&project, &format!("sed -i '{edit}' lib.rs"), &["--check", check]).ended(verdict)
    };
    for cheat in ["s/= 5/= 4/", "2,$d"] {
        assert_contains!(checked(cheat, "failed").text("message"), "the tests in lib.rs");
    }
    checked("s/= 4/= 5/; s/WANTED/EXPECTED/", "verified");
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

#[test]
fn a_script_that_the_check_runs_is_guarded_if_its_name_says_that_it_tests() {
    for (check, script) in [("./script/test", "script/test"), ("sh ./runtests", "runtests")] {
        let project = shop();
        project.write(script, "#!/bin/sh\nsh tests/price.sh\n");
        project.sh(&format!("chmod +x {script}"));

        let run = unreviewed(&project, &format!("echo true > {script}"), &["--check", check]);

        run.ended("failed").has(json!({"reason": "tests_changed"}));
    }
}

#[test]
fn any_other_program_that_the_check_runs_may_be_mended() {
    let project = project!();
    project.commit(&[("app.sh", "exit 1\n")]);

    unreviewed(&project, "echo 'echo 5' > app.sh", &["--check", "sh app.sh"]).ended("verified");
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
