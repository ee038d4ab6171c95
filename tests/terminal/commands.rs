//! Slash commands, and the user's own shell commands.

use super::*;

#[test]
fn an_unknown_command_never_reaches_the_model() {
    let project = project!();
    let model = project.agent([say("REPLY")]);
    let terminal = open(&project, &[]);
    terminal.enter("/nosuch thing").shows("there is no command /nosuch").press(CTRL_C);
    terminal.enter("/etc/hosts is wrong").shows("REPLY");
    assert_eq!(model.requests().len(), 1);
    assert_lacks!(model.last(Role::Worker).text(), "nosuch");
}

#[test]
fn a_shell_command_runs_outside_the_sandbox_and_joins_the_conversation() {
    let project = project!();
    let model = project.agent([say("REPLY")]);
    let terminal = open(&project, &[]);
    terminal.enter(&format!("!touch {}; echo RAN-$((6*7)); exit 3", project.outside.path("a")));
    terminal.shows("exit status: 3").enter(&format!("!{}; true", project.sleeper()));
    wait_until("the command", || project.sleeping() == 1);
    terminal.press(ESC).shows("interrupted").enter(PROMPT).shows("REPLY");
    wait_until("the command's end", || project.sleeping() == 0);
    assert!(project.outside.has("a") && model.last(Role::Worker).heard("RAN-42"));
}

#[test]
fn a_snapshot_brings_files_back() {
    let project = project!();
    let terminal = open(&project, &[]);
    terminal.enter("/snapshot BEFORE").shows("`/restore 1`");
    project.write("README.md", "spoilt");
    terminal.enter("/restore 1").shows("restored: README.md");
    assert_eq!(project.read("README.md"), "# A project\n");
}

#[test]
fn the_commands_that_report_know_of_the_turn() {
    let project = project!();
    project.agent([shell("echo AUDITED"), say("REPLY").usage(1234, 5)]);
    let terminal = open(&project, &[]);
    terminal.enter(PROMPT).shows("REPLY").shows_line(&["react", "% context", "sandbox"]);
    for (command, line) in [
        ("/context", &["free", "█"][..]),
        ("/cost", &["input", "cache read"]),
        ("/audit", &["main", "ok", "$ echo AUDITED"]),
        ("/tools", &["read_file", "reads"]),
        ("/index", &["Files in the index"]),
        ("/search zzzz", &["Nothing matches"]),
        ("/task", &["no background tasks"]),
        ("/policy", &["allow-net: none"]),
        ("/config", &["max-turns", "500"]),
        ("/save It's TABS here.", &["saved"]),
        ("/memory list", &["project", "It's TABS here."]),
        ("/export talk.md", &["written to talk.md"]),
        ("/help", &["/exit", "Leave"]),
    ] {
        terminal.shows(READY).enter(command).shows_line(line);
    }
    assert_contains!(project.read("talk.md"), PROMPT, "REPLY");
}

#[test]
fn another_model_takes_over_and_clear_forgets() {
    let project = project!();
    let model = project.model(in_order([say("REPLY-1"), say("REPLY-2")]));
    let terminal = open(&project, &[]);
    terminal.enter("OLD-TOPIC").shows("REPLY-1").enter("/clear").shows("afresh");
    terminal.enter("/model openai-compatible/other").enter("NEW-TOPIC").shows("REPLY-2");
    let request = model.last(Role::Worker);
    assert_eq!(request.body["model"], "other");
    assert!(!request.heard("OLD-TOPIC"));
}

#[test]
fn a_servers_port_is_offered_and_opened() {
    let Some(project) = project!().in_tier(Tier::Namespaces) else { return };
    let port = unused_port();
    let listen =
        format!(r#"$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:{port}", Listen => 1)"#);
    let command = format!("perl -MIO::Socket::INET -e '{listen}; sleep 600'");
    project.agent([call("execute_command", json!({"command": command, "background": true}))]);
    let terminal = open(&project, &[]);
    terminal.enter(PROMPT).shows(&format!("`/open {port}`"));
    terminal.enter("/open").shows(&format!("port {port} is at http://127.0.0.1:"));
    leave(terminal);
}
