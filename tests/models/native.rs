//! The native worker and its provider.

use std::sync::atomic::{AtomicUsize, Ordering};

use ganger_testkit::*;

#[test]
fn a_providers_own_key_selects_it_and_its_wire() {
    for (variable, wire) in [
        ("DEEPSEEK_API_KEY", Wire::Chat),
        ("ANTHROPIC_API_KEY", Wire::Messages),
        ("OPENAI_API_KEY", Wire::Responses),
    ] {
        let project = project!();
        let model =
            project.agent([write("a.txt", "中文\n").reasoning("Easy."), shell("cat a.txt")]);
        project.unset_env("GANGER_MODEL").unset_env("GANGER_API_KEY").set_env(variable, KEY);

        let end = project.ask(&["--check", "test -s a.txt"]).ended("verified");

        let last = model.last(Role::Worker);
        assert_eq!((last.wire, last.key()), (wire, Some(KEY)));
        assert_contains!(last.results()[1], "中文");
        assert!(end["usage"]["cost"].as_f64() > Some(0.0));
    }
}

#[test]
fn a_bad_key_fails_the_whole_run_at_once_and_is_kept_nowhere() {
    let project = project!();
    let model = project.model(|_| http_error(401, format!("Incorrect API key: {KEY}")));
    let tasks = (0..8).map(|n| json!({"id": format!("t{n}"), "prompt": "Work."})).collect();

    let run = project.run_plan(tasks, &["--jobs", "2"]);

    assert_contains!(run.ended("failed").text("message"), "GANGER_API_KEY");
    assert!(model.requests().len() <= 2);
    assert_lacks!(run.stdout() + &run.stderr(), KEY);
    project.sh(r#"! grep -rF "$GANGER_API_KEY" "$GANGER_HOME""#);
}

#[test]
fn a_server_that_is_not_running_is_named_with_the_fix() {
    let project = project!();
    project.agent([]);
    let url = format!("http://127.0.0.1:{}/v1", unused_port());

    let end = project.ask(&["--base-url", &url]).ended("failed");

    assert_contains!(end.text("message"), url, "base-url");
}

#[test]
fn a_spent_quota_pauses_the_run_and_a_resume_goes_on() {
    let project = project!();
    let quota =
        http_error(429, json!({"error": {"code": "insufficient_quota", "message": "Pay."}}));
    let model = project.model(in_order([write("a.txt", "a"), quota, say("Done.")]));

    project.ask(&["--no-review"]).ended("paused").has(json!({"reason": "quota"}));
    project.ganger(&["resume", "--json"]).ended("unverified").has(json!({"changed": ["a.txt"]}));

    assert_eq!(model.last(Role::Worker).results().len(), 1);
}

#[test]
fn a_wait_for_quota_may_be_longer_than_the_attempts_timeout() {
    let project = project!();
    project.model(|_| http_error(402, "Pay.").retry_after(3600));

    let run = project.ask(&["--wait-for-quota", "6s", "--timeout", "5s"]);

    run.ended("paused").has(json!({"reason": "quota"}));
}

#[test]
fn a_second_model_finishes_what_the_first_could_not() {
    let project = project!();
    project.model(|request| match (request.body["model"].as_str(), request.turn) {
        (Some("first"), 0) => write("a.txt", "a"),
        (Some("first"), _) => http_error(503, "Down"),
        _ => say("Finished by the second."),
    });
    let models = "openai-compatible/first,openai-compatible/second";

    let run = project.ask(&["--model", models, "--model-retries", "0", "--no-review"]);

    run.ended("unverified").has(json!({"text": "Finished by the second.", "changed": ["a.txt"]}));
}

#[test]
fn a_model_that_only_thinks_of_calls_is_nudged_and_then_fails() {
    let project = project!();
    let model = project.model(|_| say("").reasoning("<tool_call>read_file</tool_call>"));

    project.ask(&["--no-review", "--retries", "0"]).ended("failed");

    assert!((2..10).contains(&model.requests().len()));
}

#[test]
fn a_task_of_400_turns_finishes_in_a_window_of_16000_tokens() {
    let (project, turns) = (project!(), AtomicUsize::new(0));
    let model = project.model(move |request| {
        assert!(request.size as u64 / 4 + request.output_limit().unwrap() <= 16_000);
        assert!(request.heard(PROMPT));
        if request.tools.is_empty() {
            return say("So far: wrote some files.");
        }
        match turns.fetch_add(1, Ordering::Relaxed) {
            n @ ..400 => write(&format!("out/{n}.txt"), &format!("line {n}\n").repeat(40)),
            _ => say("Done."),
        }
    });

    let check = "test $(ls out | wc -l) = 400";
    project.ask(&["--context-window", "16000", "--check", check]).ended("verified");

    assert!(model.last(Role::Worker).heard("So far: wrote some files."));
}

#[test]
fn credentials_in_a_url_are_kept_nowhere_and_a_resume_asks_for_them() {
    let project = project!();
    let quota = http_error(402, "Pay.");
    let model = project.model(in_order([quota.clone(), quota, say("Done.")]));
    let url = model.url().replace("//", "//me:hunter2@") + "?key=hunter2";
    project.set_env("GANGER_WEB_SEARCH", &model.url().replace("//", "//me:hunter2@"));

    project.ask(&["--no-review", "--base-url", &url]).ended("paused");

    project.ganger(&["resume"]).refused(&["give --base-url"]);
    project.ganger(&["resume", "--json", "--base-url", &url]).ended("paused");
    project.set_env("GANGER_BASE_URL", &url);
    project.ganger(&["resume", "--json"]).ended("unverified");
    assert_lacks!(project.ganger(&["show"]).ok(), "hunter2");
    project.sh(r#"! grep -r hunter2 "$GANGER_HOME""#);
}

#[test]
fn the_endpoint_beside_a_configs_model_is_not_sent_another_providers_calls() {
    let project = project!();
    let [usual, other] = [(); 2].map(|()| Model::start(|_| say("Done.")));
    let (usual_url, other_url) = (usual.url(), other.url());
    project.configure(&format!(
        "model = 'openai-compatible/x'\nbase-url = {usual_url:?}\n[providers.corp]\nbase-url = {other_url:?}"
    ));

    for model in ["corp/big", "openai-compatible/y"] {
        project.ask(&["--model", model]).ended("unverified");
    }

    assert_eq!([usual, other].map(|it| it.last(Role::Worker).body["model"].clone()), ["y", "big"]);
}

#[test]
fn a_resume_with_another_provider_leaves_the_old_endpoint_behind() {
    for layer in ["config", "plan", "flags"] {
        let project = project!();
        let old = project.model(|_| http_error(402, "Pay."));
        let new = Model::start(in_order([http_error(402, "Pay."), say("Done.")]));
        let (old_url, new_url) = (old.url(), new.url());
        project.unset_env("GANGER_BASE_URL");
        let mut plan = json!({"tasks": [{"id": "a", "prompt": "Hi."}]});
        let mut flags = vec![];
        match layer {
            "plan" => (plan["base-url"], plan["output-limit"]) = (json!(old_url), json!(777)),
            "flags" => flags = vec!["--base-url", &old_url, "--output-limit", "777"],
            _ => {
                _ = project
                    .configure(&format!("model = 'openai-compatible/x'\nbase-url = {old_url:?}"))
            }
        }
        project.configure(&format!("[providers.corp]\nbase-url = {new_url:?}"));
        let plan = project.outside.write("plan.json", plan.to_string());
        project.ganger(&[&["run", &plan, "--json"], &flags[..]].concat()).ended("paused");

        project.ganger(&["resume", "--json", "--model", "openai-compatible/y"]).ended("paused");
        project.ganger(&["resume", "--json", "--model", "corp/big"]).ended("paused");
        project.ganger(&["resume", "--json"]).ended("unverified");

        assert_eq!((old.requests().len(), new.requests().len()), (2, 2), "{layer}");
        assert_ne!(new.last(Role::Worker).output_limit(), Some(777));
    }
}
