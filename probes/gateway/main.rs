//! What the gateway costs: CPU for each streamed delta, memory against the length of a stream, and
//! the wait for the price table.
//!
//! `cargo bench --bench gateway`. It measures the real supervisor process, through `/proc`, while an
//! agent in the sandbox reads a scripted stream. `GANGER` names another binary to measure.

#![expect(clippy::print_stdout, reason = "a probe prints its findings")]

use std::time::{Duration, Instant};
use std::{env, fs};

use ganger_testkit::*;

/// The most CPU that a delta may take when the stream comes as fast as it can be read.
const DELTA_LIMIT: Duration = Duration::from_micros(5);
const GROWTH_LIMIT_KIB: u64 = 4096;

fn main() {
    println!("wire        deltas  arrival     CPU a delta  peak memory");
    for wire in ["chat", "messages", "responses"] {
        let short = relay(wire, 10_000, Duration::ZERO);
        let long = relay(wire, 1_000_000, Duration::ZERO);
        relay(wire, 10_000, Duration::from_micros(200));
        assert!(long.cpu_per_delta < DELTA_LIMIT, "a delta takes too much CPU");
        assert!(long.peak_kib < short.peak_kib + GROWTH_LIMIT_KIB, "memory grows with the stream");
    }
    println!();
    for model in ["openai-compatible/m", "anthropic/claude-sonnet-5-5"] {
        let best = (0..10).map(|_| time_to_first_request(model)).min().unwrap();
        println!("start to first request, best of 10, {model}: {best:.1?}");
    }
}

struct Cost {
    cpu_per_delta: Duration,
    peak_kib: u64,
}

/// An agent makes three calls: one to warm up, the stream, and one that marks its end.
fn relay(wire: &str, deltas: u32, pace: Duration) -> Cost {
    let (project, before, after) = (project(), Gate::closed(), Gate::closed());
    let (delta, end) = events(wire);
    let frames = (0..deltas).map(|_| delta.as_str()).chain([end.as_str()]);
    let replies =
        [say("Ready.").after(&before), raw(frames).paced(pace), say("Done.").after(&after)];
    let model = project.model(in_order(replies));
    let path = wire.replace("chat", "chat/completions");
    let curl = format!(
        r#"curl -sH "x-api-key: $OPENAI_API_KEY" -d '{{"stream":true}}' "$OPENAI_BASE_URL/{path}""#
    );
    let done = link_end("stop", "Done.");
    project.worker(
        "reader",
        &format!("for _ in 1 2 3; do {curl} | grep -c word; done > counts; {done}"),
    );

    let run = project.start_ask(&["--worker", "reader", "--no-review"]);
    let proc = |file| fs::read_to_string(format!("/proc/{}/{file}", run.pid())).unwrap();
    let cpu = || Duration::from_nanos(first_number(&proc("schedstat")));
    run.wait_until("the first call", || model.requests().len() == 1);
    let start = cpu();
    before.open();
    run.wait_until("the last call", || model.requests().len() == 3);
    let cpu_per_delta = (cpu() - start) / deltas;
    let peak_kib = first_number(proc("status").split_once("VmHWM:").unwrap().1);
    after.open();
    run.ended("unverified");
    assert_eq!(project.read("counts"), format!("0\n{deltas}\n0\n"), "the deltas that arrived");

    let arrival = if pace.is_zero() { "in bulk" } else { "one by one" };
    println!("{wire:<9} {deltas:>8}  {arrival:<10} {cpu_per_delta:>12.2?} {peak_kib:>8} KiB");
    Cost { cpu_per_delta, peak_kib }
}

/// A delta as a provider writes it, and the event that ends the stream.
fn events(wire: &str) -> (String, String) {
    let chunk = |delta, reason| {
        json!({
            "id": "chatcmpl-0123456789abcdefghijklmnopqrs", "object": "chat.completion.chunk",
            "created": 1_800_000_000, "model": "scripted", "system_fingerprint": "fp_0123456789",
            "choices": [{"index": 0, "delta": delta, "logprobs": null, "finish_reason": reason}],
        })
    };
    let (delta, end) = match wire {
        "chat" => (chunk(json!({"content": " word"}), None), chunk(json!({}), Some("stop"))),
        "messages" => (
            json!({
                "type": "content_block_delta", "index": 0,
                "delta": {"type": "text_delta", "text": " word"},
            }),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        ),
        _ => (
            json!({
                "type": "response.output_text.delta", "sequence_number": 7, "delta": " word",
                "item_id": "msg_0123456789abcdefghijklmnopqrs", "output_index": 0, "logprobs": [],
            }),
            json!({"type": "response.completed", "response": {"status": "completed"}}),
        ),
    };
    (format!("data: {delta}\n\n"), format!("data: {end}\n\n"))
}

fn time_to_first_request(name: &str) -> Duration {
    let project = project();
    let model = project.agent([]);
    let started = Instant::now();
    project.ask(&["--model", name]).ended("unverified");
    model.requests()[0].arrived - started
}

fn project() -> Project {
    Project::new(&env::var("GANGER").unwrap_or(env!("CARGO_BIN_EXE_ganger").into()))
}

fn first_number(text: &str) -> u64 {
    text.split_whitespace().next().unwrap().parse().unwrap()
}
