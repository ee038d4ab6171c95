//! Work that conflicts with another task's goes back to its agent.

use ganger_testkit::*;

#[test]
fn an_agent_that_conflicts_mends_the_markers_in_the_same_conversation() {
    for project in each_tier!() {
        project.commit(&[("guests.txt", "Ada\n")]);
        let (started, merged) = (Gate::opening_at(2), Gate::closed());
        let invite = |name: &str| shell(&format!("echo {name} >> guests.txt")).after(&started);
        let mend = shell("grep -q '^<<<<<<<' guests.txt && printf 'Ada\\nBo\\nCy\\n' > guests.txt");
        project.cast(
            Cast::new()
                .worker("Invite Bo.", [invite("Bo")])
                .worker("Invite Cy.", [invite("Cy"), say("Invited.").after(&merged), mend]),
        );
        let plan =
            json!([{"id": "bo", "prompt": "Invite Bo."}, {"id": "cy", "prompt": "Invite Cy."}]);

        let run = project.start_plan(plan, &["--retries", "0"]);
        run.task("bo");
        merged.open();

        run.ended("unverified");
        assert_eq!(project.read("guests.txt"), "Ada\nBo\nCy\n");
    }
}

/// A plan for the worker `careless`, whose tasks conflict and never mend it.
fn signatures(project: &Project) -> Value {
    let board = Board::new(project);
    let first = format!("echo $$ $task >> README.md; {}", board.meeting("written", 2));
    let script =
        format!("grep -q '^<<<<<<<' README.md || {{ {first}; }}; {}", link_end("stop", ""));
    project.worker("careless", &script);
    json!({"tasks": [{"id": "a", "prompt": "Sign as A."}, {"id": "b", "prompt": "Sign as B."}]})
}

#[test]
fn markers_that_are_never_mended_fail_the_task_after_two_more_attempts() {
    let project = project!();

    let run = project.run_plan(signatures(&project), &["--worker", "careless"]);

    run.ended("failed").has(json!({"reason": "conflict", "applied": false}));
    assert_eq!(run.attempts("a") + run.attempts("b"), 4);
}

#[test]
fn markers_that_a_task_has_left_land_only_when_asked_for() {
    let project = project!();
    let file = project.outside.write("plan.json", signatures(&project).to_string());
    let summary = project.ganger(&["run", &file, "--worker", "careless"]).stderr();
    assert!(summary.contains("`ganger apply` lands") && !summary.contains("--merge"), "{summary}");
    let loser = if summary.contains("failed: task `a`") { "a" } else { "b" };

    for (flags, lands) in [(&[][..], false), (&["--merge"], true)] {
        let apply = project.ganger(&[&["apply", "--task", loser], flags].concat());

        assert_contains!(apply.stderr(), "conflict markers in README.md");
        assert_eq!((apply.status(), project.read("README.md").contains("<<<<<<<")), (1, lands));
    }
}

fn paint(colour: &str) -> String {
    format!("printf '\\0{colour}' > logo.png")
}

/// Two agents paint one binary file. The one that is too late takes these steps when it is told.
fn painters(project: &Project, when_told: impl Into<Vec<Reply>>, flags: &[&str]) -> Run {
    let meet = Board::new(project).meeting("painted", 2);
    let steps = |colour| [shell(&format!("{}; touch {colour}; {meet}", paint(colour)))];
    let cast = Cast::new().worker("RED", steps("red")).worker("TAN", steps("tan"));
    project.cast(cast.worker("No marker fits in logo.png", when_told));
    let tasks = json!([{"id": "a", "prompt": "RED"}, {"id": "b", "prompt": "TAN"}]);
    project.start_plan(tasks, &[&["--no-review"], flags].concat())
}

#[test]
fn an_agent_that_a_conflict_has_cost_a_binary_file_is_told_and_makes_it_again() {
    let project = project!();

    painters(&project, [shell(&paint("both"))], &[]).ended("unverified");

    assert_eq!(project.read("logo.png"), "\0both");
}

#[test]
fn one_that_does_not_make_it_again_fails_with_a_conflict_after_a_resume_too() {
    for flags in [&[][..], &["--writes", "logo.png"]] {
        let project = project!();

        let run = painters(&project, [], flags);

        assert_contains!(
            run.ended("failed").has(json!({"reason": "conflict"})).text("message"),
            "logo.png"
        );
        assert_eq!(run.attempts("a") + run.attempts("b"), 4);
        project.ganger(&["resume", "--json"]).ended("failed").has(json!({"reason": "conflict"}));
    }
}

#[test]
fn one_that_makes_it_under_another_name_is_judged_as_usual_with_a_notice() {
    let project = project!();

    let run = painters(&project, [shell("printf '\\0mine' > other.png")], &[]);

    run.ended("unverified").has(json!({"changed": ["logo.png", "other.png", "red", "tan"]}));
    assert!(run.events("notice").iter().any(|it| it.text("text").contains("change to logo.png")));
}
