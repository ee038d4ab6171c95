//! Answers on their way to an agent, and how they end.

use std::time::Duration;

use futures_util::future::join_all;
use ganger_models::FaultKind;
use ganger_testkit::*;
use tokio::io::AsyncReadExt;

use crate::agent::{post, request, send, target};
use crate::rig::{Rig, WIRES, budget, delta, model_at};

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
