use super::*;

#[test]
fn instructions_come_in_layers_and_a_role_gets_only_its_own() {
    let project = project!();
    project.state.write("AGENTS.md", "USER-RULE");
    project.state.write("prompts/worker.md", "USER-ROLE");
    project.commit(&[
        ("AGENTS.md", "\u{feff}TOP-RULE\r\n"),
        ("CLAUDE.md", "SHADOWED"),
        ("app/CLAUDE.md", "APP-RULE"),
        ("app/.ganger/prompts/worker.md", "APP-ROLE"),
        ("app/.ganger/prompts/reviewer.md", "OTHER-ROLE"),
    ]);

    let text = work(&project, PROMPT, &["-C", "app"], []).1.text();

    let places = ["USER-RULE", "TOP-RULE", "APP-RULE", "USER-ROLE", "APP-ROLE"];
    assert!(places.map(|rule| text.find(rule).expect(rule)).is_sorted());
    assert_lacks!(text, "SHADOWED", "OTHER-ROLE", "\u{feff}", "\r");
}

#[test]
fn a_folders_instructions_come_once_when_a_tool_goes_there() {
    let project = project!();
    project.commit(&[("a/AGENTS.md", "A-RULE"), ("a/b/c.txt", ""), ("z/AGENTS.md", "Z-RULE")]);

    let (_, last) = work(&project, PROMPT, &[], [read("./a/b/c.txt"), write("a/new.txt", "")]);

    assert_eq!((last.first_heard("A-RULE"), last.text().matches("A-RULE").count()), (Some(1), 1));
    assert_lacks!(last.text(), "Z-RULE");
}

#[test]
fn instructions_count_by_a_link_or_in_lower_case_and_unreadable_ones_are_named_once() {
    let project = project!();
    project.commit(&[(".cursorrules", "TOP-RULE"), ("a/agents.md", "A-RULE")]);
    project.sh("ln -s .cursorrules AGENTS.md");
    project.write("gbk/AGENTS.md", b"\xB9\xE6\xD4\xF2");
    project
        .write(".agents/skills/gbk/SKILL.md", [skill("gbk", "").as_bytes(), b"\xB9\xE6"].concat());

    let (run, last) =
        work(&project, PROMPT, &[], ["a/x", "gbk/x", "gbk/y"].map(|it| write(it, "")));

    assert_contains!(last.text(), "TOP-RULE", "A-RULE");
    assert_lacks!(last.text(), "\u{FFFD}");
    let [of_skill, of_rules] = run.events("notice").try_into().unwrap();
    assert_contains!(of_skill.text("text"), "gbk/SKILL.md: it is not UTF-8");
    assert_contains!(of_rules.text("text"), "gbk/AGENTS.md: it is not UTF-8");
}

#[test]
fn long_instructions_are_cut_between_characters() {
    let project = project!();
    project.write("AGENTS.md", "茶".repeat(30_000));
    assert_contains!(work(&project, PROMPT, &[], []).1.text(), "茶\n[Cut here");
}
