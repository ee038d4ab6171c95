use ganger_testkit::*;

#[test]
fn setup_runs_once_and_tasks_and_checks_see_what_it_made_but_it_never_lands() {
    for project in each_tier!() {
        let board = Board::new(&project);
        let setup =
            format!("{}; mkdir node_modules; touch node_modules/kit tool", board.posting("setup"));
        let has_it = "test -e node_modules/kit -a -e tool";
        let task =
            |id| json!({"id": id, "run": format!("{has_it} && touch {id}"), "check": has_it});
        let plan = json!({"setup": setup, "check": has_it, "tasks": [task("a"), task("b")]});

        project.run_plan(plan, &[]).ended("verified").has(json!({"changed": ["a", "b"]}));

        assert_eq!(project.sh("git status --short --ignored"), "?? a\n?? b\n");
        assert_eq!(board.count("setup"), 1);
    }
}

#[test]
fn a_changed_manifest_is_set_up_again_for_its_check_and_its_dependents() {
    for project in each_tier!() {
        project.commit(&[("requirements.txt", "flour\n")]);
        let plan = json!({"setup": "cp requirements.txt installed", "tasks": [
            {"id": "add", "run": "echo salt >> requirements.txt", "check": "grep salt installed"},
            {"id": "use", "run": "cp installed used", "needs": ["add"]},
        ]});

        let end = project.run_plan(plan, &[]).ended("unverified");

        end.has(json!({"changed": ["requirements.txt", "used"]}));
        assert_eq!(project.read("used"), "flour\nsalt\n");
        assert_contains!(end["hints"].to_string(), "cp requirements.txt installed");
    }
}

#[test]
fn a_failed_setup_stops_the_run_before_any_task_and_can_be_resumed() {
    let project = project!();
    let board = Board::new(&project);
    let setup = format!("{} || {{ expr 500 + 3; false; }}", board.checking("registry"));

    let run = project.run_plan(json!([{"id": "a", "run": "touch a"}]), &["--setup", &setup]);

    let end = run.ended("failed");
    assert_contains!(end.has(json!({"reason": "setup_failed"})).text("message"), "503");
    assert_eq!(run.attempts("a"), 0);
    board.post("registry");
    project.ganger(&["resume", "--json"]).ended("unverified").has(json!({"changed": ["a"]}));
}

#[test]
fn an_agent_that_breaks_a_manifest_is_told_and_can_mend_it() {
    let project = project!();
    project.commit(&[("requirements.txt", "flour\n")]);
    project.cast(
        Cast::new()
            .worker(PROMPT, [shell("echo slat >> requirements.txt")])
            .worker("2:slat", [shell("sed -i s/slat/salt/ requirements.txt")]),
    );
    let setup = "! grep -nvx -e flour -e salt requirements.txt";

    project.ask(&["--setup", setup, "--check", "true"]).ended("verified");

    assert_eq!(project.read("requirements.txt"), "flour\nsalt\n");
}

#[test]
fn with_no_setup_a_changed_manifest_gets_the_usual_install_command() {
    let project = project!();
    project.commit(&[("package.json", "{}\n")]);
    project
        .outside
        .write("bin/npm", "#!/bin/sh\nmkdir node_modules; echo \"$1\" > node_modules/did\n");
    project.sh(&format!("chmod +x {}", project.outside.path("bin/npm")));
    project.add_to_path(project.outside.path("bin"));
    let task =
        json!({"id": "a", "run": "echo >> package.json", "check": "grep install node_modules/did"});

    let end = project.run_plan(json!([task]), &[]).ended("verified");

    assert_contains!(end["hints"].to_string(), "npm install");
    assert!(!project.has("node_modules"));
}

#[test]
fn setup_is_inside_the_wall() {
    for project in each_tier!() {
        let (secret, planted) =
            (project.home.path(SECRET_FILES[0]), project.outside.path("planted"));
        let setup = format!("cat {secret}; touch {planted}; {} & true", project.sleeper());

        let run = project.run_plan(json!([{"id": "a", "run": "true"}]), &["--setup", &setup]);

        run.ended("unverified");
        assert_lacks!(run.event(json!({"type": "setup"})).text("output"), SECRET);
        assert!(!project.outside.has("planted") && project.survivors().is_empty());
    }
}

#[test]
fn a_task_that_edits_what_setup_rewrote_lands_only_its_own_edit() {
    for project in each_tier!() {
        project.commit(&[("config", "one\ntwo\nthree\nfour\nfive\n")]);
        let plan = json!([{"id": "a", "run": "sed -i s/five/FIVE/ config"}]);

        project.run_plan(plan, &["--setup", "sed -i s/one/local/ config"]).ended("unverified");

        assert_eq!(project.read("config"), "one\ntwo\nthree\nfour\nFIVE\n");
    }
}
