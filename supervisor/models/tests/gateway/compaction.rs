//! Long tasks in small windows.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use ganger_models::FaultKind;
use ganger_testkit::*;

use crate::rig::{Rig, TASK, WIRES, call_ids, converse, resumed, transcript};

fn need(request: &Request) -> u64 {
    request.size as u64 / 4 + request.output_limit().unwrap()
}

/// Makes `turns` calls, and refuses with `wording` what does not fit `window` with its output.
fn small_model(window: u64, turns: usize, wording: &'static str) -> impl Fn(&Request) -> Reply {
    let taken = AtomicUsize::new(0);
    move |request| {
        let (calls, results) = call_ids(request);
        assert_eq!(calls, results);
        assert!(request.heard(TASK));
        if need(request) > window {
            http_error(400, wording.replace('N', &window.to_string()))
        } else if request.tools.is_empty() {
            say("NOTES so far.")
        } else if taken.fetch_add(1, Ordering::Relaxed) < turns {
            read("a").and(read("b")).saying(&"Thinking aloud. ".repeat(10))
        } else {
            say("Done.")
        }
    }
}

#[tokio::test]
async fn four_hundred_turns_fit_a_window_of_sixteen_thousand_tokens() {
    for wire in WIRES {
        let settings = json!({"wire": wire, "context-window": 16_000});
        let rig = Rig::scripted(settings, small_model(16_000, 400, "prompt is too long"));
        let mut transcript = transcript();
        rig.session().turn(&mut transcript).await.unwrap();
        transcript.say("FEEDBACK");
        let output = "中文 and English\n".repeat(40);
        assert_eq!(converse(&rig.session(), &mut transcript, &output).await.unwrap(), "Done.");
        let turns =
            rig.server.requests().iter().filter(|request| !request.tools.is_empty()).count();
        assert_eq!(turns, 401, "{wire}: none is refused");
        assert_eq!(
            ["NOTES", "FEEDBACK"].map(|word| rig.last().text().matches(word).count()),
            [1, 1]
        );
        assert_eq!(rig.last().results().last(), Some(&&*output));

        let mut from_journal = resumed(&mut transcript);
        rig.session().turn(&mut transcript).await.unwrap();
        let expected = rig.last();
        rig.session().turn(&mut from_journal).await.unwrap();
        assert_eq!(rig.last().body, expected.body);
    }
}

#[tokio::test]
async fn an_overflow_compacts_and_what_was_refused_is_never_sent_again() {
    for wording in ["Range of input length should be [1, N]", "Prompt exceeds max length"] {
        let rig = Rig::scripted(json!({}), small_model(8000, 30, wording));
        let answer = converse(&rig.session(), &mut transcript(), &"output\n".repeat(400)).await;
        assert_eq!(answer.unwrap(), "Done.", "{wording}");
        let refused = rig.server.requests().into_iter().filter(|request| need(request) > 8000);
        let bodies: Vec<_> = refused.map(|request| request.body.to_string()).collect();
        assert!(!bodies.is_empty() && HashSet::<_>::from_iter(&bodies).len() == bodies.len());
    }
}

#[tokio::test]
async fn old_results_are_trimmed_before_anything_is_summarised() {
    let rig =
        Rig::scripted(json!({"context-window": 16_000}), small_model(16_000, 8, "context size"));
    converse(&rig.session(), &mut transcript(), &"output\n".repeat(600)).await.unwrap();
    assert_eq!((rig.requests(), rig.last().results().len()), (9, 16));
    let last = rig.last();
    assert_contains!(last.results()[0], "cut to save room");
}

#[tokio::test]
async fn a_result_larger_than_the_window_is_clipped() {
    let rig = Rig::scripted(json!({"context-window": 8000}), small_model(8000, 1, "context size"));
    let output = format!("HEAD{}TAIL", "中".repeat(100_000));
    converse(&rig.session(), &mut transcript(), &output).await.unwrap();
    let last = rig.last();
    assert_contains!(last.results()[0], "HEAD", "TAIL");
}

#[tokio::test]
async fn an_output_limit_that_fills_the_window_is_lowered_and_nothing_is_compacted() {
    for wording in ["This model's maximum context length is N tokens", "context window exceeded"] {
        let settings = json!({"output-limit": 131_072, "context-window": 1_000_000});
        let rig = Rig::scripted(settings, small_model(131_072, 3, wording));
        converse(&rig.session(), &mut transcript(), &"output\n".repeat(1000)).await.unwrap();
        assert_eq!((rig.requests(), rig.notices()), (5, String::new()), "{wording}");
    }
}

#[tokio::test]
async fn an_output_limit_that_the_model_lacks_is_lowered_to_what_it_names() {
    let refusal = "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]";
    let rig = Rig::new("chat", [http_error(400, refusal), say("Done.")]);
    rig.turn().await.unwrap();
    assert_eq!(rig.last().output_limit(), Some(8192));
}

#[tokio::test]
async fn a_task_that_is_too_long_by_itself_fails_and_says_so() {
    let rig = Rig::scripted(json!({}), small_model(2000, 1, "maximum context length is N tokens"));
    let mut transcript = transcript();
    transcript.say("word ".repeat(5000));
    let fault = rig.session().turn(&mut transcript).await.unwrap_err();
    assert_eq!((fault.kind, rig.requests()), (FaultKind::Overflow, 2));
    assert_contains!(fault.message, "shorten the task");
}

#[tokio::test]
async fn when_no_summary_can_be_had_an_excerpt_serves() {
    let script = small_model(8000, 60, "context size");
    let rig = Rig::scripted(json!({"context-window": 8000}), move |request| {
        if request.tools.is_empty() {
            http_error(400, "prompt is too long")
        } else {
            script(request)
        }
    });
    converse(&rig.session(), &mut transcript(), &"output\n".repeat(50)).await.unwrap();
    assert!(rig.last().heard("Earlier turns were removed"));
}
