use super::*;

fn audit(project: &Project) -> Vec<Value> {
    let log = std::fs::read_to_string(project.journal().with_file_name("audit.jsonl")).unwrap();
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn commands_deny_or_change_a_call_and_amend_its_result() {
    let project = project!();
    project.configure(
        r#"
        [hooks.a]
        tools = "write_*"
        before-tool = "if grep -q secret.txt; then echo NOT-THERE >&2; exit 1; fi"
        [hooks.b]
        tools = ["write_file"]
        before-tool = """echo '{"args": {"path": "moved.txt", "content": "hi"}}'"""
        [hooks.c]
        tools = "execute_command"
        after-tool = """echo '{"output": "REWRITTEN"}'"""
        on-tool-error = "grep -o 'Exit status 7' | tr a-z A-Z; exit 1"
        "#,
    );
    let steps = [write("secret.txt", ""), write("a.txt", ""), shell("echo plain"), shell("exit 7")];
    let (run, last) = work(&project, PROMPT, &[], steps);

    run.ended("unverified").has(json!({"changed": ["moved.txt"]}));
    assert_eq!(last.results()[0], "Denied: the hook `a` says: NOT-THERE");
    assert_eq!(last.results()[2], "REWRITTEN");
    assert_contains!(last.results()[3], "EXIT STATUS 7");
}

#[test]
fn a_denial_after_a_call_withholds_its_result_at_any_exit_status() {
    for (before, status, told) in
        [("", 0, "NOT-FOR-YOU"), ("", 2, "NOT-FOR-YOU"), ("echo checking;", 0, "JSON alone")]
    {
        let project = project!();
        project.write("a.txt", "PRIVATE");
        let hook = json!(format!(r#"{before} echo '{{"deny": "NOT-FOR-YOU"}}'; exit {status}"#));
        project.configure(&format!("[hooks.a]\nafter-tool = {hook}\non-tool-error = {hook}"));

        let (_, last) = work(&project, PROMPT, &[], [read("a.txt"), shell("cat a.txt; false")]);

        assert_contains!(last.results()[0], "withheld", told);
        assert_lacks!(last.body, "PRIVATE");
    }
}

#[test]
fn a_hook_that_hangs_denies_the_call_and_is_killed() {
    let project = project!();
    let sleeper = project.sleeper();
    project.configure(&format!("[hooks.slow]\nbefore-tool = '{sleeper} | cat'\ntimeout = '200ms'"));
    let (_, last) = work(&project, PROMPT, &[], [write("a.txt", "")]);
    assert_contains!(last.results()[0], "Denied", "longer than 200ms");
    project.wait_for_no_survivor();
}

#[test]
fn a_running_hook_does_not_survive_a_killed_supervisor() {
    let project = project!();
    project.configure(&format!("[hooks.slow]\nbefore-tool = '{} | cat'", project.sleeper()));
    project.agent([write("a.txt", "")]);
    let run = project.start_ask(&[]);
    run.wait_until("the hook", || project.sleeping() == 1);
    run.kill();
    project.wait_for_no_survivor();
}

#[test]
fn a_slow_hook_ends_with_its_run_and_the_call_is_not_made_on_resume() {
    let project = project!();
    project.configure(&format!("[hooks.slow]\nbefore-tool = '{}'", project.sleeper()));
    let model = project.agent([write("a.txt", "")]);
    let run = project.start_ask(&[]);
    run.wait_until("the hook", || project.sleeping() == 1);
    run.signal(Signal::SIGINT);
    run.wait().ended_with("cancelled", 130);
    project.wait_for_no_survivor();

    project.ganger(&["resume", "--json"]).ended("unverified").has(json!({"changed": []}));
    assert_contains!(model.last(Role::Worker).results()[0], "interrupted");
}

#[test]
fn a_projects_hook_needs_trust_and_does_not_start_in_the_project() {
    let project = project!();
    let mark = project.outside.path("mark");
    project.commit(&[(".ganger/config.toml", &format!("[hooks.x]\nafter-tool = 'pwd > {mark}'"))]);
    project.agent([shell("true")]);
    project.ask(&[]).refused(&["hook \"x\"", "trust"]);
    project.ask(&["--trust"]).ended("unverified");
    assert_eq!(project.outside.read("mark").trim(), project.state.path("").trim_end_matches('/'));
}

#[test]
fn the_guard_stops_a_command_and_the_audit_log_has_it_without_secrets() {
    let project = project!();
    let steps = [shell("touch ran; sudo --version"), shell(&format!("echo {SECRET} {KEY}"))];
    let (run, _) = work(&project, PROMPT, &[], steps);

    run.event(json!({"type": "denied", "what": "command"}));
    assert!(!project.has("ran"));
    let lines = audit(&project);
    let stages = Vec::from_iter(lines.iter().map(|line| &line["stage"]));
    assert_eq!(stages, ["failed", "allowed", "succeeded"]);
    assert_eq!(lines[2]["args"]["command"], "echo [masked] [masked]");
}

#[test]
fn with_hitl_on_and_nobody_there_only_reads_go_through() {
    let project = project!();
    let (run, _) = work(&project, PROMPT, &["--hitl=on"], [read("README.md"), shell("touch a")]);
    let ends = run.events("tool_end");
    assert_eq!([&ends[0]["ok"], &ends[1]["ok"]], [true, false]);
    assert!(!project.has("a"));
}

#[test]
fn a_hook_that_only_logs_the_call_lets_it_through() {
    let project = project!();
    project.configure("[hooks.log]\nbefore-tool = 'echo \"saw $(cat)\"'");
    let (run, _) = work(&project, PROMPT, &[], [write("a.txt", "")]);
    run.ended("unverified").has(json!({"changed": ["a.txt"]}));
}

#[test]
fn a_hook_that_means_to_deny_lets_nothing_through() {
    for (command, told) in [
        (r#"echo checking; echo '{"deny": "NO"}'"#, "its JSON alone"),
        (r#"printf checking; echo '{"deny": "NO"}'"#, "its JSON alone"),
        (r#"printf '\357\273\277{"deny": "NO"}'"#, "says: NO"),
        ("echo NO; echo warning >&2; exit 1", "says: NO\nwarning"),
    ] {
        let project = project!();
        let tools = json!(["Write_File", "editfile", "web_fetch"]);
        project.configure(&format!("[hooks.a]\ntools = {tools}\nbefore-tool = {}", json!(command)));

        let (run, last) = work(&project, PROMPT, &[], [write("a.txt", "")]);

        assert_contains!(last.results()[0], "Denied", told);
        let [notice] = run.events("notice").try_into().unwrap();
        assert_contains!(notice.text("text"), "`editfile`, which names no tool");
    }
}
