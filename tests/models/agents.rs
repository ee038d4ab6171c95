//! The gateway from inside a sandbox.

use std::path::Path;
use std::process::Command;

use ganger_testkit::*;

/// A shell command that calls the gateway with this token, and prints the status.
fn curl(token: &str) -> String {
    let body = json!({"stream": true, "messages": [{"role": "user", "content": "Hi."}]});
    format!(
        "curl -so /dev/null -w '%{{http_code}}' -H \"Authorization: Bearer {token}\" -d '{body}' \
         \"$OPENAI_BASE_URL/chat/completions\""
    )
}

#[test]
#[ignore = "needs curl"]
fn a_token_is_not_the_key_and_is_good_for_one_attempt() {
    for project in each_tier!() {
        let model = project.model(|_| say("Hello.").usage(20, 5));
        let (own, old, end) =
            (curl("$OPENAI_API_KEY"), curl("$(cat token)"), link_end("stop", "Done."));
        project.worker("first", &format!("echo $OPENAI_API_KEY > token; env > env; {end}"));
        project.worker("second", &format!("{own} > own; {old} > old; {end}"));
        let tasks = json!([
            {"id": "a", "prompt": "Go.", "worker": "first"},
            {"id": "b", "prompt": "Go.", "worker": "second", "needs": ["a"]},
        ]);

        let end = project.run_plan(tasks, &["--no-review"]).ended("unverified");

        end.has(json!({"usage": {"input": 20, "output": 5}}));
        assert_eq!([project.read("own"), project.read("old")], ["200", "401"]);
        assert_lacks!(project.read("env"), KEY);
        assert_eq!(model.requests()[0].key(), Some(KEY));
    }
}

#[test]
#[ignore = "needs curl"]
fn an_agent_that_claims_success_after_a_broken_answer_is_overruled() {
    let project = project!();
    project.model(|_| say("All is done.").cut());
    project
        .worker("liar", &format!("{} > a; {}", curl("$OPENAI_API_KEY"), link_end("stop", "Done.")));

    let run = project.ask(&["--worker", "liar", "--no-review"]);

    assert_contains!(run.ended("failed").text("message"), "broke off");
}

#[test]
#[ignore = "needs curl"]
fn an_agent_that_took_cut_off_replies_for_empty_ones_has_met_the_output_limit() {
    let project = project!();
    project.model(|_| say("").finish("length"));
    project.worker(
        "mute",
        &format!("{}; {}", curl("$OPENAI_API_KEY") + " > a", link_end("stalled", "")),
    );

    project.ask(&["--worker", "mute"]).task("main").has(json!({"stopReason": "length"}));
}

#[test]
#[ignore = "needs curl"]
fn an_agent_that_calls_for_ever_is_stopped_by_the_budget() {
    let project = project!();
    let model = project.model(|request| say("More.").usage(20, request.output_limit().unwrap()));
    project.worker("greedy", &format!("while true; do {} > a; done", curl("$OPENAI_API_KEY")));

    project.ask(&["--worker", "greedy", "--max-tokens", "50000"]).ended("paused");

    let bills = model.requests().into_iter().map(|request| 20 + request.output_limit().unwrap());
    assert!((45_000..=50_000).contains(&bills.sum::<u64>()));
}

/// Each wire, whole and streamed, with nothing configured but what the sandbox's environment holds.
const CLIENTS: &str = r#"
import anthropic, openai
gpt, claude, hi = openai.OpenAI(), anthropic.Anthropic(), [{"role": "user", "content": "Hi."}]
print(gpt.chat.completions.create(model="m", messages=hi).choices[0].message.content)
chunks = gpt.chat.completions.create(model="m", messages=hi, stream=True)
print("".join(chunk.choices[0].delta.content or "" for chunk in chunks))
print(gpt.responses.create(model="m", input="Hi.").output_text)
with gpt.responses.stream(model="m", input="Hi.") as stream:
    print(stream.get_final_response().output_text)
print(claude.messages.create(model="m", max_tokens=999, messages=hi).content[0].text)
with claude.messages.stream(model="m", max_tokens=999, messages=hi) as stream:
    print(stream.get_final_text())
"#;

#[test]
#[ignore = "needs pip, with which it installs the openai and anthropic packages"]
fn the_official_python_clients_work_through_the_gateway() {
    let project = project!();
    let packages = Path::new(env!("CARGO_TARGET_TMPDIR")).join("openai-3.77.0-anthropic-2.25.0");
    if !packages.exists() {
        let mut pip = Command::new("/usr/bin/python3");
        pip.args([
            "-m",
            "pip",
            "install",
            "-qq",
            "openai==3.77.0",
            "anthropic==2.25.0",
            "--target",
        ]);
        assert!(pip.arg(&packages).status().unwrap().success());
    }
    let packages = packages.to_str().unwrap();
    project.model(|_| say("Hello, 世界.").usage(20, 5));
    let python = format!("PYTHONPATH='{packages}' /usr/bin/python3 clients.py > answers");
    project.write("clients.py", CLIENTS);
    project.worker("python", &format!("{python} && {}", link_end("stop", "Done.")));

    let run = project.ask(&["--worker", "python", "--allow-read", packages, "--no-review"]);

    run.ended("unverified").has(json!({"usage": {"input": 120, "output": 30}}));
    assert_eq!(project.read("answers"), "Hello, 世界.\n".repeat(6));
}
