//! A conversation that is read back from the journal is one that a provider accepts.

use ganger_testkit::*;

/// Kills a run on this wire once its agent is asleep, and resumes it.
fn kill_and_resume(project: &Project, wire: Wire, flags: &[&str]) {
    let run = project.start_ask(&["--wire", wire.name(), "--no-review"]);
    // A worker does not wait for its results to be journalled, so the journal may lag behind it.
    run.event(json!({"type": "tool_start", "args": {"command": project.sleeper()}}));
    run.wait_until("the sleeper", || project.sleeping() == 1);
    run.kill();
    project.ganger(&[&["resume", "--json"], flags].concat()).ended("unverified");
}

fn conversation(request: &Request) -> &[Value] {
    let field = if request.wire == Wire::Responses { "input" } else { "messages" };
    request.body[field].as_array().unwrap()
}

#[test]
fn every_call_of_a_broken_turn_gets_a_result_and_none_is_run_again() {
    for wire in Wire::ALL {
        let project = project!();
        let turn = shell("echo I >> tally; expr 600 + 6").and(shell(&project.sleeper()));
        let model = project.agent([turn.and(write("third", "x"))]);

        kill_and_resume(&project, wire, &[]);

        let request = model.last(Role::Worker);
        let [finished, running, waiting] = request.results()[..] else { panic!("{request:?}") };
        assert_contains!(finished, "606");
        assert_contains!(running.to_lowercase(), "interrupted");
        assert_contains!(waiting.to_lowercase(), "interrupted");
        assert!(project.read("tally") == "I\n" && !project.has("third"));
    }
}

#[test]
fn reasoning_and_its_seal_go_back_unchanged() {
    for wire in Wire::ALL {
        let project = project!();
        let model = project.agent([shell(&project.sleeper()).reasoning("Rest first… 休")]);

        kill_and_resume(&project, wire, &[]);

        let expected =
            if wire == Wire::Chat { "Rest first… 休" } else { "sealed:Rest first… 休" };
        assert_contains!(model.last(Role::Worker).body.to_string(), expected);
    }
}

#[test]
fn a_seal_is_not_sent_to_another_model() {
    for wire in [Wire::Messages, Wire::Responses] {
        let project = project!();
        let model = project.agent([shell(&project.sleeper()).reasoning("Rest first.")]);

        kill_and_resume(&project, wire, &["--model", "openai-compatible/another"]);

        let request = model.last(Role::Worker);
        assert_eq!((request.body["model"].as_str(), request.turn), (Some("another"), 1));
        assert_lacks!(request.body.to_string(), "sealed:");
    }
}

#[test]
fn ids_are_made_fit_for_the_wire_on_which_a_run_goes_on() {
    let project = project!();
    let model = project.agent([shell(&project.sleeper()).with_id("functions.shell:0")]);

    kill_and_resume(&project, Wire::Chat, &["--wire", "messages"]);

    let request = model.last(Role::Worker);
    assert_eq!((request.wire, request.results().len()), (Wire::Messages, 1));
    assert_lacks!(request.body.to_string(), "functions.shell:0");
}

#[test]
fn the_start_of_the_conversation_is_as_it_was_so_that_a_cache_still_hits() {
    let project = project!();
    let broken = call_raw("read_file", r#"{"path":"#);
    let repeated_id = |reply: Reply| reply.with_id("same");
    let steps =
        [broken, read("README.md").saying("Reading."), shell("true"), shell(&project.sleeper())];
    let model = project.agent(steps.map(repeated_id));

    kill_and_resume(&project, Wire::Chat, &[]);

    let [.., before, after] = &model.requests()[..] else { panic!("too few requests") };
    assert!(
        conversation(after).starts_with(conversation(before)),
        "{}\n{}",
        before.body,
        after.body
    );
    assert_eq!((after.turn, after.results().len()), (4, 4));
    assert_eq!(after.body["tools"], before.body["tools"]);
}
