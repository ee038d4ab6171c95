//! Slash commands, and the user's own shell commands.

use super::*;

/// The id in the row of a list that holds `text`.
fn first_word_of(terminal: &Terminal, text: &str) -> String {
    let screen = terminal.shows(text).screen();
    let row = screen.lines().find(|line| line.contains(text)).unwrap();
    row.split_whitespace().next().unwrap().to_owned()
}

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
fn a_secret_that_a_shell_command_prints_is_kept_from_the_model() {
    let project = project!();
    project.write(".env", "BAKERY_KEY=plain-words-for-a-decoy\n");
    let model = project.agent([say("REPLY")]);
    let terminal = open(&project, &[]);
    terminal.enter("!cut -d= -f2 .env; exit 3").shows("exit status: 3");
    terminal.enter(PROMPT).shows("REPLY");
    assert_contains!(model.last(Role::Worker).text(), "[masked]");
    assert_lacks!(model.last(Role::Worker).text(), "plain-words");
}

#[test]
fn a_shell_command_reads_what_is_entered_and_the_rest_was_typed_ahead() {
    let project = project!();
    let model = project.agent([say("REPLY")]);
    let terminal = open(&project, &[]);
    terminal.enter("!printf NAME-$((6*7)); cat > name; exit 3").shows("NAME-42");
    terminal.enter("Ada").press("\x04").shows("exit status: 3");
    assert_eq!(project.read("name"), "Ada\n");

    terminal.enter("!echo BUSY-$((6*7)); until test -e done; do sleep 0.05; done").shows("BUSY-42");
    terminal.enter(PROMPT).enter("").press("TYPED").shows("TYPED");
    project.write("done", "");
    terminal.shows("REPLY");
    assert!(model.last(Role::Worker).heard(PROMPT) && !model.last(Role::Worker).heard("Ada"));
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
    let mut terminal = open(&project, &[]);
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
        ("/config", &["max-disk", "100GiB"]),
        ("/save It's TABS here.", &["saved"]),
        ("/memory list", &["project", "It's TABS here."]),
        ("/export talk.md", &["written to talk.md"]),
        ("/export ~/kept.md", &["written to ~/kept.md"]),
        ("/help", &["/exit", "Leave"]),
    ] {
        terminal.shows(READY).enter(command).shows_line(line);
    }
    assert_contains!(project.read("talk.md"), PROMPT, "REPLY");
    assert_eq!(project.home.read("kept.md"), project.read("talk.md"));
    terminal.enter("/quit");
    assert_eq!(terminal.status(), Some(0));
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
fn a_model_of_another_provider_is_not_sent_to_the_endpoint_that_the_session_began_with() {
    let project = project!();
    let [first, other] =
        ["FIRST", "OTHER"].map(|name| Model::start(move |_| say(&format!("{name}-REPLY"))));
    project.configure(&format!(
        "model = 'openai-compatible/x'\n[providers.corp]\nbase-url = {:?}",
        other.url()
    ));
    let terminal = open(&project, &["--base-url", &first.url()]);
    terminal.enter("/model corp/big").enter("One.").shows("OTHER-REPLY").shows(READY);
    terminal.enter("/model openai-compatible/y").enter("Two.").shows("FIRST-REPLY");
}

#[test]
fn a_conversation_is_summarised_once_there_is_enough_of_it() {
    let project = project!();
    let long = "LONG-WINDED ".repeat(20);
    let model = project.model(in_order([say(&long), say("R-2"), say("THE-NOTES"), say("R-3")]));
    let terminal = open(&project, &[]);
    terminal.enter("/compact").shows("too little to summarise");
    terminal.enter("One").shows("LONG-WINDED").shows(READY).enter("Two").shows("R-2");
    terminal.enter("/compact").shows("is summarised").shows(READY).enter("Three").shows("R-3");
    assert_contains!(model.last(Role::Worker).body, "THE-NOTES");
    assert_lacks!(model.last(Role::Worker).body, "LONG-WINDED");
}

#[test]
fn an_earlier_session_is_resumed_by_its_id() {
    let project = project!();
    let model = project.model(in_order([say("REPLY-1"), say("REPLY-2")]));
    let earlier = open(&project, &[]);
    earlier.enter("OLD-TOPIC").shows("REPLY-1").shows(READY);
    leave(earlier);
    let terminal = open(&project, &[]);
    let id = first_word_of(terminal.enter("/sessions"), "OLD-TOPIC");
    terminal.enter(&format!("/resume {id}")).shows("REPLY-1").shows(READY);
    terminal.enter("NEW-TOPIC").shows("REPLY-2");
    assert!(model.last(Role::Worker).heard("OLD-TOPIC"));
}

#[test]
fn a_skill_that_is_switched_off_is_no_longer_offered() {
    let project = project!();
    project.write(".ganger/skills/tea/SKILL.md", "---\nname: tea\ndescription: BREWING\n---\n");
    let model = project.agent([say("REPLY")]);
    let terminal = open(&project, &[]);
    terminal.enter("/skill").shows_line(&["tea", "on", "BREWING"]);
    terminal.enter("/skill off tea").shows("tea is off").enter(PROMPT).shows("REPLY");
    assert_lacks!(model.last(Role::Worker).body, "BREWING");
}

#[test]
fn a_background_task_outlives_the_terminal_and_is_cancelled_from_the_next() {
    let project = project!();
    project.agent([shell(&project.sleeper())]);
    let first = open(&project, &[]);
    first.enter(&format!("/task add {PROMPT}")).shows("its changes land");
    wait_until("the command", || project.sleeping() == 1);
    project.start(&["show", "--follow", "--json"]).event(json!({"type": "tool_start"}));
    leave(first);
    let terminal = open(&project, &[]);
    let id = &first_word_of(terminal.enter("/task"), "running");
    terminal.shows(READY).enter(&format!("/task log {id}")).shows("$ sleep");
    terminal.shows(READY).enter(&format!("/task cancel {id}")).shows(&format!("cancelled {id}"));
    wait_until("the command's end", || project.sleeping() == 0);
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
