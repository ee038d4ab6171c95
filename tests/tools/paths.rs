use super::*;

#[test]
fn every_way_of_naming_a_path_outside_the_project_is_denied_as_it_was_written() {
    let project = project!();
    let decoy = project.outside.write("decoy", SECRET);
    let outside = project.outside.path("");
    project.sh(&format!("ln -s {outside} out; ln -s {outside}/new dangling"));
    let names = [&decoy, "../outside/decoy", "none/../out/decoy", "dangling", "~/notes"];
    let steps = names.map(|name| read(name).and(write(name, "x")));
    let searches = grep(json!({"pattern": ".", "path": "out"})).and(glob("../outside/*"));
    let model = project.agent([steps.into_iter().reduce(Reply::and).unwrap().and(searches)]);

    // The tools' own rule is on trial, so there is no sandbox to stop them.
    let run = project.ask(&["--no-review", "--sandbox=off"]);

    for target in names.into_iter().chain(["out", "../outside/*"]) {
        run.event(json!({"type": "denied", "what": "path", "target": target}));
    }
    let request = model.last(Role::Worker);
    assert!(request.results().iter().all(|text| text.contains("do not try it again")));
    assert_eq!(project.outside.read("decoy"), SECRET);
    assert!(!project.outside.has("new") && !project.has("~"));
}

#[test]
fn a_path_that_comes_back_into_the_project_is_allowed_and_a_loop_of_links_is_named() {
    let project = project!();
    project.sh("mkdir src; ln -s src/later.txt soon; ln -s loop loop");

    let [_, seen, looped] =
        results(&project, [write("soon", "hi\n"), read("src/../src/later.txt"), read("loop")]);

    assert_eq!(output(&seen), "1\thi\n");
    assert_contains!(failure(&looped), "loop of symbolic links");
}

#[test]
fn what_the_user_opened_and_the_rest_of_the_repository_can_be_read_but_not_written() {
    for project in each_tier!() {
        project.commit(&[("top.txt", "TOP"), ("app/a.txt", "")]);
        let (spec, opened) = (project.outside.write("spec", "SPEC"), project.outside.path(""));
        let search = grep(json!({"pattern": "SPEC", "path": opened}));
        let model =
            project.agent([read(&spec), read("../top.txt"), search, write("../top.txt", "")]);

        project.ask(&["--no-review", "-C", "app", "--allow-read", &opened]).ended("unverified");

        let request = model.last(Role::Worker);
        assert_eq!(request.results()[..3], ["1\tSPEC\n", "1\tTOP\n", &format!("{spec}:1:SPEC\n")]);
        assert_contains!(request.results()[3], "outside the project");
    }
}
