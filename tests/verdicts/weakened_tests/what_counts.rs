//! Which files belong to the check, and which to the work that it judges.

use super::*;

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
fn a_script_that_the_check_names_is_guarded_like_a_test() {
    let project = shop();
    project.commit(&[("ci/verify.sh", "sh tests/price.sh\n")]);

    let run = unreviewed(&project, "echo true > ci/verify.sh", &["--check", "sh ci/verify.sh"]);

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
