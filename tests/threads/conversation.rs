//! One history for all turns, stored as it goes.

use ganger_protocol::event::Kind;
use ganger_protocol::verdict::Verdict;
use ganger_runtime::Error;
use ganger_runtime::thread::Footing::{InPlace, Views};
use ganger_runtime::thread::{Past, Style, Thread};
use ganger_testkit::*;

use super::seat::Seat;

fn one_task(prompt: &str) -> Reply {
    submit_plan(json!({"tasks": [{"id": "only", "prompt": prompt}]}))
}

fn turns(past: Vec<Past>) -> Vec<String> {
    let text = |past| if let Past::Turn { text, .. } = past { Some(text) } else { None };
    past.into_iter().filter_map(text).collect()
}

#[tokio::test]
async fn each_request_starts_with_the_one_before_also_after_reopening() {
    let project = project!();
    let model = project.cast(Cast::new().worker("FIRST", [write("a.txt", "a\n"), say("ANSWER-1")]));
    let seat = Seat::at(&project);
    let thread = seat.thread(Views);
    assert!(matches!(seat.latest(Views), Err(Error::Store(_))), "nothing is stored yet");

    assert_eq!(seat.say(&thread, "FIRST thing\nand more").await.changed, ["a.txt"]);
    thread.add_command("date", "A-TUESDAY").unwrap();
    assert_contains!(seat.latest(Views).err().unwrap(), "open in another ganger");
    let (id, before) = (thread.id().to_owned(), model.last(Role::Worker));
    drop(thread);
    let thread = seat.latest(Views).unwrap();
    seat.say(&thread, "SECOND").await;

    let messages = |request: &Request| request.body["messages"].as_array().unwrap().clone();
    let after = model.last(Role::Worker);
    assert!(messages(&after).starts_with(&messages(&before)));
    assert_contains!(after.body, "ANSWER-1", "A-TUESDAY", "SECOND");
    assert_eq!(turns(thread.recent(1).unwrap()), ["SECOND"]);
    assert_eq!(turns(thread.recent(usize::MAX).unwrap()).len(), 2);
    let listed = Thread::list(&seat.runtime, &project.dir).unwrap();
    assert_eq!(
        Vec::from_iter(listed.iter().map(|it| (&*it.id, &*it.title))),
        [(&*id, "FIRST thing")]
    );
}

#[tokio::test]
async fn a_team_starts_from_the_conversation_and_its_result_joins_it() {
    let project = project!();
    let cast = Cast::new().planner([one_task("JOB")]).worker("BACKGROUND", [say("NOTED")]);
    let model = project.cast(cast.worker("JOB", [write("a.txt", "a\n"), say("TEAM-ANSWER")]));
    let seat = Seat::at(&project);
    let thread = seat.thread(InPlace);

    seat.say(&thread, "Mind this BACKGROUND.").await;
    assert!(seat.turn(&thread, Style::Team, "THE-GOAL").await.applied);
    seat.say(&thread, "What happened?").await;

    assert_contains!(model.last(Role::Planner).text(), "BACKGROUND", "NOTED", "THE-GOAL");
    assert_lacks!(model.first(Role::Worker, "JOB").text(), "BACKGROUND");
    assert_contains!(model.last(Role::Worker).text(), "THE-GOAL", "TEAM-ANSWER", "a.txt");
    assert_eq!(thread.undo().await.unwrap().paths, ["a.txt"]);
}

#[tokio::test]
async fn a_plan_that_is_resumed_from_the_command_line_still_joins_its_thread() {
    let (project, gate) = (project!(), Gate::closed());
    let steps = [write("a.txt", "a\n"), say("LATE-ANSWER").after(&gate)];
    let model = project.cast(Cast::new().planner([one_task("JOB")]).worker("JOB", steps));
    let seat = Seat::at(&project);
    let thread = seat.thread(Views);
    let run = seat.start(&thread, Style::Plan, "THE-GOAL").await;
    assert!(matches!(thread.clear(), Err(Error::ThreadBusy)));
    seat.interrupt(run, || gate.arrived() == 1).await;
    drop(thread);
    gate.open();

    project.ganger(&["resume"]).ok();

    seat.say(&seat.latest(Views).unwrap(), "And?").await;
    assert_contains!(model.last(Role::Worker).text(), "LATE-ANSWER", "a.txt are in the project");
}

#[tokio::test]
async fn after_a_provider_error_continue_goes_on_with_the_files_and_the_context() {
    for (footing, project) in
        [Views, InPlace].into_iter().flat_map(|it| each_tier!().map(move |p| (it, p)))
    {
        let replies =
            [write("a.txt", "a\n"), http_error(400, "no"), shell("cp a.txt b.txt"), say("Done.")];
        let model = project.model(in_order(replies));
        let seat = Seat::at(&project).with("review", json!("never"));
        let thread = seat.thread(footing);

        let end = seat.turn(&thread, Style::React, "THE-TASK").await;
        assert_eq!(
            (end.judgement.verdict, project.has("a.txt")),
            (Verdict::Failed, footing == InPlace)
        );
        seat.say(&thread, "继续").await;

        assert_eq!(project.read("b.txt"), "a\n");
        assert_eq!(model.last(Role::Worker).results().len(), 2);
    }
}

#[tokio::test]
async fn the_model_can_change_and_the_cost_is_kept_for_each() {
    let project = project!();
    let model = project.model(|_| say("AN-ANSWER").usage(100, 10));
    let seat = Seat::at(&project);
    let thread = seat.thread(Views);
    seat.say(&thread, "One").await;
    let seat = seat.with("model", json!("openai-compatible/other"));
    seat.say(&thread, "Two").await;
    seat.say(&thread, "Three").await;

    assert_contains!(model.last(Role::Worker).body, "\"other\"", "One", "AN-ANSWER");
    let cost =
        Vec::from_iter(thread.cost().unwrap().into_iter().map(|(name, used)| (name, used.input)));
    assert_eq!(
        cost,
        [("openai-compatible/other".into(), 200), ("openai-compatible/scripted".into(), 100)]
    );
}

#[tokio::test]
async fn compacting_makes_room_and_clearing_forgets() {
    let project = project!();
    let long = "LONG-WINDED ".repeat(2000);
    let model =
        project.model(in_order([say(&long), say("Short."), say("THE-NOTES"), say("Fine.")]));
    let seat = Seat::at(&project);
    let thread = seat.thread(Views);
    seat.say(&thread, "OPENING").await;
    seat.say(&thread, "Two").await;
    let used = async || {
        let parts = thread.room(&seat.context).await.unwrap().parts;
        parts.iter().map(|(_, tokens)| tokens).sum::<u64>()
    };

    let before = used().await;
    thread.compact(&seat.context).await.unwrap();
    assert!(used().await + 5000 < before);
    seat.say(&thread, "Three").await;
    assert_contains!(model.last(Role::Worker).body, "OPENING", "THE-NOTES");
    assert_lacks!(model.last(Role::Worker).body, "LONG-WINDED");

    thread.clear().unwrap();
    seat.say(&thread, "Four").await;
    assert_lacks!(model.last(Role::Worker).body, "OPENING", "THE-NOTES");
}

/// Never change the stored file: it stands for those that users have.
#[tokio::test]
async fn a_session_of_format_1_opens_even_with_a_torn_end_and_a_newer_one_is_refused() {
    let project = project!();
    let model = project.agent([]);
    let seat = Seat::at(&project);
    let folder = seat.runtime.store().project(&project.dir).path().join("sessions");
    std::fs::create_dir_all(&folder).unwrap();
    let stored = include_str!("format-1.jsonl");
    std::fs::write(folder.join("old.jsonl"), format!("{stored}{{\"record\":\"sa")).unwrap();
    std::fs::write(folder.join("new.jsonl"), stored.replacen("\"format\":1", "\"format\":99", 1))
        .unwrap();
    let open = |id| Thread::open(&seat.runtime, &project.dir, Some(id), Views);

    assert_contains!(open("new").err().unwrap(), "upgrade ganger");
    let thread = open("old").unwrap();
    let past = thread.recent(usize::MAX).unwrap();
    assert!(
        past.iter()
            .any(|it| matches!(it, Past::Event(event) if matches!(event.kind, Kind::ToolEnd(_))))
    );
    assert_eq!(turns(past), ["FIRST thing\nand more", "SECOND"]);
    seat.say(&thread, "Still there?").await;
    assert_contains!(model.last(Role::Worker).body, "ANSWER-1", "A-TUESDAY", "a.txt");
}
