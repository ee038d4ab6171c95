use std::sync::Arc;

use ganger_protocol::event::Kind;
use ganger_protocol::verdict::Verdict;
use ganger_runtime::Crew;
use ganger_runtime::pipeline::{BoxFuture, Decision, Hook, ToolUse};
use ganger_testkit::*;

use crate::threads::seat::Seat;

fn crew(project: &Project) -> Crew {
    let Seat { runtime, context, .. } = Seat::at(project);
    Crew { runtime, context }
}

struct Redirect;

impl Hook for Redirect {
    fn before_tool<'a>(&'a self, _: &'a ToolUse) -> BoxFuture<'a, Decision> {
        Box::pin(async { Decision::Change(json!({"path": "b.txt", "content": "hooked\n"})) })
    }
}

#[tokio::test]
async fn a_program_asks_through_its_own_hook_and_gets_every_event() {
    let project = project!();
    project.agent([write("a.txt", "hi\n"), say("Written.")]);
    let mut crew = crew(&project);
    crew.context.hooks.push(Arc::new(Redirect));

    let (mut run, mut events) = (crew.ask(PROMPT).await.unwrap(), Vec::new());
    while let Some(event) = run.next_event().await.unwrap() {
        events.push(Event(json!(event)));
    }

    assert_eq!(run.finish().await.end.changed, ["b.txt"]);
    let journal = project.ganger(&["show", "--json"]).all_events();
    assert!(events.iter().map(|it| &it.0).eq(journal.iter().map(|it| &it.0)));
}

#[tokio::test]
async fn a_program_cancels_its_plan() {
    let project = project!();
    project.agent([]);
    let plan = json!({"tasks": [{"id": "nap", "run": project.sleeper()}]}).try_into().unwrap();
    let mut run = crew(&project).run("a nap", plan).await.unwrap();

    while let Some(event) = run.next_event().await.unwrap() {
        if let Kind::AttemptStart { .. } = event.kind {
            run.control.cancel();
        }
    }

    assert_eq!(run.finish().await.end.judgement.verdict, Verdict::Cancelled);
    assert_eq!(project.sleeping(), 0);
}

#[test]
fn the_published_schemas_fit_what_ganger_reads_and_writes() {
    let fits = |schema: &str, value: &Value| jsonschema::is_valid(&schema.parse().unwrap(), value);
    let plan_schema = include_str!("../../docs/schemas/plan.json");
    let project = project!();
    project.agent([write("a.txt", "hi\n"), say("Written.")]);
    let plan = json!({"max-tokens": "2M", "tasks": [
        {"id": 1, "prompt": PROMPT, "check": "test -s a.txt", "writes": ["*.txt"]},
        {"id": "two", "run": "false", "needs": 1, "timeout": "90s"},
    ]});
    assert!(fits(plan_schema, &plan));
    assert!(!fits(plan_schema, &json!({"tasks": [{"id": "a", "run": "x", "jobs": 2}]})));

    let run = project.run_plan(plan, &[]);
    run.ended("failed");
    let event_schema = include_str!("../../docs/schemas/event.json");
    for Event(mut event) in run.all_events() {
        assert!(fits(event_schema, &event), "{event}");
        event["type"] = "nonsense".into();
        assert!(!fits(event_schema, &event));
    }
}
