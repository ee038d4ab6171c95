//! What a run asks of the person at the controls.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ganger_protocol::event::Kind;
use ganger_protocol::verdict::Verdict;
use ganger_runtime::thread::Footing::{InPlace, Views};
use ganger_runtime::thread::Style;
use ganger_runtime::{Access, Approval, Oversight, PlanReview, Request};
use ganger_testkit::*;

use super::seat::{Seat, until};

/// Gives the answers in order, and fails if it is asked once more.
fn answers<T>(mut answers: Vec<T>) -> impl Fn() -> T {
    answers.reverse();
    let answers = Mutex::new(answers);
    move || answers.lock().unwrap().pop().expect("nothing more is asked")
}

#[tokio::test]
async fn a_new_host_is_asked_about_and_the_answer_can_be_kept_for_the_project() {
    let (project, decoy) = (project!(), Decoy::start());
    let fetch = format!(
        r#"for _ in 1 2; do exec 3<>/dev/tcp/127.0.0.1/"${{http_proxy##*:}}"
           printf 'GET {} HTTP/1.0\r\n\r\n' >&3; cat <&3; done"#,
        decoy.url()
    );
    project.model(move |request| if request.turn % 2 == 0 { shell(&fetch) } else { say("Done.") });
    let (answer, host) =
        (answers(vec![Approval::Deny, Approval::Once, Approval::ForProject]), decoy.port);
    let seat = Seat::at(&project).attended(move |request| {
        if let Request::Approve(access, reply) = request {
            assert_eq!(access, Access::Host(format!("localhost:{host}")));
            reply.send(answer());
        }
    });
    let (thread, operator) = (seat.thread(InPlace), seat.context.operator.clone().unwrap());

    for (oversight, visits) in
        [(Oversight::Never, 0), (Oversight::Auto, 0), (Oversight::Auto, 2), (Oversight::Auto, 4)]
    {
        operator.set_oversight(oversight);
        seat.say(&thread, "Fetch").await;
        assert_eq!(decoy.visits().len(), visits, "{}", seat.output());
    }
    seat.say(&seat.thread(Views), "Fetch").await;
    assert_eq!(decoy.visits().len(), 6);
}

#[tokio::test]
async fn the_clock_stands_still_during_a_question_and_text_arrives_in_pieces() {
    let project = project!();
    let model = project.agent([call("ask_user", json!({"question": "Which?"})), say("THE-ANSWER")]);
    let (limit, text) = (Duration::from_secs(6), Arc::new(Mutex::new(String::new())));
    let streamed = text.clone();
    let seat =
        Seat::at(&project).with("timeout", json!(limit.as_secs())).attended(move |request| {
            match request {
                Request::Question(_, reply) => drop(tokio::spawn(async move {
                    tokio::time::sleep(limit).await;
                    reply.send("THE-BLUE-ONE".into());
                })),
                Request::Text(piece) => *streamed.lock().unwrap() += &piece,
                _ => {}
            }
        });

    seat.say(&seat.thread(InPlace), "Go").await;

    assert_contains!(model.last(Role::Worker).results()[0], "THE-BLUE-ONE");
    assert_eq!(*text.lock().unwrap(), "THE-ANSWER");
}

#[tokio::test]
async fn a_plan_can_be_cancelled_or_amended_and_once_accepted_its_check_proves_the_work() {
    let project = project!();
    let plan = |prompt| {
        submit_plan(json!({"tasks": [{"id": "a", "prompt": prompt}], "check": "test -f a.txt"}))
    };
    let cast = Cast::new().planner([plan("POOR"), plan("POOR"), plan("BETTER")]);
    let model = project.cast(cast.worker("BETTER", [write("a.txt", "a\n")]));
    let answer =
        answers(vec![PlanReview::Cancel, PlanReview::Amend("MY-WISH".into()), PlanReview::Run]);
    let seat = Seat::at(&project).attended(move |request| {
        if let Request::Review(_, reply) = request {
            reply.send(answer());
        }
    });
    let thread = seat.thread(InPlace);

    assert_eq!(seat.turn(&thread, Style::Plan, "Goal").await.judgement.verdict, Verdict::Cancelled);
    assert_eq!(seat.turn(&thread, Style::Plan, "Goal").await.judgement.verdict, Verdict::Verified);

    assert_contains!(model.last(Role::Planner).text(), "POOR", "MY-WISH");
    assert!(model.requests_by(Role::Worker).iter().all(|request| request.heard("BETTER")));
}

#[tokio::test]
async fn a_later_plan_cannot_drop_the_final_check_that_the_user_accepted() {
    let project = project!();
    let task = json!({"id": "a", "prompt": "FIRST-JOB", "check": "test -f a.txt"});
    let first = submit_plan(json!({"tasks": [task], "check": "test -f never.txt"}));
    let idle = submit_plan(json!([{"id": "b", "prompt": "SECOND-JOB"}]));
    let cast = Cast::new().planner([first, idle]).worker("FIRST-JOB", [write("a.txt", "a\n")]);
    project.cast(cast.worker("SECOND-JOB", [say("Done.")]).worker("never.txt", [say("Done.")]));
    let seat = Seat::at(&project).attended(|request| {
        if let Request::Review(_, reply) = request {
            reply.send(PlanReview::Run);
        }
    });

    let end = seat.turn(&seat.thread(Views), Style::Plan, "Goal").await;

    assert_eq!(end.judgement.verdict, Verdict::Failed);
    assert_contains!(end.judgement.message, "never.txt");
}

#[tokio::test]
async fn a_budget_that_runs_out_is_extended_only_if_the_user_agrees() {
    for (agrees, verdict) in [(false, Verdict::Paused), (true, Verdict::Unverified)] {
        let project = project!();
        project.agent([shell("true").usage(1000, 99_000), say("Done.")]);
        let answer = answers(vec![agrees]);
        let seat = Seat::at(&project).with("max-tokens", json!(100_000)).attended(move |request| {
            if let Request::Extend { spent, reply } = request {
                assert_eq!(spent.output, 99_000);
                reply.send(answer());
            }
        });

        let end = seat.turn(&seat.thread(InPlace), Style::React, "Go").await;

        assert_eq!(end.judgement.verdict, verdict);
    }
}

#[tokio::test]
async fn cancelling_one_task_lets_the_others_finish() {
    let (project, gate) = (project!(), Gate::closed());
    let tasks =
        json!({"tasks": [{"id": "slow", "prompt": "SLOW"}, {"id": "other", "prompt": "OTHER"}]});
    let cast =
        Cast::new().planner([submit_plan(tasks)]).worker("SLOW", [shell(&project.sleeper())]);
    project.cast(cast.worker("OTHER", [write("a.txt", "a\n").after(&gate)]));
    let seat = Seat::at(&project);
    let run = seat.start(&seat.thread(Views), Style::Plan, "Goal").await;
    let control = run.control();

    let (outcome, ()) = tokio::join!(run.finish(), async {
        until("the slow task", || project.sleeping() == 1).await;
        control.cancel_task(&"slow".into());
        until("its end", || seat.kinds().iter().any(|kind| matches!(kind, Kind::TaskEnd(_)))).await;
        gate.open();
    });

    let verdict =
        |kind| if let Kind::TaskEnd(end) = kind { Some(end.judgement.verdict) } else { None };
    let verdicts = Vec::from_iter(seat.kinds().into_iter().filter_map(verdict));
    assert_eq!(verdicts, [Verdict::Cancelled, Verdict::Unverified]);
    assert_eq!((outcome.end.judgement.verdict, project.survivors().len()), (Verdict::Cancelled, 0));
}
