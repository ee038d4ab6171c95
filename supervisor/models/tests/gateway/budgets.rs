//! Budgets are ceilings, and the ledger misses nothing.

use std::time::Duration;

use futures_util::future::join_all;
use ganger_models::{Budget, FaultKind, Report};
use ganger_protocol::usage::Usage;
use ganger_testkit::*;

use crate::rig::{Rig, budget, converse, delta, finish, transcript};

/// Never finishes, and bills the worst that an honest provider could: a token for each byte.
fn spendthrift(request: &Request) -> Reply {
    let mut random = fastrand::Rng::with_seed(request.size as u64);
    let output = request.output_limit().unwrap().min(random.u64(1000..20_000));
    read("a").usage(request.size as u64, output).delayed(Duration::from_millis(random.u64(..5)))
}

/// Runs a worker under each budget until all have run out.
async fn exhaust(rig: &Rig, budgets: impl Iterator<Item = Budget>) -> Vec<Usage> {
    let workers = budgets.enumerate().map(|(n, budget)| async move {
        let session = rig.gateway.session(ganger_models::Terms { budget, ..rig.terms.clone() });
        let fault = converse(&session, &mut transcript(), &"x".repeat(n * 100)).await.unwrap_err();
        assert_eq!(fault.kind, FaultKind::Budget);
        session.usage()
    });
    join_all(workers).await
}

#[tokio::test]
async fn sixteen_workers_use_nearly_all_of_a_budget_and_never_more() {
    let rig = Rig::scripted(json!({}), spendthrift);
    let tokens = exhaust(&rig, std::iter::repeat_n(budget(Some(500_000), None), 16)).await;
    let tokens = tokens.into_iter().sum::<Usage>().tokens();
    assert!((490_000..=500_000).contains(&tokens), "{tokens}");
    let cost = exhaust(&rig, std::iter::repeat_n(budget(None, Some(3.0)), 16)).await;
    let cost = cost.into_iter().sum::<Usage>().cost.unwrap();
    assert!((2.9..=3.0).contains(&cost), "{cost}");
}

#[tokio::test]
async fn the_jobs_of_a_batch_keep_their_own_ceilings_and_the_batchs() {
    let (rig, batch) = (Rig::scripted(json!({}), spendthrift), budget(Some(200_000), None));
    let job = || Budget::new(Some(40_000), None, Usage::default(), Some(batch.clone()));
    let jobs = exhaust(&rig, std::iter::repeat_with(job).take(8)).await;
    assert!(jobs.iter().all(|job| job.tokens() <= 40_000));
    assert!((190_000..=200_000).contains(&rig.spent().tokens()));
}

#[tokio::test]
async fn a_job_is_told_whose_ceiling_is_in_its_way() {
    for (own, batch, named) in [
        (Some(1), budget(None, None), "this job's own max-tokens"),
        (None, Budget::share(Some(1), None), "this job's share of max-tokens"),
        (None, budget(Some(1), None), "pass max-tokens; raise --max-tokens"),
    ] {
        let mut rig = Rig::new("chat", [say("Done.")]);
        rig.terms.budget = Budget::new(own, None, Usage::default(), Some(batch));
        assert_contains!(rig.turn().await.unwrap_err().message, named);
    }
}

#[tokio::test]
async fn openrouters_bills_stop_a_model_that_has_no_listed_price() {
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 1, "cost": 12.0});
    let choice = json!({"delta": {"content": "Hi."}, "finish_reason": "stop"});
    let answer = sse([json!({"choices": [choice], "usage": usage})]);
    let mut rig = Rig::new("chat", [answer]).playing("openrouter/unlisted");
    rig.terms.budget = budget(None, Some(20.0));
    for _ in 0..2 {
        rig.turn().await.unwrap();
    }
    assert_contains!(rig.turn().await.unwrap_err().message, "max-cost");
    assert_eq!(rig.spent().cost, Some(24.0));
}

#[tokio::test]
async fn what_was_spent_before_a_resume_still_counts() {
    let mut rig = Rig::new("chat", [say("Done.")]);
    let spent = Usage { input: 99_900, ..Usage::default() };
    rig.terms.budget = Budget::new(Some(100_000), None, spent, None);
    assert_contains!(rig.turn().await.unwrap_err().message, "--max-tokens");
    assert_eq!(rig.requests(), 0);
}

#[tokio::test]
async fn an_answer_that_the_budget_cut_short_pauses_rather_than_fails() {
    let mut rig = Rig::new("chat", [say("I ha").finish("length")]);
    rig.terms.budget = budget(Some(5000), None);
    assert_eq!(rig.turn().await.unwrap_err().kind, FaultKind::Budget);
    assert!(rig.requests() == 1 && rig.last().output_limit() < Some(5000));
}

#[tokio::test]
async fn turns_are_a_ceiling_and_retries_are_not_turns() {
    let mut rig = Rig::new("chat", [http_error(500, "Down"), read("a")]);
    rig.terms.max_turns = 3;
    let fault = converse(&rig.session(), &mut transcript(), "text").await.unwrap_err();
    assert_eq!((fault.kind, rig.requests()), (FaultKind::Turns, 4));
}

#[tokio::test]
async fn a_turn_that_is_dropped_is_charged_and_frees_what_it_held() {
    let mut rig = Rig::new("chat", [say("Half an answer").then_hang(), say("Done.")]);
    rig.terms.budget = budget(Some(10_000), None);
    let (session, mut transcript) = (rig.session(), transcript());
    let mut turn = Box::pin(session.turn(&mut transcript));
    while !rig.reports().iter().any(|report| matches!(report, Report::Text(_))) {
        assert!(tokio::time::timeout(Duration::from_millis(5), &mut turn).await.is_err());
    }
    assert_eq!(session.idle_since(), None);
    drop(turn);
    let [Report::Reserved { call: held, .. }, .., Report::Spent { call, usage, .. }] =
        rig.reports()[..]
    else {
        panic!("{:?}", rig.reports());
    };
    assert!(held == call && usage.estimated && usage.output > 0 && session.idle_since().is_some());
    // A task of its own proves that a turn can move between threads.
    let next = tokio::spawn(async move { session.turn(&mut transcript).await });
    assert_eq!(next.await.unwrap().unwrap().text, "Done.");
}

#[tokio::test]
async fn an_answer_that_ignores_its_limit_goes_on_only_while_the_budget_pays_for_it() {
    let thought = delta(json!({"reasoning_content": "word ".repeat(1000)}));
    let long = sse(std::iter::repeat_n(thought, 60).chain([finish("stop")]));
    let mut rig = Rig::new("chat", [long]);
    rig.terms.budget = budget(Some(30_000), None);
    assert_eq!(rig.turn().await.unwrap_err().kind, FaultKind::Budget);
    assert!((25_000..=30_000).contains(&rig.spent().tokens()) && rig.requests() == 1);
    rig.terms.budget = budget(Some(100_000), None);
    assert_eq!(rig.turn().await.unwrap().reasoning.len(), 300_000);
}

#[tokio::test]
async fn output_that_follows_the_last_count_is_charged_an_estimate() {
    let early = json!({"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 1}});
    let text = delta(json!({"content": "word ".repeat(3000)}));
    let rig = Rig::new("chat", [sse([early, text, finish("stop")])]);
    rig.turn().await.unwrap();
    let spent = rig.spent();
    assert_eq!((spent.input, spent.output, spent.estimated), (1000, 5000, true));
}
