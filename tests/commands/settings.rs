//! Layers of settings, and the files that they and plans come in.

use ganger_protocol::settings::Settings;
use ganger_testkit::*;

/// The run's `check`, which tells which layer won.
fn winner(project: &Project, mut plan: Value, flags: &[&str]) -> String {
    plan["tasks"] = json!([{"id": "a", "run": "date +%N > a.txt"}]);
    project.run_plan(plan, flags).event(json!({"type": "check"})).text("command").to_owned()
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn each_layer_wins_over_those_before_it() {
    let project = project!();
    project.configure("check = ': user'");
    assert_eq!(winner(&project, json!({}), &[]), ": user");
    project.write(".ganger/config.toml", "check = ': project'");
    assert_eq!(winner(&project, json!({}), &[]), ": project");
    project.write(".env", "GANGER_CHECK=': dotenv'");
    assert_eq!(winner(&project, json!({}), &[]), ": dotenv");
    project.set_env("GANGER_CHECK", ": environment");
    assert_eq!(winner(&project, json!({}), &[]), ": environment");
    assert_eq!(winner(&project, json!({"check": ": plan"}), &[]), ": plan");
    assert_eq!(winner(&project, json!({"check": ": plan"}), &["--check", ": flag"]), ": flag");
}

#[test]
fn files_saved_on_windows_mean_the_same() {
    let project = project!();
    project.write(".ganger/config.toml", "\u{feff}\r\nRequire_Verified = true\r\n");
    project.write(".env", utf16("\u{feff}GANGER_APPLY=no\r\n"));
    let plan =
        "\u{feff}Tasks:\r\n\r\n- ID: a\r\n  Run: |\r\n    touch a.txt\r\n    touch b.txt\r\n";
    let run = project.ganger(&["run", &project.outside.write("plan.yaml", plan), "--json"]);
    assert_eq!(run.status(), 1);
    run.event(json!({"type": "run_end", "applied": false, "changed": ["a.txt", "b.txt"]}));
}

#[test]
fn a_file_in_an_old_code_page_is_refused_unless_it_is_for_other_programs_too() {
    let project = project!();
    project.write(".env", b"# caf\xe9\nGANGER_CHECK=': dotenv'");
    assert_eq!(winner(&project, json!({}), &[]), ": dotenv");

    let plan = b"tasks:\n- {id: a, run: touch caf\xe9}";
    let file = project.outside.write("plan.yaml", plan);
    project.ganger(&["run", &file]).refused(&["plan.yaml", "line 2", "UTF-8"]);
    project.ganger_reading(plan, &["run", "-"]).refused(&["line 2", "UTF-8"]);
    project.write(".ganger/config.toml", b"protect = 'caf\xe9'");
    project.exec("true", &[]).refused(&["config.toml", "line 1", "UTF-8"]);
}

#[test]
fn a_schema_from_powershell_is_read_and_a_fault_in_one_is_placed() {
    let project = project!();
    let run = |schema: &str| {
        let file = project.outside.write("schema.json", utf16(&format!("\u{feff}{schema}\r\n")));
        // Tools that export tables write a whole number with a point.
        let task = json!({"id": "a", "run": "echo 3", "output-schema": file, "retries": 1.0});
        project.run_plan(json!({"tasks": [task]}), &[])
    };
    run(r#"{"type": "integer"}"#).task("a").has(json!({"output": 3}));
    run(r#"{"items": {"minimum": "1"}}"#).refused(&["schema.json", "/items/minimum"]);
}

#[test]
fn a_bad_setting_is_refused_with_the_place_where_it_stands() {
    let project = project!();
    project.exec("true", &["--timeout", "soon"]).refused(&["timeout", "soon", "90s"]);
    project.set_env("GANGER_JOBS", "0").exec("true", &[]).refused(&["GANGER_JOBS"]);
    project.unset_env("GANGER_JOBS").write(".env", "GANGER_MAX_COTS=1");
    project.exec("true", &[]).refused(&[".env", "GANGER_MAX_COST"]);
    project.write(".env", "");
    project.write(".ganger/config.toml", "jobs = 2\nmodel = a/b");
    project.exec("true", &[]).refused(&[".ganger/config.toml", "line 2"]);
}

#[test]
fn a_relative_path_starts_from_where_it_was_written() {
    let project = project!();
    project.outside.write("plans/data/note", "beside the plan\n");
    let notes = project.home.write("notes/note", "at home\n");
    let task = json!({"id": "a", "run": format!("cat {} {notes} > seen", project.outside.path("plans/data/note"))});
    let plan = json!({"allow-read": ["data", "~/notes"], "tasks": [task]});
    project.ganger(&["run", &project.outside.write("plans/plan.json", plan.to_string())]).ok();
    assert_eq!(project.read("seen"), "beside the plan\nat home\n");

    let read = format!("cat {notes}");
    assert_eq!(project.exec(&read, &["--allow-read", "../home/notes"]).ok(), "at home\n");
    assert_ne!(project.exec(&read, &[]).status(), 0);
}

#[test]
fn without_ganger_home_the_xdg_folders_are_used() {
    let project = project!();
    project.unset_env("GANGER_HOME").set_env("XDG_STATE_HOME", &project.state.path(""));
    project.home.write(".config/ganger/config.toml", "check = ': from home'");
    assert_eq!(winner(&project, json!({}), &[]), ": from home");
    assert!(project.state.has("ganger/projects"));
}

#[test]
fn another_folder_can_be_the_project() {
    let project = project!();
    let args = ["-C", &project.path(""), "exec", "--apply", "touch", "made"];
    project.spawn(project.command(&args).current_dir(project.outside.path(""))).ok();
    assert!(project.has("made"));
    project.ganger(&["runs", "-C", "README.md"]).refused(&["README.md", "Not a directory"]);
}

#[test]
fn a_plan_that_cannot_be_read_is_refused_by_name() {
    let project = project!();
    project.ganger(&["run", "missing.yaml"]).refused(&["missing.yaml"]);
    for (content, fault) in [
        ("tasks:\n- id: a\n  run: [\n".to_owned(), "line"),
        ("tasks:\n- id: a\n  run: x\n  run: y\n".to_owned(), "duplicate"),
        (
            r#"{"tasks": [{"id": "a", "run": "x"}], "tasks": [{"id": "b", "run": "x"}]}"#
                .to_owned(),
            "duplicate",
        ),
        (String::new(), "tasks"),
        ("#".repeat(17 << 20), "16.0 MiB"),
    ] {
        let file = project.outside.write("bad.yaml", content);
        project.ganger(&["run", &file]).refused(&["bad.yaml", fault]);
    }
}

#[test]
fn a_plan_is_not_paid_for_if_it_cannot_be_saved() {
    let project = project!();
    let model =
        project.cast(Cast::new().planner([submit_plan(json!([{"id": "a", "prompt": "Go."}]))]));
    project.ganger(&["plan", "A goal.", "--save", "nowhere/plan.yaml"]).refused(&["nowhere"]);
    project.ganger(&["plan", "A goal.", "--save", "README.md"]).refused(&["README.md", "exists"]);
    assert!(model.requests().is_empty());
    project.ganger(&["plan", "A goal.", "--save", "plan.yaml"]).ok();
    assert_contains!(project.read("plan.yaml"), "prompt: Go.");
}

#[test]
fn options_before_a_command_are_refused_and_not_lost() {
    let project = project!();
    project.ganger(&["--no-apply", "exec", "true"]).refused(&["after the command"]);
    project.ganger(&[]).refused(&["no terminal", "-p"]);
}

#[test]
fn help_completions_and_the_manual_know_every_setting() {
    let project = project!();
    let help = project.set_env("COLUMNS", "1000").ganger(&["run", "--help"]).ok();
    let completions = project.ganger(&["completions", "bash"]).ok();
    let page = include_str!("../../docs/settings.md");
    for key in Settings::KEYS {
        let flag = format!("--{}", key.name());
        assert_contains!(help, flag);
        assert_contains!(completions, flag);
        let row = page.lines().find(|line| line.starts_with(&format!("| `{}` |", key.name())));
        let row = row.unwrap_or_else(|| panic!("docs/settings.md has no row for {flag}"));
        let (_, about) = help.split_once(key.help).unwrap();
        let about = about.split("\n\n").next().unwrap();
        if let Some((_, default)) = about.split_once("[default: ") {
            assert_contains!(row, format!("| {} |", default.trim_end().trim_end_matches(']')));
        }
    }
}
