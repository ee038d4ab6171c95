//! One agent, working in place.

use super::*;

#[test]
fn an_edit_is_shown_as_a_diff_and_undo_takes_it_back() {
    for project in each_tier!() {
        project.write("a.txt", "one\ntwo\n");
        project.agent([read("a.txt"), edit("a.txt", "two", "三"), say("# Done\n\n- `REPLY`")]);
        let terminal = open(&project, &[]);
        terminal.enter(PROMPT).shows("changed: a.txt");
        assert_contains!(
            terminal.screen(),
            "● edit_file a.txt\n  - two\n  + 三",
            "  Done\n\n  • REPLY"
        );
        assert_eq!(project.read("a.txt"), "one\n三\n");
        terminal.enter("/diff").shows("+三").enter("/undo").shows("taken back: a.txt");
        assert_eq!(project.read("a.txt"), "one\ntwo\n");
        leave(terminal);
    }
}

#[test]
fn a_reply_shows_while_it_streams_and_drives_nothing() {
    let project = project!();
    let piece = json!({"choices": [{"delta": {"content": "FIRST\n\n\x1b[2JSECOND"}}]});
    project.agent([sse([piece]).then_hang()]);
    let terminal = open(&project, &[]);
    terminal.enter(PROMPT).shows("␛[2JSECOND").press("still typing").shows("› still typing");
    terminal.press(ESC).shows("interrupted");
    assert_eq!(terminal.screen().matches("FIRST").count(), 1);
}

#[test]
fn typing_during_a_turn_steers_it() {
    let (project, gate) = (project!(), Gate::closed());
    let model = project.agent([shell("true").after(&gate), say("REPLY")]);
    let terminal = open(&project, &[]);
    terminal.enter(PROMPT);
    wait_until("the first request", || gate.arrived() == 1);
    terminal.enter("Use TABS.").shows_line(&["› Use TABS."]).shows("type to steer");
    gate.open();
    wait_until("the steering", || model.last(Role::Worker).heard("Use TABS."));
}

#[test]
fn esc_interrupts_but_an_arrow_does_not() {
    let project = project!();
    project.cast(
        Cast::new().worker("FIRST", [shell(&project.sleeper())]).worker("NEXT", [say("REPLY")]),
    );
    let terminal = open(&project, &[]);
    terminal.enter("FIRST");
    wait_until("the command", || project.sleeping() == 1);
    terminal.press("XT\x1b[D\x1b[DNE").shows("› NEXT");
    assert_eq!(project.sleeping(), 1);
    terminal.press(ESC).shows("interrupted");
    wait_until("the command's end", || project.sleeping() == 0);
    terminal.enter("").shows("REPLY");
}

#[test]
fn with_hitl_always_each_step_waits_for_an_answer() {
    let project = project!();
    project.agent([shell("touch yes.txt"), write("no.txt", "NO\n"), say("REPLY")]);
    let terminal = open(&project, &[]);
    terminal.enter("/hitl on").enter(PROMPT).shows("wants to run a command:\n  $ touch yes.txt");
    assert!(!project.has("yes.txt"));
    terminal
        .press("1")
        .shows("wants to write_file no.txt:\n  + NO")
        .press(ESC)
        .shows("changed: yes.txt");
    assert!(!project.has("no.txt"));
}

#[test]
fn the_agent_asks_and_hears_the_answer() {
    let project = project!();
    let model = project.agent([call("ask_user", json!({"question": "WHICH one?"})), say("REPLY")]);
    open(&project, &[])
        .enter(PROMPT)
        .shows("Type the answer")
        .enter("The BLUE one.")
        .shows("REPLY");
    assert_contains!(model.last(Role::Worker).results().concat(), "The BLUE one.");
}

#[test]
fn a_session_goes_on_in_the_terminal_and_with_p() {
    let project = project!();
    let model = project.model(in_order([say("REPLY-1"), say("REPLY-2"), say("REPLY-3")]));
    project.ganger(&["-p", "Anything?", "--continue"]).refused(&["no session"]);
    let terminal = open(&project, &[]);
    terminal.enter("ASK-1").shows("REPLY-1").shows(READY);
    leave(terminal);
    assert_eq!(project.ganger(&["-p", "ASK-2", "--continue"]).ok(), "REPLY-2\n");
    let terminal = open(&project, &[]);
    terminal.enter("/sessions").shows("ASK-1").enter("/continue").shows("REPLY-2");
    terminal.enter("ASK-3").shows("REPLY-3").shows(READY);
    assert_contains!(model.last(Role::Worker).text(), "ASK-1", "ASK-2");
    leave(terminal);
    assert_contains!(open(&project, &["--continue"]).screen(), "› ASK-3", "REPLY-3");
}

#[test]
fn a_budget_that_runs_out_is_extended_with_a_key() {
    let project = project!();
    project.agent([shell("true").usage(1000, 99_000), say("REPLY")]);
    let terminal = open(&project, &["--max-tokens", "100000"]);
    terminal.enter(PROMPT).shows("1 allow as much again").press("1").shows("REPLY");
}

#[test]
fn after_a_providers_error_the_conversation_goes_on() {
    let project = project!();
    let model = project.model(in_order([http_error(400, "BROKEN"), say("REPLY")]));
    open(&project, &[])
        .enter(PROMPT)
        .shows("BROKEN")
        .shows("say \"continue\"")
        .enter("继续")
        .shows("REPLY");
    assert!(model.last(Role::Worker).heard(PROMPT));
}
