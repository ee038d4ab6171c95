//! The gateway as agents meet it, over HTTP.

use std::time::Duration;

use futures_util::future::join_all;
use ganger_models::{FaultKind, Session};
use ganger_testkit::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::task::JoinHandle;

use crate::rig::{Rig, WIRES, budget, delta, model_at};

async fn send(
    session: &Session,
    token: &str,
    target: &str,
    body: &Value,
) -> (DuplexStream, JoinHandle<()>) {
    let (mut agent, gateway) = duplex(1 << 20);
    let (session, body) = (session.clone(), body.to_string());
    let serving = tokio::spawn(async move { session.serve(gateway).await });
    // HTTP/1.0 gets its answer without chunks.
    let head = format!("{target} HTTP/1.0\r\nAuthorization: Bearer {token}\r\nCookie: AGENTS-OWN");
    let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    agent.write_all(request.as_bytes()).await.unwrap();
    (agent, serving)
}

async fn exchange(session: &Session, token: &str, target: &str, body: &Value) -> (u16, String) {
    let mut answer = String::new();
    send(session, token, target, body).await.0.read_to_string(&mut answer).await.unwrap();
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
}

fn target(wire: &str) -> String {
    format!("POST /v1/{}?beta=true", wire.replace("chat", "chat/completions"))
}

/// A streamed request that offers a tool, with `more` on top.
fn request(wire: &str, more: Value) -> Value {
    let history = if wire == "responses" { "input" } else { "messages" };
    let mut body = json!({
        "model": "m", "stream": true, history: [{"role": "user", "content": "Hi."}],
        "tools": [{"type": "function", "name": "ls"}],
    });
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

pub(crate) async fn post(session: &Session, wire: &str, more: Value) -> (u16, String) {
    exchange(session, session.token(), &target(wire), &request(wire, more)).await
}

#[tokio::test]
async fn answers_pass_through_metered_on_every_wire() {
    for (wire, stream) in WIRES.into_iter().flat_map(|wire| [(wire, true), (wire, false)]) {
        let rig = Rig::new(wire, [read("a").saying("中").usage(20, 5)]);
        let session = rig.session();
        let (status, answer) = post(&session, wire, json!({"stream": stream})).await;
        assert_eq!((status, session.last_fault()), (200, None), "{wire} {answer}");
        assert_contains!(answer, "中", "read_file");
        assert_eq!(answer.contains("data: "), stream);
        let usage = session.usage();
        assert_eq!((usage.input, usage.output, usage.estimated), (20, 5, false), "{wire}");
        assert_eq!(rig.last().key(), Some(KEY));
        assert_lacks!(format!("{:?}", rig.last().headers), session.token(), "AGENTS-OWN");
    }
}

#[tokio::test]
async fn an_agent_gets_a_chunk_of_usage_only_if_it_asked_for_one() {
    let rig = Rig::new("chat", [say("Hi.")]);
    for asked in [true, false] {
        let options = json!({"stream_options": {"include_usage": asked}});
        let (_, answer) = post(&rig.session(), "chat", options).await;
        assert_eq!(
            (answer.contains("prompt_tokens"), answer.ends_with("[DONE]\n\n")),
            (asked, true)
        );
    }
}

#[tokio::test]
async fn only_this_attempts_token_and_only_the_model_endpoints_are_served() {
    let rig = Rig::new("chat", [say("Hi.")]);
    let (session, other, body) = (rig.session(), rig.session(), request("chat", json!({})));
    for token in [other.token(), KEY, ""] {
        assert_eq!(exchange(&session, token, &target("chat"), &body).await.0, 401);
    }
    for (target, status) in [
        ("POST /v1/files", 404),
        ("GET /v1/responses/resp_1", 404),
        ("POST /v1/chat/completions/../../files", 404),
        ("POST /v1/messages", 400),
        ("POST /v1/messages/count_tokens", 200),
        ("GET /v1/models", 200),
    ] {
        assert_eq!(exchange(&session, session.token(), target, &body).await.0, status, "{target}");
    }
    assert_eq!(rig.requests(), 0);
}

#[tokio::test]
async fn what_would_get_round_the_wall_or_the_budget_is_refused() {
    let rig = Rig::scripted(json!({}), |_| say("Hi."));
    let url = rig.server.url();
    let said = |part: Value| json!([{"role": "user", "content": [part]}]);
    for (wire, more, cause) in [
        ("chat", json!({"n": 8}), "several completions"),
        ("chat", json!({"web_search_options": {}}), "provider runs"),
        ("chat", json!({"messages": said(json!({"image_url": {"url": url}}))}), "URL"),
        ("messages", json!({"tools": [{"type": "web_fetch_20250910"}]}), "provider runs"),
        ("messages", json!({"mcp_servers": [{"url": url}]}), "provider runs"),
        (
            "messages",
            json!({"messages": said(json!({"source": {"type": "url", "url": url}}))}),
            "URL",
        ),
        (
            "responses",
            json!({"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]}),
            "provider runs",
        ),
        ("responses", json!({"input": said(json!({"file_url": url}))}), "URL"),
        ("responses", json!({"input": said(json!({"file_id": "file-1"}))}), "kept by the provider"),
        ("responses", json!({"previous_response_id": "resp_1"}), "kept by the provider"),
        (
            "responses",
            json!({"input": [{"type": "item_reference", "id": "m"}]}),
            "kept by the provider",
        ),
        ("responses", json!({"input": [{"id": "msg_1"}]}), "kept by the provider"),
    ] {
        let session = rig.session();
        let (status, answer) = post(&session, wire, more).await;
        assert!(session.last_fault().is_some());
        assert_eq!((status, rig.requests()), (400, 0), "{cause}");
        assert_contains!(answer, cause);
    }
}

#[tokio::test]
async fn tools_are_vetted_alike_when_they_repeat_and_afresh_when_they_change() {
    let rig = Rig::scripted(json!({}), |_| say("Hi."));
    let session = rig.session();
    let marked = json!({"tools": [{"name": "ls", "cache_control": {"ttl": "1h"}}]});
    for _ in 0..2 {
        assert_eq!(post(&session, "messages", marked.clone()).await.0, 200);
        assert_eq!(rig.last().body["tools"], json!([{"name": "ls", "cache_control": {}}]));
    }
    let remote = json!({"tools": [{"type": "web_fetch_20250910"}]});
    assert_eq!((post(&session, "messages", remote).await.0, rig.requests()), (400, 2));
}

#[tokio::test]
async fn inline_images_and_urls_that_are_only_data_pass() {
    let rig = Rig::scripted(json!({}), |_| say("Hi."));
    let content = json!([
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "tool_use", "input": {"url": rig.server.url()}},
    ]);
    let messages = json!([{"role": "user", "content": content}]);
    assert_eq!(post(&rig.session(), "messages", json!({"messages": messages})).await.0, 200);
    assert_eq!(rig.last().body["messages"], messages);
}

#[tokio::test]
async fn the_model_the_output_limit_and_the_price_class_are_the_gateways_to_choose() {
    let mut rig = Rig::scripted(json!({}), |_| say("Hi."));
    rig.terms.budget = budget(Some(15_000), None);
    let greedy = json!({
        "model": "dear", "max_tokens": 1_000_000_000, "service_tier": "priority", "store": true,
        "thinking": {"type": "enabled", "budget_tokens": 999_999},
        "system": [{"text": "Hi.", "cache_control": {"type": "ephemeral", "ttl": "1h"}}],
    });
    for wire in WIRES {
        post(&rig.session(), wire, greedy.clone()).await;
        let request = rig.last();
        assert!(request.body["thinking"]["budget_tokens"].as_u64() < request.output_limit());
        assert!(request.output_limit() < Some(15_000) && request.body["store"] != true);
        assert_lacks!(request.body.to_string(), "dear", "priority", "ttl");
    }
    assert_eq!(rig.requests(), 3);
}

#[tokio::test]
async fn the_gateway_knows_how_the_last_call_with_tools_really_ended() {
    for wire in WIRES {
        for (reply, kind) in [
            (say("All is done.").cut(), FaultKind::Passing),
            (say("I ha").finish("length"), FaultKind::Length),
            (say("No.").finish("content_filter"), FaultKind::Refusal),
            (http_error(400, "Bad"), FaultKind::Rejected),
        ] {
            let rig = Rig::new(wire, [reply, say("Fine.")]);
            let session = rig.session();
            let (_, answer) = post(&session, wire, json!({})).await;
            assert_eq!(answer.contains("broke off"), kind == FaultKind::Passing);
            post(&session, wire, json!({"tools": []})).await;
            assert_eq!(session.last_fault().map(|fault| fault.kind), Some(kind), "{wire}");
            post(&session, wire, json!({})).await;
            assert_eq!(session.last_fault(), None);
        }
    }
}

#[tokio::test]
async fn a_passing_fault_is_retried_before_the_agent_hears_of_it() {
    let rig = Rig::new("chat", [http_error(500, "Down"), http_error(429, "Busy"), say("Hi.")]);
    assert_eq!((post(&rig.session(), "chat", json!({})).await.0, rig.requests()), (200, 3));
}

#[tokio::test]
async fn what_asking_again_cannot_mend_halts_the_attempt() {
    let bad_key = Rig::new("chat", [http_error(401, format!("Bad key {KEY}"))]);
    let [mut poor, mut late] = [(); 2].map(|()| Rig::new("chat", [say("Hi.")]));
    (poor.terms.budget, late.terms.max_turns) = (budget(Some(100), None), 1);
    for (rig, kind, requests) in [
        (bad_key, FaultKind::BadKey, 1),
        (poor, FaultKind::Budget, 0),
        (late, FaultKind::Turns, 1),
        (Rig::new("chat", [http_error(500, "Down")]), FaultKind::Passing, 2),
        (Rig::new("chat", [say("So").cut()]), FaultKind::Passing, 2),
    ] {
        let session = rig.session();
        for _ in 0..3 {
            assert_lacks!(post(&session, "chat", json!({})).await.1, KEY);
        }
        assert_eq!((session.halted().await.kind, rig.requests()), (kind, requests));
    }
}

#[tokio::test]
async fn an_agent_that_leaves_in_the_middle_of_an_answer_is_charged_and_has_not_finished() {
    let rig = Rig::new("chat", [say("Half an answer").then_hang()]);
    let session = rig.session();
    let body = request("chat", json!({}));
    let (mut agent, serving) = send(&session, session.token(), &target("chat"), &body).await;
    agent.read_u8().await.unwrap();
    drop(agent);
    serving.await.unwrap();
    assert!(session.usage().estimated && session.last_fault().is_some());
}

/// Opens as the wire does, and fails before any content.
fn false_start(wire: &str) -> Reply {
    let limited = json!({"error": {"code": "rate_limit_exceeded", "message": "FALSE-START"}});
    sse(match wire {
        "chat" => [
            delta(json!({"role": "FALSE-START"})),
            json!({"choices": [], "error": {"code": 502, "message": "Down"}}),
        ],
        "messages" => [
            json!({"type": "message_start", "message": {"id": "FALSE-START"}}),
            json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
        ],
        _ => [
            json!({"type": "response.created", "response": {"id": "FALSE-START"}}),
            json!({"type": "response.failed", "response": limited}),
        ],
    })
}

#[tokio::test]
async fn a_fault_inside_a_200_is_retried_or_left_to_the_next_model_unless_content_came_first() {
    join_all(WIRES.map(|wire| async move {
        let retried = Rig::new(wire, [false_start(wire), say("Hi.")]);
        let mut replaced = Rig::new(wire, [false_start(wire)]);
        let spare = Model::start(|_| say("Hi."));
        replaced.terms.models.push(model_at(&spare.url(), "spare", json!({})));
        for rig in [retried, replaced] {
            let session = rig.session();
            let (status, answer) = post(&session, wire, json!({})).await;
            assert_eq!((status, session.last_fault(), rig.requests()), (200, None, 2), "{wire}");
            assert_lacks!(answer, "FALSE-START");
        }
    }))
    .await;
}

#[tokio::test]
async fn an_error_in_place_of_a_whole_answer_is_retried() {
    let error = http_error(200, json!({"error": {"code": 502, "message": "Down"}}));
    let rig = Rig::new("chat", [error, say("Hi.")]);
    let (status, _) = post(&rig.session(), "chat", json!({"stream": false})).await;
    assert_eq!((status, rig.requests()), (200, 2));
}

#[tokio::test]
async fn an_agent_gets_its_headers_while_the_model_still_thinks_in_silence() {
    let mut rig = Rig::new("chat", [hang()]);
    rig.terms.idle_timeout = Duration::from_hours(1000);
    let (session, body) = (rig.session(), request("chat", json!({})));
    let (mut agent, _serving) = send(&session, session.token(), &target("chat"), &body).await;
    let mut status = [0; 12];
    let mut reading = Box::pin(agent.read_exact(&mut status));
    while tokio::time::timeout(Duration::from_millis(5), &mut reading).await.is_err() {
        if rig.requests() > 0 {
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(5)).await;
            tokio::time::resume();
        }
    }
    assert_eq!((&status, rig.requests()), (b"HTTP/1.0 200", 1));
}

#[tokio::test]
async fn an_image_is_reserved_by_its_tokens_and_a_document_by_its_bytes() {
    let data = "A".repeat(400_000);
    let (url, source) = (format!("data:image/png;base64,{data}"), json!({"data": data}));
    let result = |part| json!({"type": "tool_result", "content": [part]});
    for (wire, part, status) in [
        ("chat", json!({"type": "image_url", "image_url": {"url": url}}), 200),
        ("messages", result(json!({"type": "image", "source": source})), 200),
        ("responses", json!({"type": "input_image", "image_url": url}), 200),
        ("messages", json!({"type": "document", "source": source}), 402),
    ] {
        let mut rig = Rig::new(wire, [say("A cat.").usage(2000, 5)]);
        rig.terms.budget = budget(Some(50_000), None);
        let field = if wire == "responses" { "input" } else { "messages" };
        let history = json!([{"role": "user", "content": [part]}]);
        assert_eq!(post(&rig.session(), wire, json!({field: history})).await.0, status, "{wire}");
        assert!(rig.server.requests().iter().all(|request| request.body[field] == history));
    }
}

#[tokio::test]
async fn the_output_limit_is_lowered_if_it_fills_the_window_and_a_long_prompt_is_the_agents() {
    let complaint = "This model's maximum context length is 16384 tokens.";
    let rig = Rig::scripted(json!({}), move |request| {
        match request.size as u64 / 4 + request.output_limit().unwrap() {
            ..=16_384 => say("Hi."),
            _ => http_error(400, complaint),
        }
    });
    let session = rig.session();
    for (words, status, requests) in
        [(10, 200, 2), (4000, 200, 3), (20_000, 400, 4), (1000, 200, 5)]
    {
        let messages = json!([{"role": "user", "content": "word ".repeat(words)}]);
        let answer = post(&session, "chat", json!({"messages": messages})).await;
        assert_eq!((answer.0, rig.requests()), (status, requests), "{words} {answer:?}");
    }
    assert!(rig.last().output_limit() > Some(14_000));
}

#[tokio::test]
async fn a_prompt_that_nearly_fills_a_large_window_still_gets_a_whole_answer() {
    let settings = json!({"context-window": 300_000, "output-limit": 16_000});
    let rig = Rig::scripted(settings, |_| say("Hi."));
    let messages = json!([{"role": "user", "content": "word ".repeat(170_000)}]);
    post(&rig.session(), "chat", json!({"messages": messages})).await;
    assert_eq!(rig.last().output_limit(), Some(16_000));
}
