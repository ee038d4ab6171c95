//! The commands about earlier runs.

use std::fs;

use ganger_testkit::*;

fn touching(name: &str) -> Value {
    json!([{"id": "a", "run": format!("touch {name}")}])
}

fn listed(project: &Project, field: &str) -> Vec<Value> {
    let runs = project.ganger(&["runs", "--json"]).ok();
    runs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[field].take()).collect()
}

#[test]
fn runs_says_what_became_of_each() {
    let project = project!();
    project.ganger(&["show"]).refused(&["no runs"]);
    project.run_plan(touching("a"), &[]);
    project.run_plan(touching("b"), &["--check", "false"]);
    let killed = project.start_exec(&project.sleeper(), &[]);
    killed.wait_until("the command", || project.sleeping() == 1);
    assert_contains!(project.ganger(&["runs", "-n", "1"]).ok(), "running");
    killed.kill();
    wait_until("its death", || project.ganger(&["runs", "-n", "1"]).ok().contains("killed"));
    assert_eq!(listed(&project, "verdict"), [json!("unverified"), json!("failed"), Value::Null]);
    assert_eq!(listed(&project, "work"), ["landed", "kept", "kept"]);
    project.ganger(&["show", "../../.."]).refused(&["no run"]);
}

#[test]
fn show_gives_the_evidence_for_a_verdict_or_a_whole_transcript() {
    let project = project!();
    let steps =
        [read("missing.txt"), shell("seq 500 | tee a.txt").reasoning("HMM"), say("It all works.")];
    project.agent(steps);
    project.ask(&["--check", "echo 3 tests broke; false", "--retries", "0"]).ended("failed");

    let evidence = project.ganger(&["show"]).ok();
    assert_contains!(
        evidence,
        "read_file failed",
        "check failed: echo",
        "│ 3 tests broke",
        "failed:"
    );
    assert_lacks!(evidence, "│ 250");
    let transcript = project.ganger(&["show", "--task", "main"]).ok();
    assert_contains!(transcript, PROMPT, "HMM", "command: seq 500", "│ 250", "It all works.");
    project.ganger(&["show", "--task", "mian"]).refused(&["mian", "main"]);
}

#[test]
fn show_follows_a_run_to_its_end() {
    let (project, gate) = (project!(), Gate::closed());
    project.agent([write("a.txt", "a"), say("Done.").after(&gate)]);
    let run = project.start_ask(&[]);
    run.event(json!({"type": "tool_end"}));
    let (events, lines) =
        (project.start(&["show", "-f", "--json"]), project.start(&["show", "-f"]));
    events.event(json!({"type": "tool_end"}));
    lines.wait_until("the first step", || lines.stdout().contains("write_file a.txt"));
    gate.open();
    assert_eq!(events.ok(), run.ok());
    assert_contains!(lines.ok(), "landed: a.txt");
}

#[test]
fn apply_names_a_conflict_and_merge_lands_it_as_unfinished() {
    let project = project!();
    project.exec("echo theirs > README.md", &[]).ok();
    project.write("README.md", "mine\n");
    let refused = project.ganger(&["apply"]);
    assert_eq!((refused.status(), project.read("README.md")), (1, "mine\n".into()));
    assert_contains!(refused.stderr(), "README.md", "--merge");

    let merged = project.ganger(&["apply", "--merge"]);
    assert_eq!(merged.status(), 1);
    assert_contains!(merged.stderr(), "resolve the conflict markers in README.md");
}

#[test]
fn cost_adds_up_a_run_by_model_and_task_and_the_project_by_day() {
    let project = project!();
    project.configure("[prices.'openai-compatible/scripted']\ninput = 1000\noutput = 2000");
    project.model(|_| say("Done.").usage(100, 50));
    let plan = json!([{"id": "a", "prompt": "Think."}, {"id": "b", "prompt": "Think."}]);
    for _ in 0..2 {
        project.run_plan(plan.clone(), &["--max-cost", "1000"]).ended("unverified");
    }
    let report: Value = serde_json::from_str(&project.ganger(&["cost", "--json"]).ok()).unwrap();
    assert_eq!(report["tasks"]["b"]["output"], 50);
    assert_eq!(report["models"]["openai-compatible/scripted"]["input"], 200);
    let days = report["days"].as_object().unwrap().values();
    assert_eq!(days.map(|day| day["input"].as_u64().unwrap()).sum::<u64>(), 400);
    assert_contains!(project.ganger(&["cost"]).ok(), "$0.20", "$0.40", "$0.80");
}

#[test]
fn clean_deletes_unlanded_work_only_by_force() {
    for project in each_tier_and_user!() {
        project.run_plan(touching("a"), &[]);
        let held = project.run_plan(touching("b"), &["--no-apply"]).id();
        assert_eq!(project.ganger(&["clean", "--dry-run"]).ok().lines().count(), 1);
        assert_eq!(listed(&project, "work"), ["landed", "kept"]);

        project.ganger(&["clean"]).ok();
        project.ganger(&["clean", &held]).refused(&["--force"]);
        assert_contains!(project.ganger(&["diff"]).ok(), "b/b");

        project.ganger(&["clean", &held, "--force"]).ok();
        assert_eq!(project.sh(r#"find "$GANGER_HOME"/projects -type f"#), "");
    }
}

#[test]
fn a_later_run_prunes_old_ones_but_not_unlanded_work() {
    let project = project!();
    project.run_plan(touching("a"), &[]);
    project.run_plan(touching("b"), &["--no-apply"]);
    project.sh(r#"touch -d '31 days ago' "$GANGER_HOME"/projects/*/runs/*/*"#);
    fs::remove_file(project.state.path("pruned")).unwrap();
    project.exec("true", &[]).ok();
    assert_eq!(listed(&project, "work"), ["kept", "empty"]);
}
