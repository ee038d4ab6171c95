//! What the gateway takes from an agent, and what it refuses.

use ganger_testkit::*;

use crate::agent::{exchange, post, request, target};
use crate::rig::Rig;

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
        ("responses", json!({"input": said(json!({"file_data": url}))}), "URL"),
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
        {"type": "document", "source": {"type": "text", "data": "httpx notes: none"}},
        {"type": "tool_use", "input": {"url": rig.server.url()}},
    ]);
    let messages = json!([{"role": "user", "content": content}]);
    assert_eq!(post(&rig.session(), "messages", json!({"messages": messages})).await.0, 200);
    assert_eq!(rig.last().body["messages"], messages);
}
