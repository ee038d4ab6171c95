//! What goes back to the model, turn after turn.

use std::collections::HashSet;

use ganger_testkit::*;

use crate::rig::{
    Rig, WIRES, call_ids, catalog, converse, delta, finish, model_at, resumed, transcript,
};

#[tokio::test]
async fn each_request_only_adds_to_the_one_before() {
    for wire in WIRES {
        let rig = Rig::new(wire, [read("a").reasoning("Hm."), read("b"), read("c"), say("Done.")]);
        converse(&rig.session(), &mut transcript(), "text").await.unwrap();
        let bodies = rig.server.requests().into_iter().map(|request| request.body.to_string());
        let bodies =
            bodies.map(|body| body.replace(r#","cache_control":{"type":"ephemeral"}"#, ""));
        for pair in bodies.collect::<Vec<_>>().windows(2) {
            assert!(pair[1].starts_with(pair[0].strip_suffix("]}").unwrap()), "{pair:#?}");
        }
        let marks = rig.last().body.to_string().matches("cache_control").count();
        assert_eq!(marks, if wire == "messages" { 3 } else { 0 });
    }
}

#[tokio::test]
async fn opaque_chat_fields_go_back_unchanged_also_after_a_resume() {
    let signature = json!({"google": {"thought_signature": "SIGNED"}});
    let detail = |text, seal| json!([{"type": "reasoning.text", "index": 0, "text": text, "signature": seal}]);
    let reply = sse([
        delta(json!({"reasoning_content": "Let me ", "reasoning_details": detail("Let me ", "")})),
        delta(json!({"reasoning_content": "look.", "reasoning_details": detail("look.", "SEAL")})),
        delta(
            json!({"tool_calls": [{"id": "a", "function": {"name": "read", "arguments": "{}"}}]}),
        ),
        delta(json!({"tool_calls": [{"extra_content": signature}]})),
        finish("stop"),
    ]);
    let (rig, mut transcript) = (Rig::new("chat", [reply, say("Done.")]), transcript());
    rig.session().turn(&mut transcript).await.unwrap();
    rig.session().turn(&mut resumed(&mut transcript)).await.unwrap();
    let sent = &rig.last().body["messages"][2];
    assert_eq!(sent["reasoning_content"], "Let me look.");
    assert_eq!(sent["reasoning_details"], detail("Let me look.", "SEAL"));
    assert_eq!(sent["tool_calls"][0]["extra_content"], signature);
}

#[tokio::test]
async fn sealed_reasoning_goes_only_to_the_model_that_made_it() {
    for wire in ["messages", "responses"] {
        let mut rig = Rig::new(wire, [read("a").reasoning("THOUGHT"), say("Done.")]);
        let mut transcript = transcript();
        converse(&rig.session(), &mut transcript, "text").await.unwrap();
        assert_contains!(rig.last().body.to_string(), "sealed:THOUGHT");
        rig.terms.models = vec![model_at(&rig.server.url(), "other", json!({"wire": wire}))];
        rig.session().turn(&mut transcript).await.unwrap();
        assert_lacks!(rig.last().body.to_string(), "THOUGHT");
    }
}

#[tokio::test]
async fn responses_keeps_nothing_at_the_provider_and_gets_no_bare_id() {
    let output = json!([
        {"type": "reasoning", "id": "rs_BARE", "summary": []},
        {"type": "message", "id": "msg_BARE", "phase": "commentary", "content": [{"text": "So."}]},
        {"type": "function_call", "id": "fc_BARE", "call_id": "a", "name": "read", "arguments": "{}"},
    ]);
    let first = sse([json!({"type": "response.completed", "response": {"output": output}})]);
    let rig = Rig::new("responses", [first, say("Done.")]);
    converse(&rig.session(), &mut transcript(), "text").await.unwrap();
    let body = &rig.last().body;
    assert_eq!(
        (&body["store"], &body["include"][0]),
        (&json!(false), &json!("reasoning.encrypted_content"))
    );
    assert_eq!(body["input"][1]["phase"], "commentary");
    assert_lacks!(body.to_string(), "BARE");
}

#[tokio::test]
async fn calls_that_a_crash_left_open_are_answered_before_what_was_said_meanwhile() {
    for wire in WIRES {
        let rig = Rig::new(wire, [read("a").and(read("b")).and(read("c")), say("Done.")]);
        let mut transcript = transcript();
        let calls = rig.session().turn(&mut transcript).await.unwrap().calls;
        transcript.say("STEERING");
        transcript.answer(&calls[1].id, true, "SECOND");
        transcript.answer(&calls[1].id, true, "TWICE");
        transcript.answer("unknown", true, "STRAY");
        rig.session().turn(&mut resumed(&mut transcript)).await.unwrap();
        let request = rig.last();
        let interrupted: Vec<_> =
            request.results().iter().map(|r| r.contains("interrupted")).collect();
        assert_eq!(
            (interrupted, request.results()[1]),
            (vec![true, false, true], "SECOND"),
            "{wire}"
        );
        assert!(request.text().ends_with("STEERING"));
    }
}

#[tokio::test]
async fn a_broken_call_and_an_empty_reply_are_replayed_as_valid_ones() {
    for wire in WIRES {
        let rig = Rig::new(wire, [call_raw("read file!", r#"{"BROKEN":"#), say(""), say("Done.")]);
        let (session, mut transcript) = (rig.session(), transcript());
        converse(&session, &mut transcript, "").await.unwrap();
        session.turn(&mut transcript).await.unwrap();
        assert_lacks!(rig.last().body.to_string(), "BROKEN", "read file!", r#""""#, "[]");
    }
}

#[tokio::test]
async fn an_id_that_comes_again_is_run_and_paired_within_its_turn() {
    for wire in WIRES {
        let again = || read("a").with_id("list_dir:0");
        let rig = Rig::new(wire, [again(), again().and(again()), say("Done.")]);
        converse(&rig.session(), &mut transcript(), "text").await.unwrap();
        let request = rig.last();
        let (calls, results) = call_ids(&request);
        assert_eq!((&calls, calls[0]), (&results, "list_dir:0"), "{wire}");
        assert_eq!(calls.iter().collect::<HashSet<_>>().len(), 3);
    }
}

#[tokio::test]
async fn one_providers_ids_are_made_fit_for_another() {
    let mut transcript = transcript();
    let kimi = Rig::new("chat", [read("a").with_id("functions.read:0"), say("Done.")]);
    converse(&kimi.session(), &mut transcript, "text").await.unwrap();
    let mut claude = Rig::new("messages", [say("Done.")]);
    claude.terms.models = vec![model_at(&claude.server.url(), "c", json!({"wire": "messages"}))];
    claude.session().turn(&mut transcript).await.unwrap();
    assert_eq!(call_ids(&claude.last()), (vec!["call_1_0"], vec!["call_1_0"]));
    kimi.session().turn(&mut transcript).await.unwrap();
    assert_eq!(call_ids(&kimi.last()).1, ["functions.read:0"]);
}

#[tokio::test]
async fn reasoning_that_the_provider_will_not_take_back_is_left_out() {
    let stale = http_error(400, "messages.1.content.0: Invalid `signature` in `thinking` block");
    let rig = Rig::new("messages", [read("a").reasoning("THOUGHT"), stale, say("Done.")]);
    assert_eq!(converse(&rig.session(), &mut transcript(), "text").await.unwrap(), "Done.");
    assert_lacks!(rig.last().body.to_string(), "THOUGHT");
}

#[tokio::test]
async fn providers_that_insist_on_reasoning_get_a_stand_in_for_another_models_calls() {
    for (name, field) in [("gemini/g", "thought_signature"), ("deepseek/d", "reasoning_content")] {
        let mut rig = Rig::new("chat", [read("a").reasoning("THOUGHT"), say("Done.")]);
        let mut transcript = transcript();
        rig.session().turn(&mut transcript).await.unwrap();
        let settings = json!({"model": name, "base-url": rig.server.url()});
        let catalog = catalog(settings, json!({}), &[("GANGER_API_KEY", KEY)], &[]);
        rig.terms.models = vec![catalog.resolve(name).unwrap()];
        rig.session().turn(&mut transcript).await.unwrap();
        let body = rig.last().body.to_string();
        assert!(body.contains(field) && !body.contains("THOUGHT"), "{body}");
    }
}
