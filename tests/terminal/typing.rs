//! The prompt, and the terminal itself.

use std::fs;

use super::*;

#[test]
fn a_paste_is_one_message_exactly_as_entered_whatever_the_width_was_meanwhile() {
    let project = project!();
    let model = project.agent([say("REPLY")]);
    let terminal = open(&project, &[]);
    terminal.press("테스트 \x1b[200~first 中文\rsecond\r\n\tthird\x1b[201~").shows("third");
    terminal.resize(1).press("!");
    wait_until("a frame of one column", || !terminal.screen().contains("second"));
    terminal.resize(100).shows("third!").enter("").shows("REPLY");
    assert_eq!(model.requests().len(), 1);
    assert_contains!(model.last(Role::Worker).text(), "테스트 first 中文\nsecond\n\tthird!");
}

#[test]
fn the_cursor_stands_behind_wide_characters() {
    let project = project!();
    let terminal = open(&project, &[]);
    terminal.press("中文ab\x1b[D").shows("› 中文ab");
    wait_until("the cursor before the b", || terminal.emulated().cursor_position().1 == 7);
}

#[test]
fn with_no_key_the_first_screen_says_how_to_set_one() {
    assert_contains!(open(&project!(), &[]).screen(), "ANTHROPIC_API_KEY");
}

#[test]
fn tab_completes_commands_their_arguments_and_paths() {
    let project = project!();
    project.write("src/deep/Parser.rs", "");
    let terminal = open(&project, &[]);
    terminal.press("/hit\tal\t").shows("› /hitl always").press(CTRL_C);
    terminal.press("see @pars\t").shows("› see @src/deep/Parser.rs");
}

#[test]
fn the_history_outlives_a_sitting_but_not_with_a_secret() {
    let project = project!();
    let terminal = open(&project, &[]);
    terminal.enter("!echo KEPT-$((1+1))").shows("KEPT-2").shows(READY);
    terminal.enter("!echo LATER-$((1+2))").shows("LATER-3").shows(READY);
    terminal.enter("!echo sk-0123456789abcdefghij >/dev/null; echo DONE-$((2+2))").shows("DONE-4");
    leave(terminal);
    let terminal = open(&project, &[]);
    terminal.press(UP).shows("› !echo LATER").press(DOWN).shows(READY);
    terminal.press("\x12kept\r").shows("› !echo KEPT");
}

#[test]
fn a_line_typed_ahead_of_a_shell_command_enters_the_history() {
    let project = project!();
    let terminal = open(&project, &[]);
    terminal.enter("!echo BUSY-$((6*7)); until test -e done; do sleep 0.05; done").shows("BUSY-42");
    terminal.enter("!echo AHEAD-$((1+1))").shows("!echo AHEAD");
    project.write("done", "");
    terminal.shows("AHEAD-2");
    leave(terminal);
    open(&project, &[]).press(UP).shows("› !echo AHEAD");
}

#[test]
fn a_signal_during_a_turn_leaves_the_terminal_restored_and_nothing_running() {
    let project = project!();
    project.agent([shell(&project.sleeper())]);
    let mut terminal = open(&project, &[]);
    terminal.enter(PROMPT);
    wait_until("the command", || project.sleeping() == 1);
    assert!(!terminal.is_restored());
    terminal.signal(Signal::SIGTERM);
    assert_eq!(terminal.status(), Some(143));
    assert!(terminal.is_restored());
    project.wait_for_no_survivor();
}

#[test]
fn an_idle_prompt_never_wakes() {
    let project = project!();
    let terminal = open(&project, &[]);
    let switches = || {
        let status = fs::read_to_string(format!("/proc/{}/status", terminal.pid())).unwrap();
        status.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()
    };
    wait_until("half a second with no wake-up", || {
        let before = switches();
        std::thread::sleep(std::time::Duration::from_millis(500));
        switches() == before
    });
}

#[test]
fn plain_lines_carry_a_turn_and_an_approval() {
    for (args, variable) in
        [(&["--plain"][..], ("TERM", "xterm")), (&[], ("NO_COLOR", "1")), (&[], ("TERM", "dumb"))]
    {
        let project = project!();
        project.set_env(variable.0, variable.1).set_env("GANGER_HITL", "always");
        project.agent([write("a.txt", "new\n"), say("**REPLY**")]);
        let mut terminal = Terminal::start(&project, args, 100);
        terminal
            .shows("react> ")
            .enter(PROMPT)
            .shows("1 allow once")
            .enter("1")
            .shows("changed: a.txt");
        assert!(terminal.is_restored());
        assert_lacks!(terminal.emulated().contents_formatted(), "\x1b[1m", "─");
        terminal.press("\x04");
        assert_eq!(terminal.status(), Some(0));
    }
}
