//! Decoding what providers really send.

use std::time::Duration;

use ganger_models::{FaultKind, Report};
use ganger_protocol::link::Finish;
use ganger_testkit::*;

use crate::rig::{Rig, WIRES, delta, finish};

/// The tools and arguments that these deltas of the chat wire add up to.
async fn calls_of(deltas: Value) -> Value {
    let deltas = deltas.as_array().unwrap().iter().map(|call| delta(json!({"tool_calls": [call]})));
    let reply = Rig::new("chat", [sse(deltas.chain([finish("stop")]))]).turn().await.unwrap();
    reply.calls.into_iter().map(|call| json!([call.tool, call.args.unwrap()])).collect()
}

#[tokio::test]
async fn every_wire_gives_reasoning_text_calls_and_usage() {
    for wire in WIRES {
        let tokens = Tokens { input: 7, output: 5, cache_read: 12, cache_write: 0 };
        let reply = read("中.txt").and(shell("ls")).saying("Looking.").reasoning("Hmm.");
        let rig = Rig::new(wire, [reply.tokens(tokens)]);
        let reply = rig.turn().await.unwrap();
        assert_eq!((&*reply.text, &*reply.reasoning), ("Looking.", "Hmm."), "{wire}");
        let args: Vec<_> = reply.calls.into_iter().map(|call| call.args.unwrap()).collect();
        assert_eq!(args, [json!({"path": "中.txt"}), json!({"command": "ls"})]);
        let streamed = rig.reports().into_iter().filter_map(|report| match report {
            Report::Text(delta) | Report::Reasoning(delta) => Some(delta),
            _ => None,
        });
        assert_eq!(streamed.collect::<String>(), "Hmm.Looking.");
        let spent = rig.spent();
        assert_eq!((spent.input, spent.output, spent.cache_read), (7, 5, 12), "{wire}");
        assert!((spent.cost.unwrap() * 1e6 - 66.4).abs() < 1e-6 && !spent.estimated);
        assert_eq!(rig.last().key(), Some(KEY));
    }
}

#[tokio::test]
async fn deltas_with_no_index_join_by_id_or_else_the_open_call() {
    let calls = calls_of(json!([
        {"id": "a", "function": {"name": "read", "arguments": "{\"n\""}},
        {"id": "b", "function": {"name": "list", "arguments": "{\"n\""}},
        {"function": {"arguments": ":2}"}},
        {"id": "a", "function": {"arguments": ":1}"}},
    ]));
    assert_eq!(calls.await, json!([["read", {"n": 1}], ["list", {"n": 2}]]));
}

#[tokio::test]
async fn a_new_id_opens_a_new_call_even_under_the_same_index() {
    let calls = calls_of(json!([
        {"index": 0, "id": "a", "function": {"name": "read", "arguments": "{\"n\":1}"}},
        {"index": 0, "id": "b", "function": {"name": "read", "arguments": "{\"n\""}},
        {"index": 0, "id": "", "function": {"arguments": ":2}"}},
    ]));
    assert_eq!(calls.await, json!([["read", {"n": 1}], ["read", {"n": 2}]]));
}

#[tokio::test]
async fn interleaved_calls_that_share_an_id_are_told_apart_by_index() {
    let calls = calls_of(json!([
        {"index": 0, "id": "a", "function": {"name": "read", "arguments": "{\"n\""}},
        {"index": 1, "id": "a", "function": {"name": "read", "arguments": "{\"n\""}},
        {"index": 0, "id": "a", "function": {"arguments": ":1}"}},
        {"index": 1, "function": {"arguments": ":2}"}},
    ]));
    assert_eq!(calls.await, json!([["read", {"n": 1}], ["read", {"n": 2}]]));
}

#[tokio::test]
async fn whole_calls_with_neither_id_nor_index_stay_apart() {
    let calls = calls_of(json!([
        {"id": "", "function": {"name": "read", "arguments": "{\"n\":1}"}},
        {"id": "", "function": {"name": "read", "arguments": {"n": 2}}},
    ]));
    assert_eq!(calls.await, json!([["read", {"n": 1}], ["read", {"n": 2}]]));
}

#[tokio::test]
async fn a_name_that_every_chunk_repeats_is_not_doubled() {
    let calls = calls_of(json!([
        {"index": 0, "id": "a", "function": {"name": "read", "arguments": "{"}},
        {"index": 0, "function": {"name": "read", "arguments": "}"}},
        {"index": 0, "function": {"name": "read", "arguments": ""}},
    ]));
    assert_eq!(calls.await, json!([["read", {}]]));
}

#[tokio::test]
async fn a_tool_with_no_parameters_runs_with_an_empty_object() {
    for wire in WIRES {
        let reply = Rig::new(wire, [call_raw("repo_map", "")]).turn().await.unwrap();
        assert_eq!(reply.calls[0].args, Ok(json!({})), "{wire}");
    }
}

#[tokio::test]
async fn arguments_that_were_cut_off_are_never_run() {
    for wire in WIRES {
        let whole = || read("a");
        for last in [
            whole().and(call_raw("write_file", r#"{"content":"ab"#)),
            whole().and(call_raw("write_file", r#"{"content":"ab"#)).finish("length"),
            whole().and(call_raw("write_file", "")).finish("length"),
        ] {
            let calls = Rig::new(wire, [last]).turn().await.unwrap().calls;
            assert!(calls[0].args.is_ok());
            assert_contains!(calls[1].args.clone().unwrap_err(), "cut off", "Send less");
        }
    }
}

#[tokio::test]
async fn length_and_refusal_are_not_a_complete_reply() {
    for wire in WIRES {
        let cut = Rig::new(wire, [say("I ha").finish("length")]).turn().await.unwrap();
        assert_eq!(cut.finish, Finish::Length, "{wire}");
        let refused = Rig::new(wire, [read("a").finish("content_filter")]).turn().await.unwrap();
        assert_eq!((refused.finish, refused.calls), (Finish::Refusal, vec![]), "{wire}");
    }
}

#[tokio::test]
async fn a_call_written_into_the_reasoning_is_no_call_and_no_answer() {
    let rig = Rig::new("chat", [say("").reasoning("<tool_call>read</tool_call>")]);
    let reply = rig.turn().await.unwrap();
    assert_eq!((reply.text, reply.calls), (String::new(), vec![]));
}

#[tokio::test]
async fn cached_tokens_are_read_in_every_form() {
    let usage =
        |field: &str, cached| json!({"prompt_tokens": 19, "completion_tokens": 3, field: cached});
    for last in [
        json!({"choices": [], "usage": usage("prompt_tokens_details", json!({"cached_tokens": 12}))}),
        json!({"choices": [], "usage": usage("prompt_cache_hit_tokens", json!(12))}),
        json!({"choices": [{"delta": {}, "usage": usage("cached_tokens", json!(12))}]}),
    ] {
        let rig = Rig::new("chat", [sse([finish("stop"), last, json!("[DONE]")])]);
        rig.turn().await.unwrap();
        let spent = rig.spent();
        assert_eq!((spent.input, spent.cache_read, spent.output), (7, 12, 3));
    }
}

#[tokio::test]
async fn a_provider_that_reports_no_usage_is_charged_a_marked_estimate() {
    for wire in WIRES {
        let rig = Rig::new(wire, [say(&"word ".repeat(300)).no_usage()]);
        rig.turn().await.unwrap();
        let spent = rig.spent();
        assert!(spent.estimated && spent.input > 30 && spent.output >= 300, "{wire}: {spent:?}");
    }
}

#[tokio::test]
async fn keep_alives_put_off_the_timeout_but_not_for_ever() {
    let beat = Duration::from_millis(20);
    let ending = format!("data: {}\n\n", finish("stop"));
    let slow = raw([": keep-alive\n\n"; 200].into_iter().chain([&*ending])).paced(beat);
    let mut rig = Rig::new("chat", [slow]).impatient();
    rig.terms.idle_timeout = Duration::from_secs(3);
    assert!(rig.turn().await.is_ok());
    let endless = say("So").then_repeat(": keep-alive\n\n").paced(beat);
    let fault = Rig::new("chat", [endless]).impatient().turn().await.unwrap_err();
    assert_eq!(fault.kind, FaultKind::Stalled);
}

#[tokio::test]
async fn a_ping_need_not_be_json() {
    let ending = format!("data: {}\n\n", finish("stop"));
    let pinged = raw(["event: ping\ndata: 2026-01-01 10:00:00\n\n", &ending]);
    assert!(Rig::new("chat", [pinged]).turn().await.is_ok());
}

#[tokio::test]
async fn a_server_that_does_not_stream_is_understood() {
    let whole = json!({"choices": [{"message": {"content": "Whole."}, "finish_reason": "stop"}]});
    assert_eq!(Rig::new("chat", [http_error(200, whole)]).turn().await.unwrap().text, "Whole.");
}

#[tokio::test]
async fn any_split_of_a_streams_bytes_decodes_alike() {
    let call =
        json!({"index": 0, "id": "a", "function": {"name": "read", "arguments": "{\"p\":\"文\"}"}});
    let chat =
        [delta(json!({"content": "中🙂"})), delta(json!({"tool_calls": [call]})), finish("stop")];
    let block = json!({"type": "tool_use", "id": "a", "name": "read", "input": {}});
    let messages = [
        json!({"type": "content_block_delta", "index": 0, "delta": {"text": "中🙂"}}),
        json!({"type": "content_block_start", "index": 1, "content_block": block}),
        json!({"type": "content_block_delta", "index": 1, "delta": {"partial_json": "{\"p\":\"文\"}"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
    ];
    let item = json!({"type": "function_call", "call_id": "a", "name": "read", "arguments": "{\"p\":\"文\"}"});
    let responses = [
        json!({"type": "response.output_text.delta", "delta": "中🙂"}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"status": "completed", "output": []}}),
    ];
    for (wire, events) in WIRES.into_iter().zip([&chat[..], &messages, &responses]) {
        for seed in 0..12 {
            let mut random = fastrand::Rng::with_seed(seed);
            let end = ["\n", "\r\n", "\r"][random.usize(..3)];
            let frames = events.iter().map(|event| format!("data: {event}{end}{end}: note{end}"));
            let stream = format!("\u{feff}{}", frames.collect::<String>());
            // The first seed cuts at every byte.
            let pieces = stream.as_bytes().chunk_by(|_, _| random.u64(..=seed * 3) > 0);
            let rig = Rig::new(wire, [raw(pieces).paced(Duration::ZERO)]);
            let reply = rig.turn().await.unwrap();
            let calls: Vec<_> = reply.calls.into_iter().map(|call| call.args).collect();
            assert_eq!(
                (&*reply.text, calls),
                ("中🙂", vec![Ok(json!({"p": "文"}))]),
                "{wire} {seed}"
            );
        }
    }
}
