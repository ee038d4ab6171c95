//! Plans: their review, and the board.

use super::*;

fn plan_of(ids: &[&str]) -> Reply {
    let task =
        |id| json!({"id": id, "prompt": format!("JOB-{id} {}THE-END", "and so on ".repeat(20))});
    submit_plan(
        json!({"tasks": ids.iter().map(task).collect::<Vec<_>>(), "check": "test -f README.md"}),
    )
}

#[test]
fn a_plan_is_expanded_amended_and_only_then_run() {
    let project = project!();
    let cast = Cast::new().planner([plan_of(&["draft"]), plan_of(&["better"])]);
    let model = project.cast(cast.worker("JOB-better", [write("a.txt", "new\n")]));
    let terminal = open(&project, &[]);
    terminal.enter("/team THE-GOAL").shows("final check: test -f README.md").shows("Enter run");
    assert_lacks!(terminal.screen(), "THE-END");
    terminal.press(CTRL_O).shows("THE-END").press("i").enter("Do it BETTER.").shows("○ better");
    assert!(model.last(Role::Planner).heard("Do it BETTER."));
    assert!(model.requests_by(Role::Worker).is_empty());
    terminal.enter("").shows("landed: a.txt").shows("a goal for the team");
    assert_eq!(model.requests_by(Role::Reviewer).len(), 1);
}

#[test]
fn esc_drops_a_plan_and_keeps_the_mode() {
    let project = project!();
    let model = project.cast(Cast::new().planner([plan_of(&["only"])]));
    open(&project, &[])
        .enter("/plan THE-GOAL")
        .shows("Enter run")
        .press(ESC)
        .shows("a goal to plan");
    assert!(model.requests_by(Role::Worker).is_empty());
}

#[test]
fn a_picked_task_is_read_steered_or_cancelled_alone_and_the_run_resumes() {
    let (project, gate) = (project!(), Gate::closed());
    let steps = |name| [shell(&format!("touch {name}")), shell("true").after(&gate)];
    let cast = Cast::new().planner([plan_of(&["one", "two"])]);
    let model =
        project.cast(cast.worker("JOB-one", steps("1.txt")).worker("JOB-two", steps("2.txt")));
    let terminal = open(&project, &[]);
    terminal.enter("/plan THE-GOAL").shows("Enter run").enter("");
    wait_until("both workers", || gate.arrived() == 2);
    terminal.shows_line(&["one", "working", "$ touch 1.txt"]).shows_line(&["two", "working"]);
    terminal.press(DOWN).shows("type to steer one").press(CTRL_O).shows("command: touch 1.txt");
    terminal.enter("Use TABS.").press(DOWN).press("\x18").shows_line(&["✗", "two", "cancelled"]);
    gate.open();
    terminal.shows("`/plan resume` goes on").enter("/plan resume").shows("  landed: 1.txt, 2.txt");
    let mut steered = model.requests_by(Role::Worker);
    steered.retain(|request| request.heard("Use TABS."));
    assert!(!steered.is_empty() && steered.iter().all(|request| request.heard("JOB-one")));
}
