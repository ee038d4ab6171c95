//! Workers of the user's own, which speak the link on their standard input and output.

use ganger_testkit::*;

fn ask(project: &Project, script: &str, flags: &[&str]) -> Run {
    project.worker("mine", script).ask(&[&["--worker", "mine"], flags].concat())
}

fn printing(line: Value) -> String {
    format!("printf '%s\\n' '{line}'")
}

#[test]
fn a_worker_reads_its_task_and_reports_its_work() {
    for project in each_tier_and_user!() {
        let script = [
            r#"printf '%s' "$task" > task.json"#.into(),
            printing(json!({"type": "message", "text": "Starting."})),
            printing(
                json!({"type": "tool_start", "callId": "1", "tool": "saw", "args": {"cm": 9}}),
            ),
            printing(json!({"type": "tool_end", "callId": "1", "ok": true, "output": "cut"})),
            link_end("stop", "It's sawn."),
        ];

        let run = ask(&project, &script.join("\n"), &[]);

        run.ended("unverified").has(json!({"text": "It's sawn."}));
        Event(project.read("task.json").parse().unwrap()).has(
            json!({"type": "task", "protocol": 1, "id": "main", "attempt": 1, "prompt": PROMPT}),
        );
        run.event(json!({"type": "message", "text": "Starting.", "task": "main", "attempt": 1}));
        run.event(json!({"type": "tool_start", "tool": "saw", "args": {"cm": 9}}));
        run.event(json!({"type": "tool_end", "callId": "1", "ok": true, "output": "cut"}));
    }
}

#[test]
fn the_final_event_decides_and_the_exit_status_does_not() {
    let (stop, error) = (link_end("stop", "Done."), link_end("error", "The saw broke."));
    for (ending, verdict, stop_reason) in [
        (format!("{stop}; exit 9"), "verified", "stop"),
        (format!("{stop}; {error}"), "verified", "stop"),
        (format!("{stop} | tr -d '\\n'"), "verified", "stop"),
        (format!("{stop} | sed 's/$/\\r/'"), "verified", "stop"),
        (format!("{error}; exit 0"), "failed", "error"),
        (format!("{error}; {stop}"), "failed", "error"),
        (format!("{stop} >&2"), "failed", "crashed"),
        (format!("{stop} | head -c 30"), "failed", "crashed"),
        ("echo Success; exit 0".into(), "failed", "crashed"),
        ("kill -9 $$".into(), "failed", "crashed"),
    ] {
        let project = project!();

        let run = ask(&project, &format!("touch plank; {ending}"), &["--check", "true"]);

        run.ended(verdict);
        run.task("main").has(json!({"stopReason": stop_reason}));
    }
}

#[test]
fn only_stop_is_a_way_to_succeed() {
    for reason in ["length", "refusal", "gave_up", "stalled", "timeout", "aborted", "success", ""] {
        let project = project!();

        let run =
            ask(&project, &format!("touch a; {}", link_end(reason, "Hm.")), &["--check", "true"]);

        run.ended("failed").has(json!({"reason": "stop_reason"}));
    }
}

#[test]
fn a_crash_is_explained_by_what_the_worker_last_complained_of() {
    let project = project!();

    let run = ask(&project, "echo \"ImportError: no module $((400 + 4))\" >&2; exit 1", &[]);

    assert_contains!(run.ended("failed").text("message"), "no module 404");
}

#[test]
fn a_final_event_counts_with_a_byte_order_mark_or_half_an_emoji() {
    for first in [
        r#"printf '\357\273\277{"type":"end","stopReason":"error","errorMessage":"Broke"}\r\n'"#,
        r#"printf '%s\n' '{"type":"end","stopReason":"error","errorMessage":"Broke \ud83d"}'"#,
    ] {
        let script = format!("{first}\n{}", link_end("stop", "Done."));

        assert_contains!(ask(&project!(), &script, &[]).ended("failed").text("message"), "Broke");
    }
}

#[test]
fn noise_on_the_link_is_ignored() {
    let project = project!();
    let script = [
        r"echo Loading...; echo; echo '[1, 2]'; echo '{'; printf '\377\376\n'".into(),
        printing(json!({"type": "from_the_future"})),
        printing(json!({"type": "next"})),
        "head -c 20000000 /dev/zero; echo; head -c 1000000 /dev/zero >&2".into(),
        link_end("stop", "Quiet now."),
    ];

    ask(&project, &script.join("\n"), &[]).ended("unverified").has(json!({"text": "Quiet now."}));
}

#[test]
fn a_worker_cannot_speak_for_the_supervisor_or_another_task() {
    let project = project!();
    let script = [
        printing(json!({"type": "check", "command": "false", "ok": true, "output": ""})),
        printing(json!({"type": "run_end", "verdict": "verified", "reason": "check_passed"})),
        printing(json!({"type": "message", "text": "Hello.", "task": "other", "seq": 0})),
        link_end("stop", "Done."),
    ];

    let run = ask(&project, &script.join("\n"), &["--check", "false", "--retries", "0"]);

    run.ended("failed");
    assert_eq!(run.find(json!({"type": "check", "ok": true})), []);
    run.event(json!({"type": "message"})).has(json!({"task": "main"}));
}

#[test]
fn a_worker_that_lingers_after_its_final_event_is_ended_and_keeps_its_result() {
    for project in each_tier!() {
        let (stop, sleep) = (link_end("stop", "Done."), project.sleeper());
        let script = format!("trap '' TERM; touch a; setsid {sleep} & {stop}; {sleep}");

        ask(&project, &script, &["--check", "test -e a"]).ended("verified");

        assert_eq!(project.survivors(), [""; 0]);
    }
}

#[test]
fn a_worker_that_dies_is_noticed_though_its_child_holds_the_link_open() {
    for project in each_tier!() {
        let run = ask(&project, &format!("{} & exit 0", project.sleeper()), &[]);

        run.task("main").has(json!({"stopReason": "crashed"}));
        assert_eq!(project.survivors(), [""; 0]);
    }
}

#[test]
fn a_worker_that_never_reads_a_huge_task_still_ends() {
    let project = project!();
    let command = json!(["sh", "-c", link_end("stop", "Unread.")]);
    project.configure(&format!("[workers.deaf]\nprotocol = \"ganger\"\ncommand = {command}"));

    let run = project.ganger_reading("word ".repeat(100_000), &["-p", "-", "--worker", "deaf"]);

    assert_eq!(run.ok().trim(), "Unread.");
}

#[test]
fn silence_is_a_stall_unless_a_tool_is_running() {
    let tool = printing(json!({"type": "tool_start", "callId": "1", "tool": "kiln", "args": {}}));
    for (before, limit, stop_reason) in [("true", "600", "stalled"), (&tool, "7", "timeout")] {
        let project = project!();
        let script = format!("{before}; {}", project.sleeper());

        let run = ask(&project, &script, &["--idle-timeout", "5", "--timeout", limit]);

        run.ended("failed");
        run.task("main").has(json!({"stopReason": stop_reason}));
    }
}

#[test]
fn a_worker_is_given_the_gateway_and_a_token_but_not_the_key() {
    let project = project!();
    let model = project.agent([]);
    let script = format!("env > env.txt; {}", link_end("stop", "Done."));

    ask(&project, &script, &["--no-review"]).ended("unverified");

    assert_contains!(project.read("env.txt"), "OPENAI_BASE_URL=http://", "OPENAI_API_KEY=");
    assert_lacks!(project.read("env.txt"), KEY, SECRET, model.url());
}
