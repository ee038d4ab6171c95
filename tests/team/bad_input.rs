//! Bad input gets one message that names the cause, before any work.

use ganger_testkit::*;

#[track_caller]
fn refuses(plan: impl AsRef<[u8]>, words: &[&str]) {
    let project = project!();
    let file = project.outside.write("plan.yaml", plan);

    let run = project.ganger(&["run", &file, "--json"]);

    run.refused(words);
    assert_lacks!(run.stderr(), "panicked");
    assert_eq!(project.ganger(&["show"]).status(), 2, "no run was begun");
}

#[test]
fn a_fault_in_the_graph_is_named() {
    refuses("tasks: [{id: ouroboros, run: ls, needs: ouroboros}]", &["ouroboros"]);
    let ring = "[{id: hen, run: ls, needs: nest}, {id: nest, run: ls, needs: tree}, \
                {id: tree, run: ls, needs: hen}]";
    refuses(format!("tasks: {ring}"), &["hen", "nest", "tree"]);
    refuses("tasks: [{id: echo, run: ls}, {id: echo, run: pwd}]", &["echo"]);
    refuses("tasks: [{id: roof, run: ls, needs: walls}]", &["roof", "walls"]);
}

#[test]
fn a_fault_in_a_task_is_named() {
    refuses("tasks: [{id: roof, run: ls, chekc: ls}]", &["roof", "chekc", "check"]);
    refuses("tasks: [{id: roof}]", &["roof", "prompt", "run"]);
    refuses("tasks: [{id: roof, run: ''}]", &["roof"]);
    refuses("tasks: [{run: ls}]", &["id"]);
    refuses("tasks: [{id: roof, run: ls, timeout: soon}]", &["timeout", "soon"]);
    refuses("tasks: [{id: roof, run: ls, writes: 'src/['}]", &["src/["]);
    refuses("tasks: [{id: roof, prompt: Go., worker: thatcher}]", &["thatcher"]);
    refuses("tasks: [{id: roof, run: ls, output-schema: nowhere.json}]", &["nowhere.json"]);
    refuses("tasks: [{id: roof, run: ls, allow-net: 'not a host'}]", &["not a host"]);
}

#[test]
fn a_file_that_is_no_plan_is_named() {
    for content in [&b""[..], b"tasks: []", b"Dear diary", b"tasks: [{id: a", b"\x7fELF\0\xff"] {
        refuses(content, &["plan.yaml"]);
    }
    refuses("jobs: 0\ntasks: [{id: a, run: ls}]", &["jobs"]);
    project!().ganger(&["run", "lost.yaml"]).refused(&["lost.yaml"]);
}

#[test]
fn a_plan_saved_on_windows_runs_like_any_other() {
    let project = project!();
    let plan =
        "\u{feff}Tasks:\r\n\r\n  - ID: a\r\n    Run: |\r\n      touch one\r\n      touch two\r\n";

    let run = project.ganger(&["run", &project.outside.write("PLAN.YML", plan), "--json"]);

    run.ended("unverified").has(json!({"changed": ["one", "two"]}));
}

#[test]
fn work_for_an_agent_with_no_model_is_refused_before_any_command_runs() {
    let project = project!();
    let board = Board::new(&project);
    let plan = json!([
        {"id": "first", "run": board.posting("ran")},
        {"id": "second", "prompt": "Think.", "needs": ["first"]},
    ]);

    project.run_plan(plan, &[]).refused(&["model"]);
    project.ganger(&["team", "Think."]).refused(&["model"]);

    assert_eq!(board.count("ran"), 0);
}

#[test]
fn an_empty_request_costs_no_model_call() {
    let project = project!();
    let model = project.agent([]);

    project.ganger(&["-p", " "]).refused(&[]);
    project.ganger(&["team", ""]).refused(&[]);
    project.ganger(&["plan", "Think.", "--save", "no/such/folder/plan.yaml"]).refused(&["no/such"]);

    assert!(model.requests().is_empty());
}

#[test]
fn a_model_that_cannot_be_reached_is_named() {
    let project = project!();
    project.agent([]);
    let address = format!("127.0.0.1:{}", unused_port());

    let run = project.ask(&["--base-url", &format!("http://{address}/v1"), "--model-retries", "0"]);

    assert_contains!(run.ended("failed").text("message"), address);
}

#[test]
fn a_check_whose_negation_yaml_would_drop_is_refused() {
    let project = project!();
    project.write("plan.yaml", "tasks:\n- id: a\n  run: touch a\n  check: ! test -e a\n");

    project.ganger(&["run", "plan.yaml"]).refused(&["line 4", "quotes"]);
}

#[test]
fn a_second_check_is_refused_and_does_not_replace_the_first() {
    let project = project!();
    let task = json!({"id": "a", "run": "touch a"});
    for flag in ["--check", "--setup"] {
        project.run_plan(json!([task]), &[flag, "false", flag, "true"]).refused(&[flag, "&&"]);
    }
    let task = json!({"id": "a", "run": "touch a", "check": "false", "Check": "true"});
    project.run_plan(json!([task]), &[]).refused(&["`check` is given twice"]);
}
