//! The real pi, in both of its generations.

use super::*;

fn with_each_pi() -> [Project; 2] {
    [Peer::PI_0, Peer::PI].map(|peer| {
        let project = project!();
        project.add_peer(peer).set_env("GANGER_WORKER", "pi");
        project
    })
}

fn bash(command: &str) -> Reply {
    call("bash", json!({"command": command}))
}

#[test]
#[ignore = "needs pi"]
fn its_work_lands_on_every_wire_and_it_never_holds_the_key() {
    for project in with_each_pi() {
        for wire in ["chat", "messages", "responses"] {
            let look = format!("env; cat $PI_CODING_AGENT_DIR/*.json; echo hi > {wire}");
            let model = project.agent([bash(&look), say("Written.")]);

            let run = once(&project, &["--wire", wire]);

            run.ended("unverified").has(json!({"changed": [wire], "text": "Written."}));
            let request = model.last(Role::Worker);
            assert_eq!(request.key(), Some(KEY));
            assert_contains!(request.results()[0], r#""apiKey""#, r#""httpIdleTimeoutMs":0"#);
            assert_lacks!(request.text(), KEY, SECRET);
            assert!(!project.home.has(".pi"));
        }
    }
}

#[test]
#[ignore = "needs pi"]
fn later_attempts_read_its_compiled_code_and_cannot_change_it() {
    for project in each_tier!() {
        project.add_peer(Peer::PI).set_env("GANGER_WORKER", "pi");
        let compiled = Gate::closed();
        project.agent([say("Done.").after(&compiled)]);
        let first = project.start_ask(&[]);
        first.wait_until("the cache", || {
            let is_ready = |path: &String| path.starts_with("compiled/") && !path.contains("draft");
            project.state.tree().keys().any(|it| is_ready(it) && it.contains("node-compile-cache"))
        });
        compiled.open();
        first.ended("unverified");

        let look =
            "cd ${TMPDIR:-/tmp}/node-compile-cache/v* && echo $(ls | wc -l) files; touch new";
        let model = project.agent([bash(look)]);
        once(&project, &[]).ended("unverified");

        let seen = model.last(Role::Worker).results()[0].to_owned();
        assert_contains!(seen, " files", "cannot touch");
        assert!(!seen.starts_with("0 files"), "{seen}");
    }
}

#[test]
#[ignore = "needs pi"]
fn it_exits_0_after_a_fault_but_nothing_lands() {
    for project in with_each_pi() {
        for (fault, reason) in [
            (http_error(401, "The key is wrong."), "error"),
            (say("I have fini").finish("length"), "length"),
            (say("All done.").cut(), "error"),
        ] {
            project.agent([bash("touch a"), fault]);

            let run = once(&project, &["--check", "true"]);

            run.task("main").has(json!({"verdict": "failed", "stopReason": reason}));
            assert!(!project.has("a"));
        }
    }
}

#[test]
#[ignore = "needs pi"]
fn a_read_only_task_gets_only_its_reading_tools() {
    for project in with_each_pi() {
        let model = project.agent([]);

        project
            .run_plan(json!([{"id": "a", "prompt": "Look.", "writes": []}]), &[])
            .ended("unverified");

        assert_eq!(model.last(Role::Worker).tools, ["read", "grep", "find", "ls"]);
    }
}

#[test]
#[ignore = "needs pi"]
fn steering_reaches_it_in_the_same_conversation() {
    for project in with_each_pi() {
        let model = project.model(|request| match request.heard("Turn left.") {
            true => say("Turned."),
            false => bash(&format!("sleep 0.1; echo {}", request.turn)),
        });
        let run = project.start_ask(&["--no-review"]);
        run.event(json!({"type": "tool_end"}));

        project.ganger(&["steer", &run.id(), "main", "Turn left."]).ok();

        run.ended("unverified").has(json!({"text": "Turned."}));
        let request = model.last(Role::Worker);
        assert!(request.heard(PROMPT) && request.turn > 0);
    }
}

#[test]
#[ignore = "needs pi"]
fn it_shows_an_image_to_a_model_that_can_see() {
    const DOT: &str = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";
    for project in with_each_pi() {
        project.sh(&format!("echo {DOT} | base64 -d > dot.gif"));
        let model = project.agent([call("read", json!({"path": "dot.gif"}))]);

        once(&project, &["--model", "openai-compatible/gpt-5"]).ended("unverified");

        assert_contains!(model.last(Role::Worker).body.to_string(), "data:image/");
    }
}
