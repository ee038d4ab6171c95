//! Checks run on the working tree, which may hold more than a branch does.

use ganger_testkit::*;

#[test]
fn a_verified_branch_names_the_uncommitted_files_that_its_check_saw() {
    let project = project!();
    project.write("needed", "");
    let landed = |branch| {
        let tasks = json!([{"id": "a", "run": "touch a", "check": "test -e needed"}]);
        let end = project.run_plan(tasks, &["--branch", branch]).ended("verified");
        [end.text("message").to_owned(), project.sh(&format!("git log -1 --format=%b {branch}"))]
    };
    for said in landed("early") {
        assert_contains!(said, "uncommitted files that the branch lacks: needed");
    }
    project.commit(&[]);
    for said in landed("late") {
        assert_lacks!(said, "uncommitted");
    }
}
