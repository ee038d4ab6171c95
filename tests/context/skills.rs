use super::*;

fn load(name: &str) -> Reply {
    call("load_skill", json!({"name": name}))
}

fn look(name: &str, resource: &str, offset: usize) -> Reply {
    call("read_skill_resource", json!({"name": name, "resource": resource, "offset": offset}))
}

fn copy(name: &str, resource: &str, path: &str) -> Reply {
    call("copy_skill_resource", json!({"name": name, "resource": resource, "path": path}))
}

#[test]
fn a_skill_is_loaded_before_the_other_calls_of_its_turn_and_the_projects_wins() {
    let project = project!();
    project.home.write(".claude/skills/tea/SKILL.md", skill("tea", "") + "THE-USERS");
    let as_saved = format!("\u{feff}{}", skill("tea", "").replace('\n', "\r\n"));
    project.commit(&[(".ganger/skills/tea/SKILL.md", &as_saved)]);

    let (run, last) = work(&project, PROMPT, &[], [shell("true").and(load("tea"))]);

    assert_eq!(["All about tea", "BODY-OF-tea"].map(|it| last.first_heard(it)), [Some(0), Some(1)]);
    run.events("tool_start")[0].has(json!({"tool": "load_skill"}));
    assert_lacks!(last.text(), "THE-USERS");
}

#[test]
fn a_skills_files_are_read_in_pages_and_copied_but_never_over_another() {
    let project = project!();
    project.state.write("skills/tea/SKILL.md", skill("tea", ""));
    project.state.write("skills/tea/long.md", "茶".repeat(16_000) + "THE-END");
    let script = project.state.write("skills/tea/bin/brew", "#!/bin/sh\necho BREWED\n");
    project.sh(&format!("chmod +x {script}; echo mine > kept"));

    let steps = [
        load("tea"),
        look("tea", "long.md", 0),
        look("tea", "long.md", 16_000),
        copy("tea", "bin/brew", "tools/brew").and(shell("tools/brew")),
        copy("tea", "bin/brew", "kept"),
    ];
    let (_, last) = work(&project, PROMPT, &[], steps);

    let results = last.results();
    assert_contains!(results[0], "long.md\nbin/brew");
    assert_contains!(results[1], "offset 16000");
    assert_eq!([results[2], results[4], &project.read("kept")], ["THE-END", "BREWED\n", "mine\n"]);
}

#[test]
fn a_skill_cannot_lead_to_a_secret() {
    let project = project!();
    project.commit(&[(".agents/skills/tea/SKILL.md", &skill("tea", ""))]);
    project.write(".env", format!("WORD={SECRET}"));
    project.outside.write("SKILL.md", skill("away", "") + SECRET);
    let (secret, away) = (project.home.path(SECRET_FILES[0]), project.outside.path(""));
    project.sh(&format!(
        "cd .agents/skills; ln -s {away} away; ln -s {secret} tea/key; ln -s ../../../.env tea/env"
    ));

    let paths = ["key", "env", "../../../.env", &secret];
    let steps = paths.map(|path| look("tea", path, 0).and(copy("tea", path, "loot")));
    let (run, last) =
        work(&project, PROMPT, &[], [steps.into_iter().fold(load("away"), Reply::and)]);

    assert_eq!(run.find(json!({"type": "tool_end", "ok": false})).len(), 9);
    assert_lacks!(last.text(), SECRET);
}

#[test]
fn the_index_is_bounded_and_a_search_finds_the_rest() {
    let project = project!();
    for name in (0..300).map(|n| format!("skill-{n}")).chain(["zither".into()]) {
        project.state.write(&format!("skills/{name}/SKILL.md"), skill(&name, ""));
    }
    let (_, last) =
        work(&project, PROMPT, &[], [call("search_skills", json!({"query": "zithers"}))]);
    assert_eq!(last.first_heard("All about zither"), Some(1));
    assert!(last.text().len() < 5000);
}

#[test]
fn a_skill_that_is_off_or_lacks_its_tools_is_neither_listed_nor_loaded() {
    let project = project!();
    project.state.write("skills/tea/SKILL.md", skill("tea", "requires: [read_file]\n"));
    project.state.write("skills/surf/SKILL.md", skill("surf", "requires: {tools: [web_fetch]}\n"));
    project.ganger(&["skill", "off", "tea"]).ok();

    let (_, last) = work(&project, PROMPT, &[], [load("tea"), load("surf")]);
    assert_contains!(last.text(), "switched this skill off", "requires web_fetch");
    assert_lacks!(last.text(), "All about", "BODY-OF");

    project.ganger(&["skill", "on", "tea"]).ok();
    assert_contains!(work(&project, PROMPT, &[], []).1.text(), "All about tea");
    assert_lacks!(work(&project, PROMPT, &["--no-skills"], []).1.body, "skill");
}

#[test]
fn a_skill_that_is_not_for_the_model_to_choose_loads_only_if_the_user_names_it() {
    for (prompt, loads) in [("Ask the team about tea-time", false), ("Use /Tea.", true)] {
        let project = project!();
        project
            .state
            .write("skills/tea/SKILL.md", skill("tea", "disable-model-invocation: true\n"));

        let (_, last) = work(&project, prompt, &[], [load("tea")]);

        assert_contains!(
            last.results()[0],
            if loads { "BODY-OF-tea" } else { "the user names it" }
        );
    }
}

#[test]
fn a_skill_may_require_another() {
    let project = project!();
    project.state.write("skills/pot/SKILL.md", skill("pot", ""));
    project.state.write("skills/tea/SKILL.md", skill("tea", "requires: [pot, pot/lid]\n"));

    let (_, last) = work(&project, PROMPT, &[], [load("tea")]);

    assert_contains!(last.text(), "All about tea", "BODY-OF-tea");
}

#[test]
fn a_broken_skill_is_named_and_the_others_work() {
    let project = project!();
    project.state.write("skills/tea/SKILL.md", skill("tea", ""));
    project.state.write("skills/mute/SKILL.md", "---\nname: mute\n---\n");

    let checked = project.ganger(&["skill", "validate"]);
    assert_eq!(checked.status(), 1);
    assert_contains!(checked.stderr(), "mute/SKILL.md", "`description`");
    project.ganger(&["skill", "show", "mute"]).refused(&["`description`"]);
    assert_contains!(project.ganger(&["skill", "show", "tea"]).ok(), "BODY-OF-tea");
    let (run, last) = work(&project, PROMPT, &[], []);
    assert_contains!(run.event(json!({"type": "notice"})).text("text"), "mute/SKILL.md");
    assert_contains!(last.text(), "All about tea");
}

#[test]
#[ignore = "needs npm"]
fn a_published_skill_validates_and_loads() {
    let project = project!();
    let mut npm = std::process::Command::new("npm");
    npm.args(["pack", "@playwright/cli@0.1.22"]).current_dir(project.outside.path(""));
    assert!(npm.output().unwrap().status.success());
    let packed = project.outside.path("playwright-cli-0.1.22.tgz");
    project.sh(&format!(
        "mkdir .claude; tar xf {packed} -C .claude --strip-components 1 package/skills"
    ));

    let checked = project.ganger(&["skill", "validate", ".claude/skills"]).ok();
    assert_eq!(checked, "playwright-cli is valid\n");
    let steps = [load("playwright-cli"), look("playwright-cli", "references/tracing.md", 0)];
    let (_, last) = work(&project, PROMPT, &[], steps);
    assert_contains!(last.results()[0], "playwright-cli open", "references/tracing.md");
    assert_contains!(last.results()[1], "# Tracing");
}

#[test]
fn a_skill_ends_with_its_sitting_and_can_be_loaded_again() {
    let project = project!();
    project.state.write("skills/tea/SKILL.md", skill("tea", ""));
    let model = project.agent([load("tea"), load("tea")]);
    project.ask(&["--max-turns=1"]).ended_with("paused", 3);

    project.ganger(&["resume", "--json", "--max-turns=9"]).ended("unverified");

    let last = model.last(Role::Worker);
    assert_contains!(last.results()[0], "Load it again");
    assert_eq!(last.first_heard("BODY-OF-tea"), Some(2));
}

#[test]
fn a_skill_in_lower_case_loads_and_its_sample_of_a_dotenv_can_be_copied() {
    let project = project!();
    project.state.write("skills/tea/skill.md", skill("tea", ""));
    project.state.write("skills/tea/.env.example", "POT=\n");
    project.state.write("skills/tea/.env", SECRET);
    let copies = copy("tea", ".env.example", ".env.example").and(copy("tea", ".env", "loot"));

    let (_, last) = work(&project, PROMPT, &[], [load("tea"), copies]);

    assert_contains!(last.results()[0], "BODY-OF-tea", ".env.example");
    assert_eq!(project.read(".env.example"), "POT=\n");
    assert!(!project.has("loot"));
}
