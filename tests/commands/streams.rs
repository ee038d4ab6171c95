//! Standard input, readers that are slow or gone, and signals.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};

use ganger_testkit::*;

#[test]
fn a_file_on_standard_input_joins_the_prompt_and_a_dash_is_only_that() {
    let project = project!();
    let model = project.agent([say("Done.")]);
    project.ganger_reading("THE-LOG", &["-p", "Explain."]).ok();
    assert_contains!(model.last(Role::Worker).text(), "Explain.\n\nTHE-LOG");
    project.ganger_reading("ALL-OF-IT", &["-p", "-"]).ok();
    assert_contains!(model.last(Role::Worker).text(), "ALL-OF-IT");
    project.ganger(&["-p", "-"]).refused(&["empty"]);

    project.ganger_reading("tasks: [{id: a, run: touch a.txt}]", &["run", "-"]).ok();
    assert!(project.has("a.txt"));
}

#[test]
fn a_silent_pipe_is_announced_and_a_socket_is_not_read() {
    let project = project!();
    let model = project.agent([say("Done.")]);
    let (reader, mut writer) = io::pipe().unwrap();
    let run = project.spawn(project.command(&["-p", "Explain."]).stdin(reader));
    run.wait_until("the announcement", || run.stderr().contains("waiting for standard input"));
    writer.write_all(b"AT-LAST").unwrap();
    drop(writer);
    run.ok();
    assert_contains!(model.last(Role::Worker).text(), "AT-LAST");

    let (_open, socket) = UnixStream::pair().unwrap();
    project.spawn(project.command(&["-p", "Explain."]).stdin(OwnedFd::from(socket))).ok();
}

/// A run whose events are more than a pipe holds. Its last task runs `last`.
fn start_talkative(project: &Project, last: &str) -> Child {
    let talk = format!("true {}", "x".repeat(100_000));
    let tasks = json!([{"id": "a", "run": talk}, {"id": "b", "run": last, "needs": "a"}]);
    let plan = project.outside.write("plan.json", json!({"tasks": tasks}).to_string());
    project.command(&["run", &plan, "--json"]).stdout(Stdio::piped()).spawn().unwrap()
}

#[test]
fn the_work_lands_while_nobody_reads_and_no_event_is_lost() {
    let project = project!();
    let mut child = start_talkative(&project, "touch done");
    wait_until("the work to land", || project.has("done"));
    let mut events = String::new();
    child.stdout.take().unwrap().read_to_string(&mut events).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(events == project.ganger(&["show", "--json"]).ok(), "the journal differs");
}

#[test]
fn the_work_lands_after_the_reader_has_left() {
    let project = project!();
    let mut child = start_talkative(&project, "touch done");
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
    assert!(project.has("done"));
}

#[test]
fn a_signal_ends_a_run_whose_reader_is_stuck() {
    let project = project!();
    let mut child = start_talkative(&project, &project.sleeper());
    wait_until("the last task", || project.sleeping() == 1);
    project.sh(&format!("kill {}", child.id()));
    wait_until("the run to end", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(143));
}

#[test]
fn an_answer_that_cannot_be_written_is_a_failure() {
    let project = project!();
    project.agent([say("The answer.")]);
    let script = format!("{} -p Ask > /dev/full", project.binary().display());
    let run = project.spawn(project.program("sh").args(["-c", &script]));
    assert_eq!(run.status(), 1);
    assert_contains!(run.stderr(), "could not be written", "ganger show");
}

#[test]
fn a_hang_up_cancels_a_run_unless_it_is_under_nohup() {
    let project = project!();
    let plan = format!("tasks: [{{id: a, run: {}}}]", project.sleeper());
    let args = ["run", &project.outside.write("plan.yaml", plan), "--json"];
    // The test itself may be under nohup.
    for (hang_ups, status) in [("--default-signal=HUP", 129), ("--ignore-signal=HUP", 143)] {
        let run =
            project.spawn(project.program("env").arg(hang_ups).arg(project.binary()).args(args));
        run.wait_until("the task", || project.sleeping() == 1);
        run.signal(Signal::SIGHUP);
        if status == 143 {
            project.ganger(&["cancel"]).ok();
        }
        run.ended_with("cancelled", status);
    }
}

#[test]
fn exec_adds_nothing_to_a_commands_output_unless_it_could_not_finish() {
    let project = project!();
    let run = project.exec("echo out; echo err >&2; exit 7", &[]);
    assert_eq!((run.status(), run.stdout(), run.stderr()), (7, "out\n".into(), "err\n".into()));

    let run = project.ganger(&["exec", "no-such-program"]);
    assert_eq!(run.status(), 127);
    assert_contains!(run.stderr(), "no-such-program");

    let run = project.exec(&project.sleeper(), &["--timeout", "0.1"]);
    assert_eq!(run.status(), 1);
    assert_contains!(run.stderr(), "time");
}

#[test]
fn exec_with_json_keeps_standard_output_for_the_events() {
    let project = project!();
    let run = project.exec("echo out", &["--json"]);
    run.ended("unverified");
    assert_eq!(run.stderr(), "out\n");
}

#[test]
fn neither_exec_nor_a_question_is_held_to_what_the_config_asks_of_tasks() {
    let project = project!();
    project.configure("check = 'false'\nrequire-verified = true");
    project.ganger(&["exec", "--apply", "--", "touch", "made"]).ok();
    assert!(project.has("made"));
    project.agent([say("Because.")]);
    assert_eq!(project.ganger(&["-p", PROMPT, "--writes", ""]).ok(), "Because.\n");
}

#[test]
fn exec_names_what_it_was_to_apply_and_left_behind() {
    let run = project!().ganger(&[
        "exec",
        "--apply",
        "--",
        "sh",
        "-c",
        "install -D /dev/null node_modules/a",
    ]);
    assert_contains!(run.stderr(), "left behind: node_modules");
}

#[test]
fn exec_needs_no_key_for_the_users_usual_model() {
    let project = project!();
    project.configure("model = 'deepseek/deepseek-flash'");
    let script = "echo gateway: ${OPENAI_BASE_URL-none}";
    assert_eq!(project.ganger(&["exec", "--", "sh", "-c", script]).ok(), "gateway: none\n");
}
