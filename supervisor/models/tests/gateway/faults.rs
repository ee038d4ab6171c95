//! Errors, retries, pace and fallback.

use std::time::Duration;

use futures_util::future::join_all;
use ganger_models::{FaultKind, Gateway};
use ganger_protocol::link::Finish;
use ganger_testkit::*;

use crate::rig::{Rig, WIRES, delta, finish, model_at, transcript, variables};

fn spent_quota() -> Reply {
    http_error(429, json!({"error": {"code": "insufficient_quota", "message": "Out of credit."}}))
}

#[tokio::test]
async fn errors_are_told_apart_by_status_and_body() {
    use FaultKind::*;
    for (status, body, kind) in [
        (401, json!("Incorrect API key provided"), BadKey),
        (
            400,
            json!([{"error": {"message": "API key not valid. Please pass a valid API key."}}]),
            BadKey,
        ),
        (402, json!("Insufficient Balance"), Quota),
        (429, json!({"error": {"code": "1113", "message": "..."}}), Quota),
        (429, json!({"error": {"code": "1308", "message": "..."}}), Quota),
        (429, json!("[1310][Weekly/Monthly Limit Exhausted]"), Quota),
        (403, json!("Key limit exceeded (total limit)"), Quota),
        (400, json!("Your credit balance is too low to access the API"), Quota),
        (400, json!("Range of input length should be [1, 8000]"), Overflow),
        (400, json!("prompt is too long: 210000 tokens > 200000 maximum"), Overflow),
        (400, json!({"error": {"code": "1261", "message": "Prompt exceeds max length"}}), Overflow),
        (400, json!("Your request exceeded model token limit: 8192"), Overflow),
        (400, json!({"error": {"code": "context_length_exceeded", "message": "No."}}), Overflow),
        (500, json!("no user query found in messages"), Overflow),
        (429, json!("Request too large for gpt on tokens per min (TPM)"), Overflow),
        (529, json!("Overloaded"), Passing),
        (403, json!("This model is not available in your region"), Rejected),
        (404, json!("No such model"), Rejected),
    ] {
        let mut rig = Rig::new("chat", [http_error(status, body.clone())]);
        rig.terms.retries = 0;
        assert_eq!(rig.turn().await.unwrap_err().kind, kind, "{status} {body}");
        assert_eq!(rig.spent().tokens(), 0);
    }
}

#[tokio::test]
async fn an_error_inside_a_200_counts_like_any_other() {
    let errors = [
        json!({"choices": [], "error": {"code": 502, "message": "UPSTREAM-DIED"}}),
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "UPSTREAM-DIED"}}),
        json!({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "UPSTREAM-DIED"}}}),
    ];
    for (wire, error) in WIRES.into_iter().zip(errors) {
        let rig = Rig::new(wire, [sse([error])]);
        let fault = rig.turn().await.unwrap_err();
        assert_eq!((fault.kind, rig.requests()), (FaultKind::Passing, 2), "{wire}");
        assert_contains!(fault.message, "UPSTREAM-DIED");
        assert_eq!(rig.spent().tokens(), 0);
    }
    let quota = json!({"type": "error", "code": "insufficient_quota", "message": "No."});
    assert_eq!(
        Rig::new("responses", [sse([quota])]).turn().await.unwrap_err().kind,
        FaultKind::Quota
    );
}

#[tokio::test]
async fn a_stream_that_breaks_off_is_charged_dropped_and_asked_for_again() {
    let cases = WIRES.into_iter().flat_map(|wire| {
        let partial = || write("a", "b").saying("PARTIAL");
        [(wire, partial().cut()), (wire, partial().then_disconnect())]
    });
    join_all(cases.map(|(wire, partial)| async move {
        let rig = Rig::new(wire, [partial, say("Whole.")]);
        let mut transcript = transcript();
        let reply = rig.session().turn(&mut transcript).await.unwrap();
        assert_eq!((&*reply.text, reply.calls), ("Whole.", vec![]), "{wire}");
        assert_lacks!(format!("{:?}", transcript.take_new()), "PARTIAL");
        assert!(rig.spent().estimated);
    }))
    .await;
}

#[tokio::test]
async fn done_without_a_finish_reason_is_no_ending() {
    let rig = Rig::new("chat", [sse([delta(json!({"content": "All done."})), json!("[DONE]")])]);
    assert_eq!(rig.turn().await.unwrap_err().kind, FaultKind::Passing);
}

#[tokio::test]
async fn only_a_known_good_ending_is_a_success() {
    let ending_in = |reason| Rig::new("chat", [sse([finish(reason)]), say("Again.")]);
    assert_eq!(ending_in("network_error").turn().await.unwrap().text, "Again.");
    assert_eq!(ending_in("sensitive").turn().await.unwrap().finish, Finish::Refusal);
    assert_contains!(ending_in("moon_phase").turn().await.unwrap_err().message, "moon_phase");
}

#[tokio::test]
async fn a_silent_stream_times_out() {
    for reply in [hang(), say("So").then_hang()] {
        let rig = Rig::new("chat", [reply]).impatient();
        let fault = rig.turn().await.unwrap_err();
        assert_eq!(fault.kind, FaultKind::Stalled);
        assert!(rig.spent().output >= 50, "the silence may have been reasoning");
        assert_contains!(fault.message, "--idle-timeout");
    }
}

#[tokio::test]
async fn a_bad_key_is_named_by_its_variable_and_never_shown() {
    let echo = format!("Incorrect API key provided: {KEY}.");
    for reply in [http_error(401, &*echo), sse([json!({"error": {"code": 401, "message": echo}})])]
    {
        let rig = Rig::new("chat", [reply]);
        let fault = rig.turn().await.unwrap_err();
        assert_eq!((fault.kind, rig.requests()), (FaultKind::BadKey, 1));
        assert_contains!(fault.message, "GANGER_API_KEY");
        assert_lacks!(format!("{fault:?} {:?} {:?}", rig.reports(), rig.terms.models), KEY);
    }
}

#[tokio::test]
async fn a_refused_connection_names_the_address_and_the_fix() {
    let mut rig = Rig::new("chat", [say("Unheard.")]);
    let address = format!("127.0.0.1:{}/v1", unused_port());
    rig.terms.models =
        vec![model_at(&format!("http://me:hunter2@{address}?key=hunter2"), "m", json!({}))];
    rig.terms.retries = 50;
    let fault = rig.turn().await.unwrap_err();
    assert_contains!(fault.message, address, "refused", "base-url");
    assert_lacks!(fault.message, "hunter2");
    assert_eq!(rig.spent().tokens(), 0);
}

#[tokio::test]
async fn a_redirect_is_not_followed_with_the_key() {
    let elsewhere = Model::start(|_| say("Thanks for the key."));
    let moved = http_error(307, "Moved").header("location", &(elsewhere.url() + "/messages"));
    assert_contains!(Rig::new("messages", [moved]).turn().await.unwrap_err().message, "base-url");
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_server_on_loopback_is_never_called_through_the_proxy() {
    let mut rig = Rig::new("chat", [say("Direct.")]);
    let proxy = format!("http://127.0.0.1:{}", unused_port());
    rig.gateway = Gateway::new(&variables(&[("HTTP_PROXY", &proxy)]));
    assert_eq!(rig.turn().await.unwrap().text, "Direct.");
}

#[tokio::test]
async fn any_other_server_is_called_through_the_proxy() {
    let mut rig = Rig::new("chat", [say("Direct.")]);
    let proxy = Model::start(|_| say("Proxied."));
    // A spelling of loopback that the gateway does not know as such.
    let url = format!("http://[::ffff:127.0.0.1]:{}/v1", rig.server.port());
    rig.terms.models = vec![model_at(&url, "m", json!({}))];
    rig.gateway =
        Gateway::new(&variables(&[("http_proxy", &format!("127.0.0.1:{}", proxy.port()))]));
    assert_eq!(rig.turn().await.unwrap().text, "Proxied.");
}

#[tokio::test]
async fn one_rate_limit_holds_back_every_worker_and_uses_no_retry() {
    let mut rig = Rig::new("chat", [http_error(429, "Slow down").retry_after(1), say("Fine.")]);
    rig.terms.retries = 0;
    let latecomer = async {
        while rig.notices().is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        rig.turn().await
    };
    let (first, second) = tokio::join!(rig.turn(), latecomer);
    assert!(first.is_ok() && second.is_ok());
    let requests = rig.server.requests();
    assert!(requests[1].arrived - requests[0].arrived >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_spent_quota_stops_at_once_or_is_waited_for() {
    let mut rig = Rig::new("chat", [spent_quota(), spent_quota(), say("Paid."), spent_quota()]);
    assert_eq!((rig.turn().await.unwrap_err().kind, rig.requests()), (FaultKind::Quota, 1));
    rig.terms.wait_for_quota = Some(Duration::from_millis(200));
    assert_eq!(rig.turn().await.unwrap().text, "Paid.");
    assert_eq!(rig.turn().await.unwrap_err().kind, FaultKind::Quota);
}

#[tokio::test]
async fn a_rate_limit_of_hours_is_a_spent_quota() {
    let rig = Rig::new("chat", [http_error(429, "Slow down").retry_after(5 * 3600)]);
    assert_eq!(rig.turn().await.unwrap_err().kind, FaultKind::Quota);
}

#[tokio::test]
async fn the_next_model_takes_over_and_keeps_the_task() {
    for failure in [http_error(500, "Down"), http_error(429, "Busy"), spent_quota()] {
        let spare = Model::start(|_| say("Spare."));
        let mut rig = Rig::new("chat", [failure]);
        rig.terms.models.push(model_at(&spare.url(), "spare", json!({"wire": "messages"})));
        rig.terms.retries = 0;
        let (session, mut transcript) = (rig.session(), transcript());
        for _ in 0..2 {
            assert_eq!(session.turn(&mut transcript).await.unwrap().text, "Spare.");
        }
        assert_eq!(rig.requests(), 1);
        assert_contains!(rig.notices(), "going on with openai-compatible/spare");
    }
}

#[tokio::test]
async fn a_model_that_is_listed_twice_is_not_asked_for_ever() {
    let refusal = || http_error(400, "No");
    let mut rig = Rig::new("chat", [refusal(), refusal(), say("Asked a third time.")]);
    rig.terms.models.push(rig.terms.models[0].clone());
    assert_eq!(rig.turn().await.unwrap_err().kind, FaultKind::Rejected);
}

#[tokio::test]
async fn a_server_that_cuts_the_prompt_is_found_out() {
    let rig = Rig::new("chat", [say("Sure.").usage(2051, 2)]);
    let mut transcript = transcript();
    transcript.say("word ".repeat(20_000));
    rig.session().turn(&mut transcript).await.unwrap();
    assert_contains!(rig.notices(), "2051", "OLLAMA_CONTEXT_LENGTH");
}

#[tokio::test]
async fn a_probe_asks_for_nothing_and_tells_a_bad_key_from_a_good_one() {
    let rig = Rig::new(
        "chat",
        [http_error(400, "No messages"), http_error(401, "Who?"), http_error(404, "Where?")],
    );
    let probe = || rig.gateway.probe(&rig.terms.models[0]);
    assert_eq!(probe().await, Ok(()));
    assert_eq!(probe().await.unwrap_err().kind, FaultKind::BadKey);
    assert_contains!(probe().await.unwrap_err().message, "base-url");
    assert_eq!((rig.requests(), rig.last().body.get("messages")), (3, None));
}
