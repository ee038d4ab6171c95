//! Budgets over a whole run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ganger_testkit::*;

const PRICES: &str = "[prices.\"openai-compatible/scripted\"]\ninput = 2.0\noutput = 10.0";

#[test]
fn sixteen_workers_never_pass_a_ceiling() {
    // The bill is in tokens, or in millionths of a dollar.
    for (flag, ceiling, rates) in [("--max-tokens", "400000", (1, 1)), ("--max-cost", "2", (2, 10))]
    {
        let (project, bill) = (project!(), Arc::new(AtomicU64::new(0)));
        let billed = bill.clone();
        project.configure(PRICES).model(move |request| {
            let (input, output) =
                (request.size as u64 / 2, request.output_limit().unwrap().min(4000));
            let so_far = billed.fetch_add(input * rates.0 + output * rates.1, Ordering::Relaxed);
            shell(&format!("echo {so_far}")).usage(input, output)
        });
        let tasks = (0..16).map(|n| json!({"id": format!("t{n}"), "prompt": "Go on."})).collect();

        project.run_plan(tasks, &["--jobs", "16", flag, ceiling]).ended("paused");

        let (bill, most) =
            (bill.load(Ordering::Relaxed), if rates.0 == 1 { 400_000 } else { 2_000_000 });
        assert!((most * 3 / 4..=most).contains(&bill), "{bill}");
    }
}

#[test]
fn a_call_in_flight_at_a_kill_is_still_charged_after_the_resume() {
    let project = project!();
    let model = project.model(in_order([hang(), say("Done.").usage(1, 1)]));
    let run = project.start_ask(&["--no-review"]);
    run.wait_until("the call", || model.requests().len() == 1);

    run.kill();
    let end = project.ganger(&["resume", "--json"]).ended("unverified");

    assert!(end["usage"]["input"].as_u64() > Some(100) && end["usage"]["estimated"] == true);
}

#[test]
fn a_call_with_no_price_does_not_give_a_resumed_run_its_money_again() {
    let project = project!();
    project.configure("[prices.'openai-compatible/dear']\ninput = 0\noutput = 10000");
    let model = project.model(|request| match request.heard("Spend.") {
        true => shell("date +%N").usage(1, 1000),
        false => say("Done."),
    });
    let dear =
        json!({"id": "b", "prompt": "Spend.", "needs": "a", "model": "openai-compatible/dear"});
    project.run_plan(json!([{"id": "a", "prompt": "Rest."}, dear]), &[]).ended("paused");
    let calls = model.requests().len();

    project.ganger(&["resume", "--json"]).ended("paused");

    assert_eq!((calls, model.requests().len()), (3, 3));
}

#[test]
fn a_model_with_no_price_is_refused_only_under_max_cost() {
    let project = project!();
    let model = project.agent([]);

    project.ask(&["--max-cost", "1"]).refused(&["[prices.\"openai-compatible/scripted\"]"]);
    assert!(model.requests().is_empty());

    assert!(project.ask(&[]).ended("unverified")["usage"]["cost"].is_null());
}
