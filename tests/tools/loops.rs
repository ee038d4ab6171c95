use super::*;

#[track_caller]
fn stalls(project: &Project) -> Run {
    let run = project.ask(&ONCE);
    run.ended("failed");
    run.task("main").has(json!({"stopReason": "stalled"}));
    run
}

#[track_caller]
fn is_left_alone(project: &Project, steps: Vec<Reply>) {
    project.agent(steps);
    let run = project.ask(&ONCE);
    run.ended("unverified");
    assert_lacks!(run.stdout(), "Skipped");
}

#[test]
fn a_call_that_gave_the_same_result_three_times_is_skipped_and_then_stalls_the_attempt() {
    let project = project!();
    let model = project.model(|_| read("README.md"));

    let run = stalls(&project);

    let ran = Vec::from_iter(run.events("tool_end").iter().map(|end| end["ok"] == true));
    assert_eq!(ran, [true, true, true, false, false, false]);
    assert_eq!(model.last(Role::Worker).first_heard("change course"), Some(4));
}

#[test]
fn two_commands_that_take_turns_are_a_loop_too() {
    let project = project!();
    project.model(|request| shell(["ls", "cat README.md"][request.turn % 2]));

    stalls(&project);
}

#[test]
fn a_model_that_changes_course_after_the_warning_goes_on() {
    let project = project!();
    let mut steps = vec![read("README.md"); 5];
    steps.extend([write("a", "new\n"), read("README.md")]);

    let [.., skipped, _, again] = results::<7>(&project, steps);

    assert_contains!(failure(&skipped), "Skipped");
    assert_contains!(output(&again), "A project");
}

#[test]
fn turns_in_which_every_call_fails_get_a_warning_and_then_stall_the_attempt() {
    let project = project!();
    let model = project.model(|request| read(&format!("guess-{}", request.turn)));

    stalls(&project);

    assert_eq!(model.requests().len(), 8);
    assert_eq!(model.last(Role::Worker).first_heard("Every call"), Some(4));
}

#[test]
fn a_test_that_fails_the_same_way_after_each_edit_is_no_loop() {
    let cycle = |n: u32| [write("a", &n.to_string()), shell("false")];
    is_left_alone(&project!(), (0..10).flat_map(cycle).collect());
    let in_one_command = |n| shell(&format!("echo {n} > a; false"));
    is_left_alone(&project!(), (0..20).map(in_one_command).collect());
}

#[test]
fn a_silent_command_that_changes_a_file_each_time_is_no_loop() {
    let project = project!();

    is_left_alone(&project, vec![shell("echo more >> log"); 9]);

    assert_eq!(project.read("log").lines().count(), 9);
}

#[test]
fn polling_with_pauses_or_for_a_background_job_is_no_loop() {
    is_left_alone(&project!(), vec![shell("sleep 0.25; echo waiting"); 5]);
    let project = project!();
    let mut steps = vec![shell(&format!("{} &", project.sleeper()))];
    steps.extend(vec![read("README.md"); 8]);
    is_left_alone(&project, steps);
}

#[test]
fn an_empty_reply_is_nudged_but_not_for_ever() {
    let project = project!();
    let empty = say("").reasoning("<tool_call>write_file</tool_call>");
    project.model(in_order([empty.clone(), write("a", "a"), say("Done.")]));
    project.ask(&ONCE).ended("unverified").has(json!({"changed": ["a"]}));

    let model = project.model(in_order([empty]));
    stalls(&project);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_call_that_met_the_output_limit_is_not_run_and_the_work_goes_on() {
    let project = project!();
    let cut = call_raw("write_file", r#"{"path":"half","content":"ab"#).finish("length");
    project.agent([cut, write("whole", "abc")]);

    project.ask(&ONCE).ended("unverified").has(json!({"changed": ["whole"]}));
}

#[test]
fn a_refusal_ends_the_attempt_and_its_calls_are_not_run() {
    let project = project!();
    project.agent([write("a", "a").saying("I would rather not.").finish("content_filter")]);

    let run = project.ask(&ONCE);

    run.task("main").has(json!({"verdict": "failed", "stopReason": "refusal", "changed": []}));
}
