//! An agent's claim to have finished is tested, and it goes on where it was.

use ganger_testkit::*;

#[test]
fn a_failed_check_comes_back_into_the_same_conversation_on_every_wire() {
    for wire in Wire::ALL {
        let project = project!();
        let model = project.cast(
            Cast::new()
                .worker(PROMPT, [write("left.sock", "wool\n"), say("Both are knitted.")])
                .worker("right.sock: No such file", [shell("cp left.sock right.sock")]),
        );

        let run = project.ask(&["--wire", wire.name(), "--check", "cmp left.sock right.sock"]);

        run.ended("verified").has(json!({"changed": ["left.sock", "right.sock"]}));
        let told = model.first(Role::Worker, "No such file");
        assert_eq!((told.turn, told.text().matches(PROMPT).count()), (2, 1));
    }
}

#[test]
fn an_agent_is_told_which_promise_it_broke_and_can_put_it_right() {
    let project = project!();
    let model = project.model(in_order([
        shell("echo >> README.md"),
        say("Done."),
        shell("git checkout README.md"),
        say("Done."),
        write("docs/guide.md", "x"),
        say("Done."),
    ]));

    let run = project.ask(&["--protect", "README.*", "--writes", "docs/**", "--check", "true"]);

    run.ended("verified").has(json!({"changed": ["docs/guide.md"]}));
    let feedback = |attempt: u32| run.event(json!({"type": "prompt", "attempt": attempt}));
    assert_contains!(feedback(2).text("text"), "README.md");
    assert_contains!(feedback(3).text("text"), "docs/**");
    assert!(model.last(Role::Worker).heard(feedback(3).text("text")));
}

#[test]
fn a_flood_from_a_check_reaches_the_model_as_its_start_and_its_end() {
    let project = project!();
    let model = project.agent([write("a", "x")]);

    project
        .ask(&["--check", "seq 1000001 1900000 | sed 's/^/#/'; false", "--retries", "1"])
        .ended("failed");

    let told = model.last(Role::Worker);
    assert!(told.heard("#1000001") && told.heard("#1900000") && told.size < 200_000);
}

#[test]
fn revert_turn_takes_back_the_attempts_own_changes_and_no_others() {
    for project in each_tier!() {
        project.write("draft.txt", "the user's\n");
        let model = project.agent([
            write("mistake.txt", "x"),
            shell("rm draft.txt; echo spoilt > given.txt; mkdir junk; touch junk/a"),
            call("revert_turn", json!({})),
            shell("cat draft.txt given.txt > second-try.txt"),
        ]);
        let plan = json!([
            {"id": "give", "run": "echo given > given.txt"},
            {"id": "try", "prompt": "Try.", "needs": ["give"]},
        ]);

        let run = project.run_plan(plan, &["--retries", "0"]);

        run.ended("unverified").has(json!({"changed": ["given.txt", "second-try.txt"]}));
        assert_eq!(project.read("second-try.txt"), "the user's\ngiven\n");
        assert_eq!(model.last(Role::Worker).turn, 4);
    }
}

#[test]
fn require_verified_turns_an_unproved_run_into_a_failing_status() {
    let project = project!();
    let plan = json!([{"id": "a", "run": "date +%N > a"}]);

    assert_eq!(project.run_plan(plan.clone(), &["--require-verified"]).status(), 1);
    project.run_plan(plan, &["--require-verified", "--check", "test -s a"]).ended("verified");
}

#[test]
fn with_no_check_the_summary_suggests_the_projects_own_tests() {
    let project = project!();
    project.commit(&[("Cargo.toml", "")]).agent([write("a", "x")]);

    let run = project.ganger(&["-p", PROMPT]);

    assert_contains!(run.stderr(), "--check", "cargo test");
}

#[test]
fn a_file_that_was_rejected_and_then_removed_is_not_reported_or_landed() {
    for project in each_tier!() {
        let first = shell("mkdir -p junk/deep; touch junk/deep/a; rm README.md");
        let second = shell("rm -r junk; git checkout README.md; touch good");
        project.agent([first, say("Done."), second]);

        let run = project.ask(&["--check", "test -e good"]);

        run.ended("verified").has(json!({"changed": ["good"]}));
        assert!(!project.has("junk") && project.has("README.md"));
    }
}

#[test]
fn an_agents_commits_last_from_one_attempt_to_the_next() {
    for project in each_tier!() {
        let first = "touch a; git add a; git commit -qm First";
        let second = "touch b; git add b; git commit -qm Second";
        project.agent([shell(first), say("Done."), shell(second)]);

        project.ask(&["--check", "test -e b"]).ended("verified");

        assert_eq!(project.sh("git log --format=%s; git status --short"), "Second\nFirst\nBegin\n");
    }
}

#[test]
#[ignore = "needs curl"]
fn an_agent_is_told_of_a_refused_connection_that_its_command_hid() {
    let (project, decoy) = (project!(), Decoy::start());
    let model = project.agent([shell(&format!("curl -s --noproxy '' {} >/dev/null", decoy.url()))]);

    project.ask(&[]).ended("unverified");

    assert_eq!(model.last(Role::Worker).text().matches("refused a connection").count(), 1);
}
