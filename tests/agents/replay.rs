//! The traces are what each real agent printed; `cargo bench --bench agents -- record` renews them.

use std::fs;

use super::*;

const AGENTS: [(&str, &str); 5] = [
    ("pi0", "pi"),
    ("pi1", "pi"),
    ("codex", "codex"),
    ("claude", "claude"),
    ("opencode", "opencode"),
];

fn trace(name: &str, case: &str) -> String {
    let path = format!("{}/tests/agents/traces/{name}/{case}.jsonl", env!("CARGO_MANIFEST_DIR"));
    fs::read_to_string(path).unwrap()
}

/// The agent writes a file and prints the trace, and then does `afterwards`.
fn replay(agent: &str, trace: &str, afterwards: impl Fn(&Project) -> String) -> (Project, Run) {
    let project = project!();
    project.write("build/trace", trace);
    let script = format!("echo written > made.txt; cat build/trace; {}", afterwards(&project));
    stand_in(&project, agent, &script);
    let run = once(&project, &["--check", "test -s made.txt"]);
    (project, run)
}

/// The `attempt_end` of an agent that exits 0 after this trace, and must fail all the same.
#[track_caller]
fn failure(agent: &str, trace: &str) -> Event {
    let (project, run) = replay(agent, trace, |_| "exit 0".into());
    run.ended("failed").has(json!({"reason": "stop_reason"}));
    assert!(!project.has("made.txt"));
    attempt_end(&run)
}

#[test]
fn a_good_run_gives_its_calls_and_its_answer_even_if_the_agent_never_exits() {
    for (name, agent) in AGENTS {
        let (project, run) = replay(agent, &trace(name, "success"), Project::sleeper);

        run.ended("verified").has(json!({"changed": ["made.txt"], "text": "All done."}));
        let messages = run.events("message");
        assert_eq!(
            Vec::from_iter(messages.iter().map(|it| it.text("text"))),
            ["Writing it.", "All done."]
        );
        let ([start], [end]) = (&run.events("tool_start")[..], &run.events("tool_end")[..]) else {
            panic!("{name} made one call");
        };
        assert_contains!(start["args"]["command"].to_string(), "tee made.txt");
        end.has(json!({"callId": start["callId"], "tool": start["tool"], "ok": true}));
        assert_eq!(end.text("output").trim(), "written");
        assert!(project.survivors().is_empty());
    }
}

#[test]
fn a_refused_key_fails_with_the_providers_words() {
    for (name, agent) in AGENTS {
        let end = failure(agent, &trace(name, "http401"));

        assert_contains!(
            end.has(json!({"stopReason": "error"})).text("errorMessage"),
            "The key is wrong."
        );
    }
}

/// The agents that are missing here call these a success, and only the gateway knows better.
#[test]
fn an_answer_that_met_the_limit_or_broke_off_fails() {
    for (name, agent, case, reason) in [
        ("pi0", "pi", "length", "length"),
        ("pi1", "pi", "length", "length"),
        ("codex", "codex", "length", "error"),
        ("claude", "claude", "length", "error"),
        ("pi1", "pi", "cut", "error"),
        ("codex", "codex", "cut", "error"),
        ("claude", "claude", "cut", "error"),
    ] {
        failure(agent, &trace(name, case)).has(json!({"stopReason": reason}));
    }
}

#[test]
fn an_agent_that_leaves_before_its_final_event_has_crashed() {
    for (name, agent) in AGENTS {
        let trace = trace(name, "success");
        let last = |line: &&str| {
            ["agent_end", "turn.completed", "\"result\":\"", "end_turn"]
                .iter()
                .any(|it| line.contains(it))
        };
        let unfinished: String =
            trace.split_inclusive('\n').take_while(|line| !last(line)).collect();

        failure(agent, &unfinished).has(json!({"stopReason": "crashed"}));
    }
}

#[test]
fn an_ending_that_a_newer_version_made_up_fails_and_says_so() {
    for (name, agent, known) in [
        ("pi1", "pi", r#""stop""#),
        ("codex", "codex", r#""turn.completed""#),
        ("claude", "claude", r#""completed""#),
        ("opencode", "opencode", r#""end_turn""#),
    ] {
        let end = failure(agent, &trace(name, "success").replace(known, r#""wrapped_up""#));

        assert_contains!(end.text("errorMessage"), "newer");
    }
}

#[test]
fn noise_a_line_separator_and_half_an_emoji_do_not_upset_a_good_run() {
    let odd = trace("pi0", "success").replace("All done.", "All\u{2028}done \\ud83d");
    let noisy = format!("Checking for updates…\n{{\"type\":\"brand_new\"}}\n[]\n{odd}");

    let (_project, run) = replay("pi", noisy.trim_end(), |_| "exit 1".into());

    run.ended("verified").has(json!({"text": "All\u{2028}done \u{FFFD}"}));
}

#[test]
fn an_agent_that_dies_is_reported_with_its_status_and_last_words() {
    let (_project, run) =
        replay("claude", "", |_| "seq 99999 >&2; echo Out of cheese >&2; exit 9".into());

    let end = attempt_end(&run);
    end.has(json!({"stopReason": "crashed"}));
    assert_contains!(end.text("errorMessage"), "exit status: 9", "Out of cheese");
}

#[test]
fn claude_fails_if_it_stopped_at_a_denial_but_not_if_it_worked_around_one() {
    let denied = |id: &str| {
        let denials = json!([{"tool_name": "Bash", "tool_use_id": id}]);
        let field = format!(r#""permission_denials":{denials}"#);
        trace("claude", "success").replace(r#""permission_denials":[]"#, &field)
    };

    assert_contains!(failure("claude", &denied("call_1_0")).text("errorMessage"), "denied", "Bash");
    replay("claude", &denied("an_earlier_call"), |_| String::new()).1.ended("verified");
}

#[test]
fn an_agent_whose_last_reply_is_empty_is_resumed_with_a_nudge_and_then_stalls() {
    for (name, agent) in [("pi0", "pi"), ("pi1", "pi"), ("codex", "codex"), ("claude", "claude")] {
        let whole = trace(name, "success");
        let is_answer = |line: &&str| line.contains("agent_message") && line.contains("All done.");
        let lines = Vec::from_iter(whole.lines().filter(|line| !is_answer(line)));
        let empty = lines.join("\n").replace("All done.", "");
        let is_call = |line: &&str| line.contains("made.txt");
        let idle =
            Vec::from_iter(empty.lines().filter(|it| !is_call(it) || it.contains("agent_end")));
        for (again, reason) in
            [(whole.clone(), "stop"), (idle.join("\n").replace("Writing it.", ""), "stalled")]
        {
            let project = project!();
            project.write("build/first", &empty);
            project.write("build/again", again);
            let script = "grep -q 'reply was empty' && cat build/again || cat build/first";
            stand_in(&project, agent, script);

            attempt_end(&once(&project, &[])).has(json!({"stopReason": reason}));
        }
    }
}

#[test]
fn codex_is_told_the_result_of_the_call_after_which_it_was_stopped_for_steering() {
    let project = project!();
    project.write("build/trace", trace("codex", "success"));
    let script = "case $* in *resume*) cat > heard.txt; cat build/trace; exit;; esac
        while grep item_2 build/trace; do sleep 0.05; done";
    stand_in(&project, "codex", script);
    let run = project.start_ask(&["--no-review"]);
    run.event(json!({"type": "tool_end"}));

    project.ganger(&["steer", &run.id(), "main", "Turn left."]).ok();

    run.ended("unverified");
    assert_contains!(project.read("heard.txt"), "ran to its end", "written", "Turn left.");
    assert_eq!(run.attempts("main"), 1);
}

#[test]
fn agents_are_set_to_outlast_a_silent_model_and_to_compact_in_time() {
    for (agent, given, setting) in [
        ("pi", "cat $PI_CODING_AGENT_DIR/*", r#""httpIdleTimeoutMs":0"#),
        ("codex", "cat $CODEX_HOME/*", "stream_idle_timeout_ms = 2147483647"),
        ("codex", "cat $CODEX_HOME/*", "model_auto_compact_token_limit = 85332"),
        ("claude", "env", "CLAUDE_ENABLE_STREAM_WATCHDOG=0"),
        ("opencode", "cat $OPENCODE_CONFIG_DIR/*", r#""chunkTimeout":2147483647"#),
    ] {
        let name = if agent == "pi" { "pi1" } else { agent };
        let project = project!();
        project.write("build/trace", trace(name, "success"));
        stand_in(&project, agent, &format!("{given} > given.txt; cat build/trace"));

        once(&project, &[]).ended("unverified");

        assert_contains!(project.read("given.txt"), setting);
    }
}
