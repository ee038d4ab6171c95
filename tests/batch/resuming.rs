//! A second call with the same `--out`.

use super::*;

#[test]
fn ended_jobs_are_skipped_and_failed_ones_run_again_on_request() {
    let project = project!();
    let board = Board::new(&project);
    let bad = format!("{}; {}", board.posting("bad"), board.checking("mended"));
    let jobs =
        [json!({"id": "good", "run": board.posting("good")}), json!({"id": "bad", "run": bad})];

    assert_eq!(results(&start(&project, jobs.clone(), &[]), 1).len(), 2);
    assert_eq!(results(&start(&project, jobs.clone(), &[]), 1).len(), 0);
    board.post("mended");
    assert_eq!(results(&start(&project, jobs.clone(), &["--retry-failed"]), 0).len(), 1);

    assert_eq!(results(&start(&project, jobs, &[]), 0).len(), 0, "a job's last line counts");
    assert_eq!((board.count("good"), board.count("bad")), (1, 2));
}

#[test]
fn raising_every_jobs_timeout_pays_for_no_ended_job_again() {
    let project = project!();
    let job = |timeout| [json!({"id": "a", "run": "touch a", "timeout": timeout})];

    assert_eq!(results(&start(&project, job("10m"), &[]), 0).len(), 1);
    assert_eq!(results(&start(&project, job("20m"), &[]), 0).len(), 0);
}

#[test]
fn a_job_that_was_cut_short_goes_on_where_it_was() {
    for (signal, status, lines) in [(Signal::SIGKILL, -9, 1), (Signal::SIGINT, 130, 2)] {
        let project = project!();
        let gate = Gate::closed();
        let model = project.agent([write("half", "done\n"), say("Whole.").after(&gate)]);
        let jobs = [json!({"id": "a", "prompt": "Work.", "check": "test -f half"})];
        let first = start(&project, jobs.clone(), &[]);
        first.wait_until("the second turn", || gate.arrived() == 1);
        assert_eq!(first.signal(signal).status(), status);
        project.outside.append("out.jsonl", r#"{"type":"job_end","id":"a","verd"#);
        gate.open();

        let ends = results(&start(&project, jobs, &[]), 0);

        ends["a"].has(json!({"verdict": "verified", "changed": ["half"]}));
        assert_eq!(model.requests().iter().filter(|request| request.turn == 0).count(), 1);
        assert_eq!(recorded(&project).len(), lines);
    }
}

#[test]
fn a_run_that_succeeded_before_its_result_was_recorded_is_not_run_again() {
    let project = project!();
    let board = Board::new(&project);
    let command = format!("{}; {}; echo > made", board.posting("ran"), board.awaiting("go"));
    let jobs = [json!({"id": "a", "run": command})];
    let first = start(&project, jobs.clone(), &[]);
    first.wait_until("the job", || board.count("ran") == 1);
    let run = results(first.signal(Signal::SIGINT), 130)["a"].text("run").to_owned();
    board.post("go");
    project.ganger(&["resume", &run]).ok();

    let ends = results(&start(&project, jobs, &[]), 0);

    ends["a"].has(json!({"run": run, "stopReason": "stop", "changed": ["made"]}));
    assert_eq!((board.count("ran"), project.has("made")), (2, false));
}

#[test]
fn a_resumed_job_loses_the_flags_that_were_taken_away() {
    let project = project!();
    let old = project.model(|_| shell("true"));
    let jobs = [json!({"id": "a", "prompt": "Work."})];
    let first = start(&project, jobs.clone(), &["--base-url", &old.url(), "--max-turns", "1"]);
    let run = results(&first, 3)["a"].text("run").to_owned();
    project.model(in_order([shell("echo 1"), shell("echo 2"), say("Done.")]));

    results(&start(&project, jobs, &[]), 0)["a"].has(json!({"run": run}));

    assert_eq!(old.requests().len(), 1);
}

#[test]
fn a_command_whose_check_has_changed_starts_afresh() {
    let project = project!();
    let board = Board::new(&project);
    let command = format!("{}; {}; echo > made", board.posting("ran"), board.awaiting("go"));
    let jobs = [json!({"id": "a", "run": command})];
    let first = start(&project, jobs.clone(), &["--check", "false"]);
    first.wait_until("the job", || board.count("ran") == 1);
    results(first.signal(Signal::SIGINT), 130);
    board.post("go");

    let ends = results(&start(&project, jobs, &["--check", "test -f made"]), 0);

    ends["a"].has(json!({"verdict": "verified"}));
}

#[test]
fn what_a_job_spent_counts_once_after_it_is_renamed() {
    let project = project!();
    project.agent([say("Hello.").usage(50_000, 10)]);
    let call = |id, tokens| {
        start(&project, [json!({"id": id, "prompt": "Hi."})], &["--max-tokens", tokens]).status()
    };

    assert_eq!([call("a", "50000"), call("b", "50000"), call("c", "100000")], [0, 3, 0]);
}

#[test]
fn a_bad_key_stops_the_batch_and_costs_no_job_its_turn() {
    let project = project!();
    let refusing = project.model(|_| http_error(401, "bad key"));
    let jobs = || (0..6).map(|n| json!({"id": n, "prompt": "Hello."}));

    let first = start(&project, jobs(), &["--jobs", "1"]);

    results(&first, 1)["0"].has(json!({"verdict": "failed", "final": false}));
    assert_eq!(refusing.requests().len(), 1);
    assert_contains!(first.stderr(), "5 not run");
    project.agent([say("Hello.")]);
    assert_eq!(results(&start(&project, jobs(), &[]), 0).len(), 6);
}

#[test]
fn a_budget_holds_across_jobs_and_across_calls() {
    let project = project!();
    let model = spender(&project);
    let call = |tokens| {
        let jobs = (0..4).map(|n| json!({"id": n, "prompt": "Keep going."}));
        assert_eq!(start(&project, jobs, &["--jobs", "2", "--max-tokens", tokens]).status(), 3);
        spent(&model)
    };

    let first = call("60000");
    assert!((30_000..=60_000).contains(&first), "{first}");
    assert!(call("60000") <= 60_000);
    assert!((70_000..=100_000).contains(&call("100000")));
}

#[test]
fn a_call_that_was_in_flight_at_a_crash_counts_against_the_budget() {
    let project = project!();
    let model = project.agent([hang()]);
    let jobs = [json!({"id": 1, "prompt": "Hi."})];
    let flags = ["--max-tokens", "20000", "--output-limit", "30000"];
    let first = start(&project, jobs.clone(), &flags);
    first.wait_until("the call", || model.requests().len() == 1);
    first.kill();

    results(&start(&project, jobs, &flags), 3)["1"].has(json!({"reason": "budget"}));
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_jobs_own_ceiling_stops_only_that_job() {
    let project = project!();
    project.agent([say("Hello.")]);
    let jobs =
        [json!({"id": 1, "prompt": "Hi.", "max-tokens": 10}), json!({"id": 2, "prompt": "Hi."})];

    let ends = results(&start(&project, jobs, &["--jobs", "1"]), 3);

    ends["1"].has(json!({"verdict": "paused", "reason": "budget"}));
    assert_contains!(ends["1"].text("message"), "this job's own max-tokens");
    ends["2"].has(json!({"ok": true}));
}

#[test]
fn max_time_pauses_the_whole_batch() {
    let project = project!();
    let jobs = (0..3).map(|n| json!({"id": n, "run": project.sleeper()}));

    let ends = results(&start(&project, jobs, &["--jobs", "1", "--max-time", "0.5"]), 3);

    ends["0"].has(json!({"verdict": "paused", "reason": "budget"}));
    assert_eq!((ends.len(), project.survivors()), (1, vec![]));
}

#[test]
fn a_file_that_is_in_use_or_holds_something_else_is_left_alone() {
    let project = project!();
    let jobs = [json!({"id": 1, "run": project.sleeper()})];
    for other in ["notes", "{\"id\": 1, \"run\": \"true\"}\n"] {
        project.outside.write("out.jsonl", other);
        start(&project, jobs.clone(), &[]).refused(&["not a job's result"]);
        assert_eq!(project.outside.read("out.jsonl"), other);
    }

    project.outside.write("out.jsonl", "");
    start(&project, jobs.clone(), &[]).wait_until("the job", || project.sleeping() == 1);
    start(&project, jobs, &[]).refused(&["another batch"]);
}
