//! Progress and the closing summary, in a pipe and on a terminal.

use ganger_testkit::*;

const HOSTILE: &str = "\x1b]0;title\x07\x1b[2J\u{9b}2J";

fn has_row(text: &str, words: &[&str]) -> bool {
    text.lines().any(|line| line.split_whitespace().collect::<Vec<_>>() == words)
}

#[test]
fn a_pipe_gets_plain_lines_and_a_closing_table() {
    let project = project!();
    let plan = json!({"tasks": [
        {"id": "good", "run": "touch a.txt", "check": "test -f a.txt"},
        {"id": "bad", "run": "touch b.txt", "check": "echo 2 tests broke; false"},
        {"id": "after", "run": "true", "needs": "bad"},
    ]});
    let run = project.ganger(&["run", &project.outside.write("plan.json", plan.to_string())]);
    assert_eq!(run.status(), 1);
    let said = run.stderr();
    assert!(has_row(&said, &["good", "verified", "check_passed", "a.txt"]));
    assert!(has_row(&said, &["bad", "failed", "check_failed", "b.txt"]));
    assert!(has_row(&said, &["after", "skipped", "dependency_failed"]));
    assert_contains!(said, "│ 2 tests broke", "not landed: a.txt", "ganger apply", "ganger resume");
    assert_lacks!(said, "\x1b", "\r");
}

#[test]
fn a_command_that_fails_is_quoted_where_it_fails_and_in_the_evidence() {
    let project = project!();
    let plan = json!({"tasks": [
        {"id": "bad", "run": "echo out of $((6*7)) >&2; false"},
        {"id": "after", "run": "true", "needs": "bad"},
    ]});
    let run = project.ganger(&["run", &project.outside.write("plan.json", plan.to_string())]);
    assert_contains!(run.stderr(), "│ out of 42");
    assert_contains!(project.ganger(&["show"]).stdout(), "│ out of 42");
    assert_contains!(project.ganger(&["show", "--task", "bad"]).stdout(), "│ out of 42");
}

#[test]
fn a_state_folder_that_cannot_be_made_is_refused_with_the_fix() {
    let project = project!();
    project.set_env("GANGER_HOME", "/proc/nowhere").exec("true", &[]).refused(&["GANGER_HOME"]);
}

#[test]
fn a_terminal_has_a_line_for_each_running_task_and_none_at_the_end() {
    let (project, gate) = (project!(), Gate::closed());
    let steps =
        |name| [shell(&format!("touch {name} # {}", "长".repeat(99))), say("Done.").after(&gate)];
    project.cast(Cast::new().worker("JOB-a", steps("a.txt")).worker("JOB-b", steps("b.txt")));
    let plan = "tasks: [{id: first, prompt: JOB-a}, {id: second, prompt: JOB-b}]";
    let terminal =
        Terminal::start(&project, &["run", &project.outside.write("plan.yaml", plan)], 60);
    wait_until("both live lines", || {
        let screen = terminal.screen();
        let live = screen.lines().filter(|line| line.contains("$ touch") && line.contains('…'));
        live.count() == 2 && screen.contains("0 of 2 tasks ended")
    });
    gate.open();
    let screen = terminal.last_screen();
    assert_contains!(screen, "landed: a.txt, b.txt");
    assert_lacks!(screen, "$ touch", "tasks ended");
}

#[test]
fn nobody_elses_text_can_drive_the_terminal() {
    let project = project!();
    let steps = [write(&format!("{HOSTILE}.txt"), HOSTILE), shell(&format!("echo '{HOSTILE}'"))];
    project.agent([&steps[..], &[say(&format!("BEFORE{HOSTILE}AFTER"))]].concat());
    let shown = "␛]0;title␇␛[2J";
    let prompt = format!("Do {HOSTILE}");
    for args in
        [&["-p", &prompt, "--no-apply"][..], &["diff"], &["show", "--task", "main"], &["runs"]]
    {
        assert_contains!(Terminal::start(&project, args, 200).last_screen(), shown);
    }
    // A program gets the answer exactly, and a log file nothing that a terminal would obey later.
    let run = project.ganger(&["-p", "Do it."]);
    assert_eq!(run.ok(), format!("BEFORE{HOSTILE}AFTER\n"));
    assert_lacks!(run.stderr(), "\x1b", "\x07", "\u{9b}");
}

#[test]
fn a_files_name_cannot_forge_a_line_of_the_summary() {
    let project = project!();
    let plan = json!({"tasks": [{"id": "a", "run": "touch 'a\nverified: ok'"}]});

    let run = project.ganger(&["run", &project.outside.write("plan.json", plan.to_string())]);

    assert_contains!(run.stderr(), "a␊verified: ok");
    assert_lacks!(run.stderr(), "\nverified");
}
