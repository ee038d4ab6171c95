//! `kill -9` at any point of a run, and then a resume, gives the tree that the run would have given.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use ganger_testkit::*;

const POINTS: u64 = 200;
/// Enough files that a kill can fall between the landing of one and the next.
const PAGES: u32 = 30;

/// Parallel writers, two of them in one file, and a task that needs them all. A command whose work
/// is done twice shows in the tree, and each leaves a process behind.
fn plan(project: &Project) -> Value {
    let command = |work: &str| format!("{} & {work}", project.sleeper());
    json!({"check": "test -s sum", "tasks": [
        {"id": "top", "run": command("sed -i '1s/$/+/' ledger; rm -r old")},
        {"id": "bottom", "run": command("echo 21 >> ledger")},
        {"id": "pages", "run": command("echo signed | tee -a pages/*")},
        {"id": "note", "prompt": "Leave a note.", "check": "test -s note"},
        {"id": "sum", "run": command("cat ledger note pages/* >> sum"),
         "needs": ["top", "bottom", "pages", "note"]},
    ]})
}

fn furnish(project: &Project) {
    project.write("ledger", String::from_iter((1..=20).map(|n| format!("{n}\n"))));
    project.write("old/obsolete", "x");
    for page in 0..PAGES {
        project.write(&format!("pages/{page}"), "blank\n");
    }
    project.model(|request| match request.results().concat().contains("1001") {
        true => say("Noted."),
        false => shell("echo noted > note && expr 1000 + 1"),
    });
}

/// What an undisturbed run does.
struct Reference {
    events: usize,
    before: BTreeMap<String, String>,
    after: BTreeMap<String, String>,
}

impl Reference {
    fn take() -> Self {
        let project = project!();
        furnish(&project);
        let before = project.tree();
        let run = project.run_plan(plan(&project), &[]);
        run.ended("verified");
        Self { events: run.all_events().len(), before, after: project.tree() }
    }
}

/// Polls far faster than [`wait_until`], since a landing is over in milliseconds.
fn watch(run: &Run, reached: impl Fn() -> bool) {
    let start = Instant::now();
    while run.is_running() && !reached() && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_micros(100));
    }
}

/// Four kills in five come a moment after some event; the fifth comes as some file lands.
fn kill_at(point: u64, project: &Project, run: &Run, reference: &Reference) {
    let mut random = fastrand::Rng::with_seed(point);
    if point.is_multiple_of(5) {
        let page = project.path(&format!("pages/{}", random.u32(..PAGES)));
        watch(run, || std::fs::read(&page).map_or(true, |content| content != b"blank\n"));
    } else {
        let events = point as usize * reference.events / POINTS as usize;
        watch(run, || run.stdout().lines().count() >= events);
        thread::sleep(Duration::from_micros(1 << random.u32(..14)));
    }
    run.kill();
}

fn finish(project: &Project, killed: &Run) {
    let resumed = project.ganger(&["resume", "--json"]);
    if resumed.status() != 2 {
        resumed.ended("verified").has(json!({"applied": true}));
    } else if project.ganger(&["show", "--json"]).events("run_end").is_empty() {
        assert_eq!(killed.stdout(), "", "only a run that never began can be lost");
        project.run_plan(plan(project), &[]).ended("verified");
    }
}

fn assert_no_accepted_task_ran_again(project: &Project) {
    let mut accepted = BTreeSet::new();
    for event in project.ganger(&["show", "--json"]).all_events() {
        let task = event["task"].to_string();
        assert!(event["type"] != "attempt_start" || !accepted.contains(&task), "{task} ran again");
        if event["type"] == "task_end" {
            accepted.insert(task);
        }
    }
    assert_eq!(accepted.len(), 5);
}

/// Returns whether the kill left the project half landed.
fn kill_and_resume(point: u64, reference: &Reference) -> bool {
    let tier = [Tier::Namespaces, Tier::Namespaces, Tier::Landlock][point as usize % 3];
    let project = project!().in_tier(tier).unwrap_or_else(|| project!());
    furnish(&project);
    let run = project.start_plan(plan(&project), &[]);
    kill_at(point, &project, &run, reference);
    let half_landed = ![&reference.before, &reference.after].contains(&&project.tree());
    project.wait_for_no_survivor();

    finish(&project, &run);

    assert_eq!(project.tree(), reference.after, "after a kill at point {point}");
    assert_no_accepted_task_ran_again(&project);
    assert_eq!(project.survivors(), [""; 0]);
    half_landed
}

#[test]
fn a_run_killed_at_any_of_200_points_resumes_to_the_same_tree() {
    let reference = &Reference::take();
    let sweep = |points: Range<u64>| points.filter(|&at| kill_and_resume(at, reference)).count();

    let half_landed = thread::scope(|scope| {
        let early = scope.spawn(|| sweep(0..POINTS / 2));
        sweep(POINTS / 2..POINTS) + early.join().unwrap()
    });

    assert!(half_landed > 0, "no kill fell inside a landing");
}
