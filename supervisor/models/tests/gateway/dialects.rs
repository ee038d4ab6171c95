//! What single providers do their own way.

use ganger_models::FaultKind;
use ganger_testkit::*;

use crate::agent::post;
use crate::rig::{Rig, WIRES, delta, finish};

/// A history as an agent sends it back that keeps nothing but the calls.
fn bare_calls(ids: &[&str]) -> Value {
    let turn = |id| json!({"role": "assistant", "tool_calls": [{"id": id, "type": "function"}]});
    json!({"messages": Value::from_iter(ids.iter().map(turn))})
}

#[tokio::test]
async fn gemini_gets_back_the_signatures_that_an_agent_dropped_and_no_other_model_does() {
    let extra = json!({"google": {"thought_signature": "SEAL"}});
    let call = json!({"id": "own", "function": {"name": "ls"}, "extra_content": extra});
    let signed = sse([delta(json!({"tool_calls": [call]})), finish("tool_calls")]);
    let mut rig = Rig::new("chat", [signed, http_error(400, "No")]).playing("gemini/gemini-3");
    let spare = Rig::new("chat", [say("Hi.")]);
    rig.terms.models.extend(spare.terms.models.clone());
    let session = rig.session();
    post(&session, "chat", json!({})).await;

    post(&session, "chat", bare_calls(&["own", "other"])).await;

    let extra_of =
        |n: usize| rig.last().body["messages"][n]["tool_calls"][0]["extra_content"].clone();
    assert_eq!(extra_of(0), extra);
    assert_contains!(extra_of(1).to_string(), "skip_thought_signature_validator");
    assert_lacks!(spare.last().body.to_string(), "extra_content");
}

#[tokio::test]
async fn deepseek_gets_a_stand_in_only_for_reasoning_that_an_agent_dropped() {
    let rig = Rig::new("chat", [say("Hi.")]).playing("deepseek/deepseek-flash");
    let mut history = bare_calls(&["a", "b"]);
    history["messages"][0]["reasoning_content"] = "Kept.".into();
    post(&rig.session(), "chat", history).await;
    let sent = [0, 1].map(|n| rig.last().body["messages"][n]["reasoning_content"].clone());
    assert_eq!(sent, ["Kept.", " "]);
}

#[tokio::test]
async fn qwen_gets_a_limit_that_counts_reasoning_where_the_model_takes_one() {
    for (id, takes_it) in [("qwen3.7-plus", true), ("qwen3.6-max", false), ("qwen-plus", false)] {
        let rig = Rig::new("chat", [say("Hi.")]).playing(&format!("qwen/{id}"));
        let asked = json!({"max_tokens": 4000, "reasoning_effort": "medium"});
        post(&rig.session(), "chat", asked).await;
        let fields = ["max_completion_tokens", "thinking_budget", "max_tokens", "reasoning_effort"];
        let sent = Value::from_iter(fields.map(|field| rig.last().body[field].clone()));
        let (newer, older) = (json!([4000, 3000, null, null]), json!([null, null, 4000, "medium"]));
        assert_eq!(sent, if takes_it { newer } else { older }, "{id}");
    }
}

#[tokio::test]
async fn a_server_that_asks_for_the_newer_name_of_the_output_limit_gets_it_from_then_on() {
    let complaint = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.";
    let rig = Rig::scripted(json!({}), move |request| match request.body.get("max_tokens") {
        Some(_) => http_error(400, complaint),
        None => say("Hi."),
    });
    for requests in [2, 3] {
        assert_eq!((&*rig.turn().await.unwrap().text, rig.requests()), ("Hi.", requests));
    }
}

#[tokio::test]
async fn mistrals_lists_of_content_are_text_and_reasoning() {
    let text = |text| json!({"type": "text", "text": text});
    let parts = json!([{"type": "thinking", "thinking": [text("Hm.")]}, text("Do")]);
    let events =
        [delta(json!({"content": parts})), delta(json!({"content": "ne."})), finish("stop")];
    let reply = Rig::new("chat", [sse(events)]).turn().await.unwrap();
    assert_eq!((&*reply.text, &*reply.reasoning), ("Done.", "Hm."));
}

#[tokio::test]
async fn a_call_that_the_server_could_not_parse_is_asked_for_again() {
    for reason in ["tool_calls", "function_call_filter: MALFORMED_FUNCTION_CALL"] {
        let lost = sse([delta(json!({"content": "I will write it."})), finish(reason)]);
        assert_eq!(Rig::new("chat", [lost, say("Again.")]).turn().await.unwrap().text, "Again.");
    }
}

#[tokio::test]
async fn a_limit_for_a_minute_is_waited_out_though_it_is_called_a_quota() {
    let message = "Allocated quota exceeded, see model-studio/error-code#token-limit";
    let error = json!({"error": {"code": "insufficient_quota", "message": message}});
    let rig = Rig::new("chat", [http_error(429, error), say("Fine.")]);
    assert_eq!(rig.turn().await.unwrap().text, "Fine.");
}

#[tokio::test]
async fn openais_spend_limits_are_a_spent_quota_also_where_a_stream_gives_only_their_code() {
    for code in ["project_spend_limit_exceeded", "credit_balance_exhausted"] {
        let error = sse([json!({"type": "error", "code": code, "message": "No."})]);
        let rig = Rig::new("responses", [error, say("Asked again.")]);
        assert_eq!(rig.turn().await.unwrap_err().kind, FaultKind::Quota, "{code}");
    }
}

#[tokio::test]
async fn a_request_too_large_for_a_minute_is_made_smaller_also_when_a_stream_says_so() {
    let error = json!({"code": "rate_limit_exceeded", "message": "Request too large for gpt-5"});
    let rig = Rig::new("responses", [sse([json!({"type": "error", "error": error})]), say("Hi.")]);
    rig.turn().await.unwrap();
    assert!(rig.last().output_limit() < rig.server.requests()[0].output_limit());
}

#[tokio::test]
async fn openrouters_errors_name_what_the_provider_behind_it_said() {
    let raw = json!({"error": {"message": "THE-CAUSE"}}).to_string();
    let error = json!({"error": {"code": 400, "message": "It failed", "metadata": {"raw": raw}}});
    for reply in [http_error(400, error.clone()), sse([error])] {
        let fault = Rig::new("chat", [reply]).turn().await.unwrap_err();
        assert_contains!(fault.message, "It failed: THE-CAUSE");
    }
}

#[tokio::test]
async fn a_web_page_is_a_wrong_address_but_events_that_are_called_html_are_read() {
    let html = |reply: Reply| Rig::new("chat", [reply.header("content-type", "text/html")]);
    let rig = html(raw(["<!doctype html>\n<p>Welcome"]));
    let fault = rig.turn().await.unwrap_err();
    assert_eq!((fault.kind, rig.requests(), rig.spent().tokens()), (FaultKind::Rejected, 1, 0));
    assert_contains!(fault.message, "web page", "base-url");
    assert_eq!(html(say("Hi.")).turn().await.unwrap().text, "Hi.");
}

#[tokio::test]
async fn kimis_first_count_gives_way_when_the_whole_prompt_was_cached() {
    let first = json!({"input_tokens": 4096, "cache_read_input_tokens": 0});
    let last = json!({"input_tokens": 0, "cache_read_input_tokens": 4096, "output_tokens": 5});
    let events = [
        json!({"type": "message_start", "message": {"usage": first}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": last}),
    ];
    let rig = Rig::new("messages", [sse(events)]);
    rig.turn().await.unwrap();
    assert_eq!((rig.spent().input, rig.spent().cache_read), (0, 4096));
}

#[tokio::test]
async fn openrouter_is_charged_what_it_bills_and_no_other_provider_is() {
    let openrouter = "openrouter/anthropic/claude-sonnet-5.5";
    for wire in WIRES {
        for (name, own_key, dollars) in
            [(Some(openrouter), false, 0.5), (Some(openrouter), true, 0.75), (None, false, 0.003)]
        {
            let usage = json!({
                "prompt_tokens": 1000, "completion_tokens": 100,
                "input_tokens": 1000, "output_tokens": 100,
                "cost": 0.5, "is_byok": own_key, "cost_details": {"upstream_inference_cost": 0.25},
            });
            // A whole answer on any wire.
            let answer = json!({
                "choices": [{"finish_reason": "stop"}], "stop_reason": "end_turn",
                "status": "completed", "usage": usage,
            });
            let mut rig = Rig::new(wire, [sse([answer])]);
            if let Some(name) = name {
                rig = rig.playing(name);
            }
            post(&rig.session(), wire, json!({})).await;
            let spent = rig.spent();
            assert!((spent.cost.unwrap() - dollars).abs() < 1e-9, "{wire} {name:?} {spent:?}");
        }
    }
}
