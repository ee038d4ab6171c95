//! A message that `ganger steer` has sent is heard, or else the run says so.

use ganger_testkit::*;

#[test]
fn a_steering_message_reaches_an_agent_before_its_next_turn() {
    let project = project!();
    let board = Board::new(&project);
    project.cast(
        Cast::new()
            .worker(PROMPT, [shell(&board.awaiting("go")), write("red", "x")])
            .worker("Make it blue.", [write("blue", "x")]),
    );
    let run = project.start_ask(&[]);
    run.event(json!({"type": "tool_start"}));

    project.ganger(&["steer", &run.id(), "main", "Make it blue."]).ok();
    board.post("go");

    run.ended("unverified").has(json!({"changed": ["blue"]}));
}

#[test]
fn a_message_that_comes_as_the_agent_finishes_is_not_lost() {
    let project = project!();
    let finishing = Gate::closed();
    project.cast(
        Cast::new()
            .worker(PROMPT, [say("Done.").after(&finishing)])
            .worker("One more thing.", [write("more", "x")]),
    );
    let run = project.start_ask(&[]);
    run.wait_until("the last request", || finishing.arrived() == 1);

    project.ganger(&["steer", &run.id(), "main", "One more thing."]).ok();
    finishing.open();

    run.ended("unverified").has(json!({"changed": ["more"]}));
}

#[test]
fn a_worker_of_the_users_own_reads_a_steering_line() {
    let project = project!();
    let board = Board::new(&project);
    let listen = r#"read -r line; printf '%s' "$line" > heard"#;
    project.worker("mine", &format!("{}; {listen}; {}", board.posting("up"), link_end("stop", "")));
    let run = project.start_ask(&["--worker", "mine"]);
    run.wait_until("the worker", || board.count("up") == 1);

    project.ganger(&["steer", &run.id(), "main", "Two\n\"lines\""]).ok();

    run.ended("unverified");
    Event(project.read("heard").parse().unwrap())
        .has(json!({"type": "steer", "text": "Two\n\"lines\""}));
}

#[test]
fn the_reviewer_and_the_worker_that_takes_over_know_of_a_message() {
    let project = project!();
    let board = Board::new(&project);
    project.worker("first", &format!("{}; read -r line; exit 1", board.posting("up")));
    let model = project.cast(Cast::new().worker("Make it blue.", [write("blue", "x")]));
    let run = project.start_ask(&["--worker", "first,native"]);
    run.wait_until("the worker", || board.count("up") == 1);

    project.ganger(&["steer", &run.id(), "main", "Make it blue."]).ok();

    run.ended("unverified").has(json!({"changed": ["blue"]}));
    assert!(model.last(Role::Reviewer).heard("Make it blue."));
}

#[test]
fn a_worker_that_remembers_nothing_is_given_a_message_again_with_its_next_try() {
    let project = project!();
    let board = Board::new(&project);
    let first = format!("touch told; {}; read -r line", board.posting("up"));
    let script = format!(r#"if [ -e told ]; then printf %s "$task" > told; else {first}; fi"#);
    project.worker("mine", &format!("{script}; {}", link_end("stop", "")));
    let run = project.start_ask(&["--worker", "mine", "--check", "test -s told"]);
    run.wait_until("the worker", || board.count("up") == 1);

    project.ganger(&["steer", &run.id(), "main", "Make it blue."]).ok();

    run.ended("verified");
    assert_contains!(project.read("told"), "Make it blue.");
}

/// The rival keeps the task open to messages, so that one can come after the agent's last turn.
#[test]
fn an_agent_that_finished_before_a_message_came_goes_on_and_uses_no_retry() {
    let project = project!();
    let board = Board::new(&project);
    project.worker("rival", &format!("{}; {}", board.posting("up"), project.sleeper()));
    let cast = Cast::new().worker(PROMPT, [write("first", "x")]);
    project.cast(cast.worker("One more thing.", [write("more", "x")]));
    let check = format!("{}; {}", board.posting("checking"), board.awaiting("go"));
    let flags = ["--worker", "native,rival", "--race", "2", "--retries", "0", "--check", &check];
    let run = project.start_ask(&flags);
    run.wait_until("the check", || board.count("up") + board.count("checking") == 2);

    project.ganger(&["steer", &run.id(), "main", "One more thing."]).ok();
    board.post("go");

    run.ended("verified").has(json!({"changed": ["first", "more"]}));
}

#[test]
fn a_message_that_a_failing_agent_never_heard_is_reported() {
    let project = project!();
    let failing = Gate::closed();
    project.agent([http_error(400, "No.").after(&failing)]);
    let run = project.start_ask(&[]);
    run.wait_until("the request", || failing.arrived() == 1);

    project.ganger(&["steer", &run.id(), "main", "Make it blue."]).ok();
    failing.open();

    run.ended("failed");
    run.event(json!({"type": "notice", "text": "the agent ended before it heard: Make it blue."}));
}
