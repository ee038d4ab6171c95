//! What goes into a batch, and what comes out.

use super::*;

#[test]
fn every_kind_of_job_gets_an_honest_line_and_nothing_lands() {
    let project = project!();
    project.cast(
        Cast::new()
            .planner([submit_plan(json!({"tasks": [{"id": "t", "prompt": "Write planned."}]}))])
            .worker("Write planned", [write("planned", "x\n"), say("Done.")])
            .worker("Write asked", [write("asked", "x\n"), say("It is there.")])
            .worker("Count", [say("many"), say(r#"{"count": 3}"#)])
            .worker("Ramble", [say("And th").finish("length")]),
    );
    let (before, meta) = (project.tree(), json!({"row": [1, "中"]}));
    let jobs = [
        json!({"id": 1, "prompt": "Write asked.", "check": "test -f asked", "meta": meta}),
        json!({"id": "cut", "prompt": "Ramble."}),
        json!({"id": "count", "prompt": "Count.", "output-schema": {"required": ["count"]}}),
        json!({"id": "team", "goal": "Have it written.", "check": "test -f planned"}),
        json!({"id": "graph", "tasks": [{"id": 1, "run": "echo > a"}, {"id": 2, "run": "false"}]}),
        json!({"id": "checked", "run": "echo > b", "check": "test -f c"}),
    ];

    let run = start(&project, jobs, &[]);

    let ends = results(&run, 1);
    ends["1"].has(json!({"id": 1, "verdict": "verified", "text": "It is there.", "meta": meta}));
    ends["cut"].has(json!({"verdict": "failed", "stopReason": "length", "final": true}));
    ends["count"].has(json!({"ok": true, "output": {"count": 3}}));
    ends["team"].has(json!({"verdict": "verified", "changed": ["planned"]}));
    ends["graph"].has(json!({"verdict": "failed", "stopReason": "error", "changed": ["a"]}));
    ends["checked"].has(json!({"reason": "check_failed", "changed": ["b"]}));
    assert_eq!(project.tree(), before);
    assert_contains!(run.stderr(), "3 of 6 jobs succeeded", "check_failed");
}

#[test]
fn a_patch_carries_any_bytes() {
    let project = project!();
    project.write("latin1", b"caf\xe9\n");
    let command = r"printf 'th\351\n' >> latin1; printf '\0\377' > binary; rm README.md";

    apply(&project, &results(&start(&project, [json!({"id": "a", "run": command})], &[]), 0)["a"]);

    assert_eq!(project.read_bytes("latin1"), b"caf\xe9\nth\xe9\n");
    assert_eq!(project.read_bytes("binary"), b"\0\xff");
    assert!(!project.has("README.md"));
}

#[test]
fn a_fault_anywhere_in_the_file_is_refused_before_anything_is_spent() {
    let project = project!();
    let model = project.agent([say("Hello.")]);
    for (last, named) in [
        (json!({"id": "1", "run": "true"}), "line 1"),
        (json!({"id": 2, "run": "true", "timeout": "soon"}), "`timeout`"),
        (json!({"id": 2, "run": "true", "cwd": "nowhere"}), "`cwd`"),
        (json!({"id": 2, "prompt": "Hi.", "worker": "nobody"}), "nobody"),
        (json!({"id": 2, "prompt": "Hi.", "output-schema": {"type": 7}}), "`output-schema`"),
        (json!({"id": 2, "tasks": [{"id": "a", "run": "true", "needs": "b"}]}), "`b`"),
    ] {
        start(&project, [json!({"id": 1, "prompt": "Hi."}), last], &[]).refused(&["line 2", named]);
    }
    start(&project, [json!({"id": 1, "prompt": "Hi."})], &["--max-cost", "1"]).refused(&["price"]);
    start(&project, [json!({"id": 1, "prompt": "Hi.", "cwd": "~"})], &[]).refused(&["too wide"]);
    assert_eq!((model.requests().len(), project.outside.has("out.jsonl")), (0, false));
}

#[test]
fn shards_share_the_jobs_out_whatever_their_order() {
    let project = project!();
    let jobs = || (0..8).map(|n| json!({"id": n, "run": "true"}));
    let shard = |jobs: String, shard| {
        results(&project.ganger_reading(jobs, &["batch", "-", "--shard", shard]), 0).into_keys()
    };

    let mut ids = Vec::from_iter(shard(lines(jobs()), "1/2"));
    assert!((1..8).contains(&ids.len()));
    ids.extend(shard(lines(jobs().rev()), "2/2"));

    ids.sort();
    assert_eq!(ids, ["0", "1", "2", "3", "4", "5", "6", "7"]);
}

#[test]
fn the_tasks_of_all_jobs_share_one_limit() {
    let project = project!();
    let gate = Gate::opening_at(2);
    let model = project.agent([say("Done.").after(&gate)]);
    let tasks = json!([{"id": "a", "prompt": "A."}, {"id": "b", "prompt": "B."}]);

    start(&project, (0..3).map(|n| json!({"id": n, "tasks": tasks})), &["--jobs", "2"]).ok();

    assert_eq!((model.requests().len(), model.peak()), (6, 2));
}

#[test]
fn a_reader_that_goes_away_loses_no_result() {
    let project = project!();
    let board = Board::new(&project);
    let jobs = (0..3).map(|n| json!({"id": n, "run": board.awaiting("gone")}));
    let jobs = project.outside.write("jobs.jsonl", lines(jobs));
    let (ganger, leave) = (project.binary(), board.posting("gone"));

    let said = project
        .sh(&format!("{{ {} batch {jobs} | {{ exec <&-; {leave}; }}; }} 2>&1", ganger.display()));

    let kept = said.split_whitespace().find(|word| word.ends_with(".jsonl")).unwrap();
    assert_eq!(std::fs::read_to_string(kept).unwrap().lines().count(), 3);
}

#[test]
fn a_terminal_shows_progress_and_obeys_no_job() {
    let project = project!();
    let board = Board::new(&project);
    let jobs = [
        json!({"id": "\u{1b}]0;title\u{7}", "run": "false"}),
        json!({"id": "slow", "run": board.awaiting("seen")}),
    ];
    let jobs = project.outside.write("jobs.jsonl", lines(jobs));
    let command = format!("stty cols 100 rows 20; {} batch {jobs}", project.binary().display());

    let run = project.spawn(project.program("script").args(["-qec", &command, "/dev/null"]));

    run.wait_until("the bar", || {
        ["1/2", " left", "1 failed"].iter().all(|it| run.stdout().contains(it))
    });
    board.post("seen");
    assert_eq!(run.status(), 1);
    assert_lacks!(run.stdout(), "\u{1b}]0;");
}

#[test]
fn job_runs_are_found_by_id_but_are_not_the_projects_own_and_get_pruned() {
    let project = project!();
    let own = project.run_plan(json!([{"id": "own", "run": "echo > own"}]), &[]).wait().id();
    let jobs = (0..3).map(|n| json!({"id": n, "run": "echo > made"}));
    let ends = results(&start(&project, jobs, &["--jobs", "1"]), 0);
    let show = || project.ganger(&["show", ends["0"].text("run")]).status();

    assert_eq!(project.ganger(&["show", "--json"]).id(), own);
    assert_eq!(show(), 0);

    project.sh(r#"rm "$GANGER_HOME/pruned""#);
    start(&project, [json!({"id": "later", "run": "true"})], &["--keep-size", "0"]).ok();
    assert_eq!(show(), 2);
}
