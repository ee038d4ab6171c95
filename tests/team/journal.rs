use std::os::unix::fs::PermissionsExt;

use ganger_testkit::*;

#[test]
fn events_tell_a_run_in_order_and_show_replays_them_exactly() {
    let project = project!();
    project.agent([write("a", "x").saying("Writing."), say("Written.")]);

    let run = project.ask(&["--check", "test -s a"]);

    run.ended("verified");
    let start = json!({"cwd": project.path(""), "sandbox": project.tier().name()});
    run.event(json!({"type": "run_start"})).has(start);
    let story = "run_start plan attempt_start message tool_start tool_end message attempt_end \
                 check task_end run_end";
    let mut told = Vec::from_iter(run.all_events().iter().map(|e| e.text("type").to_owned()));
    told.retain(|kind| story.split(' ').any(|known| known == kind));
    assert_eq!(told.join(" "), story);
    assert_eq!(project.ganger(&["show", &run.id(), "--json"]).ok(), run.stdout());
}

#[test]
fn the_latest_run_of_this_project_is_the_default() {
    let project = project!();
    let first = project.run_plan(json!([{"id": "a", "run": "true"}]), &[]);
    let second = project.run_plan(json!([{"id": "b", "run": "false"}]), &[]);
    project.outside.write("other/README.md", "");
    let elsewhere = ["exec", "-C", &project.outside.path("other"), "--", "true"];
    project.ganger(&elsewhere).ok();

    assert_eq!(project.ganger(&["show", "--json"]).id(), second.id());
    assert_contains!(project.ganger(&["runs"]).ok(), first.id(), second.id(), "failed");
}

#[test]
fn show_explains_a_failure_from_its_evidence() {
    let project = project!();
    let plan = json!([{"id": "sums", "run": "touch a", "check": "expr 7000 + 89; false"}]);
    project.run_plan(plan, &[]).ended("failed");

    assert_contains!(project.ganger(&["show"]).ok(), "sums", "expr 7000 + 89", "7089");
}

#[test]
fn without_json_the_answer_alone_is_on_standard_output() {
    let project = project!();
    project.agent([write("a", "x").saying("Let me see."), say("It is written.")]);

    let run = project.ganger(&["-p", PROMPT, "--check", "echo checking"]);

    assert_eq!(run.ok(), "It is written.\n");
    assert_contains!(run.stderr(), "verified");
    assert_lacks!(run.stderr(), "\x1b");
}

#[test]
fn state_is_private_and_holds_no_key() {
    let project = project!();
    project.model(in_order([write("a", "x"), http_error(401, format!("{KEY} is not valid"))]));

    let run = project.ask(&[]);

    run.ended("failed");
    assert_lacks!(run.stdout() + &run.stderr(), KEY);
    for (name, content) in project.state.tree() {
        assert_lacks!(content, KEY);
        let top = project.state.dir.join(name.split('/').next().unwrap());
        let open_to_others = top.metadata().unwrap().permissions().mode() & 0o077;
        assert!(open_to_others == 0 || content.is_empty(), "{name} is not private");
    }
}
