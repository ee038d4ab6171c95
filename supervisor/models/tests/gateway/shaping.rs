//! How an agent's request is fitted to its model and to the budget.

use ganger_testkit::*;

use crate::agent::{exchange, post};
use crate::rig::{Rig, WIRES, budget};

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

#[tokio::test]
async fn each_image_arrives_in_its_own_place_whatever_it_holds() {
    let rig = Rig::new("messages", [say("Cats.")]);
    let image = |data| json!({"type": "image", "source": {"data": data}});
    let content = ["AAAA", r#"","mcp_servers":"\"#, "AAAA", "BBBB"].map(image);
    let messages = json!([{"role": "user", "content": content}]);
    post(&rig.session(), "messages", json!({"messages": messages})).await;
    assert_eq!(rig.last().body["messages"], messages);
}

#[tokio::test]
async fn thinking_options_are_dropped_only_for_a_fallback_that_refuses_them() {
    let picky = |request: &Request| match request.body.to_string().contains("OPTION") {
        true => http_error(400, "Unknown parameter"),
        false => say("Hi."),
    };
    for (wire, options) in [
        ("chat", json!({"reasoning_effort": "OPTION"})),
        ("messages", json!({"thinking": {"type": "OPTION"}})),
        ("messages", json!({"output_config": {"effort": "OPTION"}})),
        ("responses", json!({"reasoning": {"effort": "OPTION"}})),
    ] {
        let [mut first, second] = [(); 2].map(|()| Rig::scripted(json!({}), picky));
        first.terms.models.extend(second.terms.models.clone());
        let session = first.session();
        for requests in [2, 3] {
            let (status, _) = post(&session, wire, options.clone()).await;
            assert_eq!((status, first.requests(), second.requests()), (200, 1, requests));
        }
        assert_contains!(first.notices(), "without the agent's thinking options");
    }
}

#[tokio::test]
async fn an_output_limit_with_no_room_for_thinking_turns_it_off() {
    for (limit, thinks) in [(1024, false), (1025, true)] {
        let rig = Rig::scripted(json!({"output-limit": limit}), |_| say("Hi."));
        let thinking = json!({"thinking": {"type": "enabled", "budget_tokens": 4000}});
        post(&rig.session(), "messages", thinking).await;
        assert_eq!(rig.last().body.get("thinking").is_some(), thinks);
    }
}

#[tokio::test]
async fn an_image_is_not_counted_by_its_bytes() {
    let session = Rig::new("messages", [say("Hi.")]).session();
    let image = json!({"type": "image", "source": {"data": "A".repeat(400_000)}});
    let body = json!({"messages": [{"role": "user", "content": [image]}]});
    let (_, answer) =
        exchange(&session, session.token(), "POST /v1/messages/count_tokens", &body).await;
    let tokens = answer.parse::<Value>().unwrap()["input_tokens"].as_u64().unwrap();
    assert!((1000..6000).contains(&tokens), "{tokens}");
}
