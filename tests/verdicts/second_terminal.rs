//! What another ganger process can do to a run that is under way.

use ganger_testkit::*;

/// A run of one command that is asleep.
fn sleeping_run(project: &Project) -> Run {
    let run = project.start_plan(json!([{"id": "nap", "run": project.sleeper()}]), &[]);
    run.wait_until("the sleeper", || project.sleeping() == 1);
    run
}

#[test]
fn a_message_that_nobody_would_read_is_refused() {
    let project = project!();
    let run = sleeping_run(&project);
    let steer = |task| project.ganger(&["steer", &run.id(), task, "Hello?"]);

    steer("nobody").refused(&["nobody"]);
    steer("nap").refused(&["nap"]);
    run.kill();
    steer("nap").refused(&[&run.id()]);
}

#[test]
fn cancel_stops_the_run_and_a_follower_sees_it_to_its_end() {
    for project in each_tier!() {
        let run = sleeping_run(&project);
        let follower = project.start(&["show", "--follow", "--json"]);
        follower.event(json!({"type": "attempt_start"}));

        project.ganger(&["cancel"]).ok();

        assert_eq!(project.survivors(), [""; 0]);
        run.ended("cancelled");
        assert_eq!(follower.wait().stdout(), run.stdout());
    }
}

#[test]
fn a_follower_ends_when_the_supervisor_is_killed() {
    let project = project!();
    let run = sleeping_run(&project);
    let follower = project.start(&["show", "--follow", "--json"]);
    follower.event(json!({"type": "attempt_start"}));

    run.kill();

    assert_eq!(follower.wait().events("run_end"), []);
}

#[test]
fn a_live_run_cannot_be_resumed_or_applied() {
    let project = project!();
    let run = sleeping_run(&project);

    project.ganger(&["resume"]).refused(&[&run.id()]);
    project.ganger(&["apply"]).refused(&[&run.id()]);

    assert_eq!(project.sleeping(), 1);
    run.signal(Signal::SIGTERM).ended("cancelled");
}

#[test]
fn of_several_resumes_at_once_one_drives_the_run() {
    let project = project!();
    let board = Board::new(&project);
    let task = format!("{} && {} && touch a", board.checking("ready"), board.awaiting("go"));
    project.run_plan(json!([{"id": "a", "run": task}]), &[]).ended("failed");
    board.post("ready");

    let rivals = [(); 4].map(|()| project.start(&["resume", "--json"]));
    wait_until("three to give way", || rivals.iter().filter(|run| run.is_running()).count() <= 1);
    board.post("go");

    let mut statuses = rivals.map(|run| run.status());
    statuses.sort();
    assert_eq!(statuses, [0, 2, 2, 2]);
}

#[test]
fn runs_that_land_in_one_project_at_once_lose_nothing() {
    for project in each_tier!() {
        project.sh("for n in $(seq 30); do seq 30 > $n.txt; done");
        project.sh("git add -A; git -c maintenance.auto=0 commit -qm Pages");
        let meet = Board::new(&project).meeting("edited", 3);

        let runs = ["5", "15", "25"].map(|line| {
            let edit = format!("sed -i '{line}s/$/ done/' *.txt; {meet}");
            project.start_plan(json!([{"id": "edit", "run": edit}]), &[])
        });

        for run in runs {
            run.ended("unverified").has(json!({"applied": true}));
        }
        assert_eq!(project.sh("cat *.txt | grep -c done"), "90\n");
    }
}
