//! Landings that a crash, a full disk or the user interrupts.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::*;
use crate::landing::fault;

const FURNISH: &str = "seq 30 > list; echo 1 | tee gone > to-folder; mkdir -p to-file/in old/in; touch to-file/in/a old/in/a";
const WORK: &str = "sed -i 1d list; rm -r gone to-folder to-file old; mkdir -p to-folder new/in; touch to-file to-folder/a new/in/a
    ln -s list link; git checkout -qb side; git add -A; git commit -qm Work";

/// Runs `work` with `trouble` at the `place`th point of a landing. Returns whether that was reached.
fn with_trouble(
    place: usize,
    mut trouble: impl FnMut() -> io::Result<()> + 'static,
    work: impl FnOnce(),
) -> bool {
    let reached = std::rc::Rc::new(std::cell::Cell::new(0));
    let count = reached.clone();
    let hook = move || if count.replace(count.get() + 1) == place { trouble() } else { Ok(()) };
    fault::HOOK.set(Some(Box::new(hook)));
    if let Err(panic) = catch_unwind(AssertUnwindSafe(work))
        && !panic.is::<Crash>()
    {
        resume_unwind(panic);
    }
    fault::HOOK.set(None);
    reached.get() > place
}

struct Crash;

fn crash() -> io::Result<()> {
    resume_unwind(Box::new(Crash))
}

fn full_disk() -> io::Result<()> {
    Err(io::ErrorKind::StorageFull.into())
}

#[test]
fn a_crash_or_a_full_disk_at_any_point_leaves_the_project_as_before_or_as_after() {
    let rig = Rig::new(Tier::Off, &format!("{FURNISH}; {GIT}"));
    let state = || rig.sh(&format!("{LIST}; {GIT_STATE}"));
    let (before, tree) = (state(), rig.open("run").work(BARE, WORK).tree());
    let after = rig.open("run").look(tree, &format!("{LIST}; {GIT_STATE}"));
    for trouble in [crash, full_disk] {
        let mut outcomes = Vec::new();
        for place in 0.. {
            let mut failed = None;
            let land = || {
                failed = Some(
                    rig.open("run").land(&tree, Landing { markers: false, git: true }).is_err(),
                )
            };
            let reached = with_trouble(place, trouble, land);
            if failed == Some(true) {
                assert_eq!(state(), before, "point {place}");
            }
            rig.open("another");
            let has_landed = state() != before;
            if has_landed {
                assert_eq!(state(), after, "point {place}");
                rig.open("run").landed(tree);
                rig.open("run").undo().unwrap();
                assert_eq!(state(), before, "point {place}");
            }
            outcomes.push(has_landed);
            if !reached {
                break;
            }
        }
        assert!(outcomes.len() > 30 && outcomes.is_sorted() && !outcomes[0], "{outcomes:?}");
    }
}

#[test]
fn a_rollback_that_crashes_is_finished_later_and_keeps_what_the_user_wrote_since() {
    let rig = Rig::new(Tier::Off, "echo 1 | tee a b c > d");
    let tree = rig.open("run").work(BARE, "echo 2 | tee a b c > d").tree();
    with_trouble(8, crash, || drop(rig.open("run").landed(tree)));
    assert_eq!(rig.sh("cat a b c d; echo mine >> a"), "2\n2\n2\n1\n");
    with_trouble(2, crash, || drop(rig.open("next")));
    rig.open("last");
    assert_eq!(rig.sh("ls -A; cat a b c d"), "a\nb\nc\nd\n2\nmine\n1\n1\n1\n");
}

#[test]
fn a_file_saved_in_the_middle_of_a_landing_is_merged() {
    let rig = Rig::new(Tier::Off, "seq 9 | tee a > b");
    let workspace = rig.open("run");
    let tree = workspace.work(BARE, "sed -i 1d a b").tree();
    let project = rig.project.clone();
    let save = move || shell("echo mine >> b").current_dir(&project).status().map(drop);
    assert!(with_trouble(4, save, || assert_eq!(workspace.landed(tree).merged, ["b"])));
    assert_eq!(rig.sh("head -qn1 a b; tail -1 b"), "2\n2\nmine\n");
}
