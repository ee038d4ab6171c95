//! The world does not stand still between a run's stop and its resume.

use ganger_testkit::*;

const LIST: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

/// A run whose first task has marked `one`, and whose second will mark `four` once it is resumed.
fn stop_halfway(project: &Project) -> Run {
    project.commit(&[("list", LIST)]);
    let board = Board::new(project);
    let second = format!("{} && sed -i 's/four/&+/' list", board.checking("go"));
    let plan = json!([
        {"id": "first", "run": "sed -i 's/one/&+/' list"},
        {"id": "second", "run": second, "needs": ["first"]},
    ]);
    let run = project.run_plan(plan, &[]);
    run.ended("failed");
    board.post("go");
    run
}

fn marked(project: &Project) -> Vec<String> {
    project.read("list").lines().filter(|line| line.contains('+')).map(Into::into).collect()
}

fn resume(project: &Project) -> Run {
    project.ganger(&["resume", "--json"])
}

#[test]
fn what_the_user_edits_or_commits_meanwhile_is_kept() {
    for then in ["true", "git commit -qam Mine", "git checkout -qb elsewhere"] {
        for project in each_tier!() {
            stop_halfway(&project);
            project.sh(&format!("sed -i 's/seven/&+/' list; {then}"));

            resume(&project).ended("unverified");

            assert_eq!(marked(&project), ["one+", "four+", "seven+"]);
        }
    }
}

#[test]
fn a_task_that_failed_sees_the_fix_that_the_user_made_meanwhile() {
    for project in each_tier!() {
        project.commit(&[("recipe", "flour\nsand\n")]);
        let task = json!({"id": "bake", "run": "! grep sand recipe && echo water >> recipe"});
        project.run_plan(json!([{"id": "heat", "run": "touch oven"}, task]), &[]).ended("failed");
        project.write("recipe", "flour\nsalt\n");

        resume(&project).ended("unverified");

        assert_eq!(project.read("recipe"), "flour\nsalt\nwater\n");
    }
}

#[test]
fn work_that_was_applied_meanwhile_lands_once() {
    for verbs in [&["apply"][..], &["apply", "undo"]] {
        for project in each_tier!() {
            stop_halfway(&project);
            for verb in verbs {
                project.ganger(&[verb]).ok();
            }

            resume(&project).ended("unverified").has(json!({"applied": true}));

            assert_eq!(marked(&project), ["one+", "four+"]);
            project.ganger(&["undo"]).ok();
            assert_eq!(project.read("list"), LIST);
        }
    }
}

#[test]
fn an_agent_can_go_on_in_a_file_that_was_applied_meanwhile() {
    let project = project!();
    let steps = [shell("echo first >> log"), http_error(400, "No."), shell("echo second >> log")];
    project.model(in_order([&steps[..], &[say("Done.")]].concat()));
    project.ask(&["--no-review"]).ended("failed");
    project.ganger(&["apply"]).ok();

    resume(&project).ended("unverified");

    assert_eq!(project.read("log"), "first\nsecond\n");
}

#[test]
fn a_conflict_with_the_user_lands_once_the_user_has_given_way() {
    for project in each_tier!() {
        stop_halfway(&project);
        project.sh("sed -i s/one/uno/ list");
        resume(&project).ended("failed").has(json!({"reason": "conflict"}));
        project.sh("git checkout list");

        resume(&project).ended("unverified");

        assert_eq!(marked(&project), ["one+", "four+"]);
    }
}

#[test]
fn a_run_can_be_resumed_by_its_id_from_elsewhere_after_other_runs_have_landed() {
    let project = project!();
    let id = stop_halfway(&project).id();
    project.exec("sed -i 's/seven/&+/' list", &["--apply"]).ok();

    let mut resume = project.command(&["resume", &id, "--json"]);
    project.spawn(resume.current_dir(&project.outside.dir)).ended("unverified");

    assert_eq!(marked(&project), ["one+", "four+", "seven+"]);
}

#[test]
fn a_run_whose_project_is_gone_is_refused_and_keeps_its_work() {
    let project = project!();
    let id = stop_halfway(&project).id();
    let away = project.outside.path("moved");
    std::fs::rename(&project.dir, &away).unwrap();

    let mut elsewhere = project.command(&["resume", &id]);
    project.spawn(elsewhere.current_dir(&away)).refused(&[&project.path("")]);

    std::fs::rename(&away, &project.dir).unwrap();
    resume(&project).ended("unverified");
    assert_eq!(marked(&project), ["one+", "four+"]);
}

#[test]
fn a_killed_agent_keeps_its_files_when_it_goes_on_in_the_other_tier() {
    for (from, to) in [(Tier::Namespaces, Tier::Landlock), (Tier::Landlock, Tier::Namespaces)] {
        let Some(project) = project!().in_tier(to).and_then(|it| it.in_tier(from)) else { return };
        let first = shell("rm README.md; echo half > first");
        project.agent([first, shell(&project.sleeper()), shell("cp first second")]);
        let run = project.start_ask(&[]);
        run.wait_until("the sleeper", || project.sleeping() == 1);
        run.kill();

        let resumed = project.ganger(&["resume", "--json", "--sandbox", to.name()]);

        resumed.ended("unverified").has(json!({"changed": ["README.md", "first", "second"]}));
    }
}

#[test]
fn a_file_that_the_user_edits_after_a_kill_is_merged_with_the_agents_half_done_work() {
    for project in each_tier!() {
        project.commit(&[("list", LIST), ("other", "old\n")]);
        let mark = |word| shell(&format!("sed -i 's/{word}/&+/' list"));
        project.agent([mark("one"), shell(&project.sleeper()), mark("four")]);
        let run = project.start_ask(&[]);
        run.wait_until("the sleeper", || project.sleeping() == 1);
        run.wait_until("the snapshot", || project.has_snapshot());
        run.kill();
        project.sh("sed -i 's/seven/&+/' list; echo new > other; echo mine > added");

        resume(&project).ended("unverified").has(json!({"changed": ["list"]}));

        assert_eq!(marked(&project), ["one+", "four+", "seven+"]);
        assert_eq!(project.read("other") + &project.read("added"), "new\nmine\n");
    }
}
