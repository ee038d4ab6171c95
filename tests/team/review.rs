use ganger_testkit::*;

fn writer() -> Cast {
    Cast::new().worker(PROMPT, [write("sign.txt", "OPNE\n"), say("The sign is up.")])
}

#[test]
fn the_reviewer_is_shown_the_task_the_diff_the_answer_and_what_went_wrong() {
    let project = project!();
    let steps = [
        shell("printf 'OP%s\\n' EN > sign.txt"),
        shell("make polish"),
        write(&project.outside.path("poster.txt"), "x"),
        say("All went well."),
    ];
    let model = project.agent(steps);

    project.ask(&[]).ended("unverified");

    let shown = model.last(Role::Reviewer).text();
    assert_contains!(shown, PROMPT, "+OPEN", "All went well.", "make polish", "poster.txt");
}

#[test]
fn the_reviewer_reads_the_changed_files_and_cannot_change_them() {
    let project = project!();
    let look = read("sign.txt").and(write("sign.txt", "CLOSED\n")).and(shell("touch extra"));
    let model = project.cast(writer().reviewer([look, approve()]));

    project.ask(&[]).ended("unverified").has(json!({"changed": ["sign.txt"]}));

    assert_contains!(model.last(Role::Reviewer).results()[0], "OPNE");
    assert_eq!(project.read("sign.txt"), "OPNE\n");
}

#[test]
fn a_rejection_sends_the_work_back_and_it_is_reviewed_again() {
    let project = project!();
    let cast = writer().reviewer([reject("Mind the spelling."), approve()]);
    project.cast(cast.worker("Mind the spelling.", [shell("sed -i s/NE/EN/ sign.txt")]));

    let run = project.ask(&[]);

    run.ended("unverified").has(json!({"reason": "no_check"}));
    let reviews = run.events("review");
    reviews[0].has(json!({"approved": false, "feedback": "Mind the spelling.", "attempt": 1}));
    reviews[1].has(json!({"approved": true, "attempt": 2}));
    assert_eq!(project.read("sign.txt"), "OPEN\n");
}

#[test]
fn work_that_the_reviewer_never_accepts_does_not_land_though_its_check_passes() {
    let project = project!();
    project.cast(writer().reviewer([reject("Not like that.")]));

    let run = project.ask(&["--review", "--check", "true"]);

    let end = run.ended("failed");
    assert_contains!(
        end.has(json!({"reason": "review_rejected"})).text("message"),
        "Not like that."
    );
    assert!(!project.has("sign.txt"));
}

#[test]
fn anything_but_a_clear_yes_or_no_is_a_failed_review() {
    for answer in [
        say("APPROVED"),
        call("submit_review", json!({"approved": "yes", "feedback": ""})),
        call("submit_review", json!({"approved": null})),
        call_raw("submit_review", r#"{"approved": true, "feedback": "Looks"#),
        approve().cut(),
        call("give_up", json!({"reason": "I cannot tell."})),
        http_error(400, "Bad request."),
    ] {
        let project = project!();
        project.cast(writer().reviewer([answer]));

        let run = project.ask(&["--model-retries", "0"]);

        run.ended("failed").has(json!({"reason": "review_failed", "applied": false}));
    }
}

#[test]
fn a_worker_cannot_approve_its_own_work() {
    let project = project!();
    let cast = Cast::new().worker(PROMPT, [write("sign.txt", "x"), approve(), say("Approved.")]);
    project.cast(cast.reviewer([reject("No.")]));

    let run = project.ask(&["--retries", "0"]);

    run.ended("failed").has(json!({"reason": "review_rejected"}));
}

#[test]
fn a_review_is_paid_for_only_where_it_can_decide_something() {
    for (flags, reviews) in [
        (&[][..], 1),
        (&["--no-review"], 0),
        (&["--check", "true"], 0),
        (&["--check", "true", "--review"], 1),
        (&["--check", "false", "--review"], 0),
        (&["--protect", "sign.txt"], 0),
    ] {
        let project = project!();
        let model = project.cast(writer());

        project.ask(flags);

        assert_eq!(model.requests_by(Role::Reviewer).len(), reviews, "with {flags:?}");
    }
}

#[test]
fn neither_a_command_nor_a_mere_answer_is_reviewed() {
    let project = project!();
    let model = project.agent([say("It is Tuesday.")]);
    let plan =
        json!([{"id": "make", "run": "touch a"}, {"id": "ask", "prompt": "What day is it?"}]);

    project.run_plan(plan, &[]).ended("unverified");

    assert!(model.requests_by(Role::Reviewer).is_empty());
}

#[test]
fn the_run_counts_what_the_planner_and_the_reviewer_used() {
    let project = project!();
    project.cast(
        Cast::new()
            .planner([submit_plan(json!([{"id": "sign", "prompt": "Paint it."}])).usage(1000, 1)])
            .worker("Paint it.", [write("a", "x").usage(100, 2), say("Done.").usage(100, 2)])
            .reviewer([approve().usage(30, 3)]),
    );

    let run = project.ganger(&["team", "Get a sign.", "--json"]);

    run.ended("unverified").has(json!({"usage": {"input": 1230, "output": 8, "cost": null}}));
}

#[test]
fn a_review_that_was_asked_for_is_never_skipped_for_want_of_a_model() {
    let project = project!();
    project.worker("mine", &format!("touch a; {}", link_end("stop", "Done.")));

    project.ask(&["--worker", "mine", "--review"]).refused(&["model"]);
}
