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
