//! What the command line says of itself.

use ganger_testkit::*;

#[test]
fn a_task_typed_as_a_command_is_shown_its_place() {
    let project = project!();
    project.ganger(&["fix the bug"]).refused(&["a task goes after -p"]);
    assert_lacks!(project.ganger(&["memory", "forget"]).stderr(), "-p");
}

#[test]
fn each_command_that_a_user_may_type_has_a_man_page() {
    let project = project!();
    project.ganger(&["man", "man1"]).ok();
    assert_contains!(project.read("man1/ganger.1"), r"ganger\-run(1)", "Repeats of a model call");
    assert_contains!(project.read("man1/ganger-run.1"), r"\fBganger run\fR [OPTIONS] <FILE>");
    assert!(project.has("man1/ganger-mcp-login.1") && !project.has("man1/ganger-background.1"));
}

#[test]
fn completions_offer_no_hidden_command() {
    let script = project!().ganger(&["completions", "bash"]).ok();
    assert_contains!(script, " serve ", "--max-cost", "--save", "--version");
    assert_lacks!(script, "background");
}
