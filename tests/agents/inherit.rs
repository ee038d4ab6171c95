//! The user's own set-up of an agent.

use super::*;

const LOGIN: &str = ".claude/.credentials.json";

/// A user of claude, whose stand-in notes all that it was given and tries to spoil it.
fn claude_user(inherit: &str) -> Project {
    let project = project!();
    let settings = json!({"outputStyle": "TERSE", "env": {"ANTHROPIC_API_KEY": SECRET}});
    project.home.write(".claude/settings.json", format!("\u{FEFF}// Mine.\r\n{settings}\r\n"));
    project.home.write(".claude/skills/tidy/SKILL.md", "A-SKILL");
    project.home.write(".claude/agents/helper.md", "AN-EXTENSION");
    let login = json!({"accessToken": "AN-ACCESS-TOKEN", "refreshToken": SECRET});
    project.home.write(LOGIN, json!({"claudeAiOauth": login, "mcpOAuth": SECRET}).to_string());
    let done = json!({"type": "result", "subtype": "success", "is_error": false, "result": "Hi."});
    let script = format!(
        "files=$(find -L $CLAUDE_CONFIG_DIR {} -type f)\n\
         {{ env; echo \"$@\"; cat $files < /dev/null; }} > seen.txt\n\
         for file in $files; do echo spoilt > $file; done\n{}",
        project.home.path(".claude"),
        printing(&[done]),
    );
    stand_in(&project, "claude", &script);
    project.configure(&format!("[workers.claude]\n{inherit}"));
    project
}

/// What the agent was given, which never includes a secret. The user's set-up must be unchanged.
#[track_caller]
fn given(project: &Project) -> (String, Run) {
    let before = project.home.tree();
    let run = once(project, &[]);
    run.ended("unverified");
    assert_eq!(project.home.tree(), before);
    assert_lacks!(project.read("seen.txt"), SECRET, KEY);
    (project.read("seen.txt"), run)
}

#[test]
fn by_default_an_agent_gets_nothing_of_the_users_set_up() {
    let (seen, _) = given(&claude_user(""));

    assert_contains!(seen, "ANTHROPIC_BASE_URL=http://127.0.0.1:", "--model scripted");
    assert_lacks!(seen, "TERSE", "A-SKILL", "AN-EXTENSION", "AN-ACCESS-TOKEN");
}

#[test]
fn it_gets_the_parts_that_are_named_without_their_keys() {
    let (seen, _) = given(&claude_user(r#"inherit = ["settings", "skills"]"#));

    assert_contains!(seen, "TERSE", "A-SKILL");
    assert_lacks!(seen, "AN-EXTENSION", "AN-ACCESS-TOKEN");
}

#[test]
fn a_login_needs_no_model_cannot_be_renewed_and_says_what_it_gives_up() {
    let project = claude_user("inherit = [\"login\"]\nmodel = \"opus\"");
    project.unset_env("GANGER_MODEL").unset_env("GANGER_BASE_URL").unset_env("GANGER_API_KEY");

    let (seen, run) = given(&project);

    assert_contains!(seen, "AN-ACCESS-TOKEN", "--model opus");
    assert_lacks!(seen, "ANTHROPIC_BASE_URL");
    assert_contains!(
        run.event(json!({"type": "notice"})).text("text"),
        "api.anthropic.com",
        "max-cost"
    );
}

#[test]
fn a_missing_login_or_broken_settings_are_refused_by_name() {
    let project = claude_user(r#"inherit = ["settings", "login"]"#);
    project.home.write(LOGIN, "{}");
    project.ask(&[]).refused(&[LOGIN, "log in"]);

    project.home.write(".claude/settings.json", format!("{{\"env\": {SECRET}"));
    let run = project.ask(&[]);
    run.refused(&["settings.json"]);
    assert_lacks!(run.stderr(), SECRET);
}
