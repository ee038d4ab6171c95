use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::*;
use crate::landing::fault;

const FURNISH: &str = "seq 30 > list; echo 1 | tee gone > to-folder; mkdir -p to-file/in old/in; touch to-file/in/a old/in/a";
const WORK: &str = "sed -i 1d list; rm -r gone to-folder to-file old; mkdir -p to-folder new/in; touch to-file to-folder/a new/in/a
    ln -s list link; git checkout -qb side; git add -A; git commit -qm Work";
const GIT_STATE: &str = "git branch; git log --format=%s; git status -s; git stash list";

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

#[test]
fn edits_made_while_a_view_is_open_merge_with_its_changes() {
    let crlf = "echo 'dos text eol=crlf' > .gitattributes; seq 9 | sed 's/$/\r/' > dos";
    let repository = format!(
        "seq 9 | tee clean deleted > dirty; {crlf}; {GIT}; echo 10 >> dirty; seq 9 > untracked"
    );
    for furnish in [&repository, &format!("{repository}; rm -rf .git")] {
        for rig in each_kind(furnish) {
            let workspace = rig.open("run");
            let view = workspace.view(Start::default(), &[]).unwrap();
            succeed(&mut inside(&view, "sed -i 1d clean dirty untracked dos deleted"));
            view.wait_for_snapshot();
            rig.sh("sleep 0.02; sed -i '$d' clean dirty untracked dos; rm deleted");
            let tree = workspace.seal(view, &Globs::default()).unwrap().tree();
            assert_eq!(
                workspace.catch_up(&tree).unwrap(),
                CaughtUp::Conflict(vec!["deleted".into()])
            );

            rig.sh("seq 9 > deleted");
            let CaughtUp::Merged(tree) = workspace.catch_up(&tree).unwrap() else { panic!() };
            let ends =
                "for file in clean dirty untracked dos; do sed -n '1p;$p' $file; done | tr -d '\n'";
            assert_eq!(workspace.look(tree, ends), "2829282\r8\r");
            assert!(workspace.landed(tree).merged.is_empty());
            assert_eq!(rig.sh(ends), "2829282\r8\r");
        }
    }
}

#[test]
fn a_large_file_that_both_sides_edit_merges_and_has_a_patch_after_it_has_landed() {
    let rig = Rig::new(Tier::Off, "{ seq 9; yes a line | head -c 17M; } > log");
    let workspace = rig.open("run");
    let tree = workspace.work(BARE, "sed -i 1d log").tree();
    rig.sh("sed -i 5d log");
    assert_eq!(workspace.landed(tree).merged, ["log"]);
    assert_eq!(rig.sh("head -4 log"), "2\n3\n4\n6\n");
    let patch = workspace.diff_tree(&tree).unwrap();
    assert!(patch.ends_with(b"@@ -1,4 +1,3 @@\n-1\n 2\n 3\n 4\n"));
}

#[test]
fn a_change_of_enough_files_for_threads_lands_and_is_undone() {
    let furnish = "for n in $(seq 20); do mkdir -p old/$n; seq $n | tee $n > old/$n/file; done";
    for rig in each_kind(furnish) {
        let (workspace, before) = (rig.open("run"), rig.files());
        let tree = workspace.work(BARE, "sed -i 1d [0-9]*; cp -r old new; rm -r old").tree();
        let after = workspace.look(tree, LIST);
        workspace.landed(tree);
        assert_eq!(rig.files(), after);
        workspace.undo().unwrap();
        assert_eq!(rig.files(), before);
    }
}

#[test]
fn ignored_files_never_conflict_and_the_users_stay() {
    for rig in each_kind("echo out > .gitignore; mkdir out; echo old | tee out/a > out/b") {
        let workspace = rig.open("run");
        let [first, second] = ["1", "2"]
            .map(|it| workspace.work(BARE, &format!("echo {it} | tee out/a out/b out/c")));
        rig.sh("echo mine > out/b");
        workspace.landed(workspace.accept(first.tree(), second));
        assert_eq!(rig.sh("cat out/*"), "2\nmine\n2\n");
        workspace.undo().unwrap();
        assert_eq!(rig.sh("cat out/*"), "old\nmine\n");
    }
}

#[test]
fn a_tree_lands_on_top_of_its_part_that_landed_earlier_and_both_are_undone() {
    let rig = Rig::new(Tier::Off, "seq 9 > a");
    let workspace = rig.open("run");
    let first = workspace.work(BARE, "sed -i 1s/.*/first/ a").tree();
    let second = workspace.work(first, "sed -i 1s/.*/second/ a").tree();
    workspace.landed(first);
    rig.sh("echo mine >> a");
    workspace.landed(second);
    assert_eq!(rig.sh("sed -n '1p;$p' a"), "second\nmine\n");
    workspace.undo().unwrap();
    assert_eq!(rig.sh("sed -n '1p;$p' a"), "1\nmine\n");
    assert!(matches!(workspace.undo(), Err(Error::NothingToUndo)));
}

#[test]
fn with_markers_text_is_marked_and_the_users_binary_stays() {
    let rig = Rig::new(Tier::Off, r"echo 1 > text; printf '\0' > binary");
    let workspace = rig.open("run");
    let tree = workspace.work(BARE, "echo run | tee -a binary > text; touch new").tree();
    rig.sh("echo mine | tee binary > text");
    let before = rig.files();
    assert_eq!(
        workspace.land(&tree, Landing::default()).unwrap(),
        Landed::Conflict(vec!["binary".into(), "text".into()])
    );
    assert_eq!(rig.files(), before);
    let Landed::Done(report) =
        workspace.land(&tree, Landing { markers: true, git: false }).unwrap()
    else {
        panic!()
    };
    assert_eq!((report.marked, report.left_out.len()), (vec!["text".to_owned()], 1));
    assert_eq!(
        rig.sh("cat binary new; tr -d '<=>|' < text | xargs"),
        "mine\nours mine original 1 run theirs\n"
    );
}

#[test]
fn two_runs_that_land_at_once_take_turns() {
    let rig = Rig::new(Tier::Off, "for n in $(seq 20); do seq 9 > $n; done");
    let runs = [("one", "sed -i 1d *"), ("two", "sed -i '$d' *")].map(|(run, script)| {
        let workspace = rig.open(run);
        (workspace.work(BARE, script).tree(), workspace)
    });
    let merged = std::thread::scope(|scope| {
        let threads =
            runs.each_ref().map(|(tree, workspace)| scope.spawn(|| workspace.landed(*tree)));
        threads.map(|thread| thread.join().unwrap().merged.len())
    });
    assert!(merged == [0, 20] || merged == [20, 0], "{merged:?}");
    assert_eq!(rig.sh("cat * | sort -u | xargs"), "2 3 4 5 6 7 8\n");
}

#[test]
fn commits_branches_tags_the_index_and_the_stash_land_and_are_undone() {
    let script = "git stash -q; git branch -qm old old/new; git checkout -qb side; touch a b c; git add a; git commit -qm 'Add a'
        git tag -am Tag v1; git gc -q; git add b; git rm -q --cached list; git config core.pager evil";
    let state = format!("{GIT_STATE}; git tag; git fsck --no-dangling; cat list");
    for layout in [
        "true",
        "mv .git ../store; echo 'gitdir: ../store' > .git",
        "git refs migrate --ref-format=reftable || true",
    ] {
        for rig in each_kind(&format!(
            "echo 1 > list; {GIT}; git branch old; echo mine >> list; rm -r .git/logs; {layout}"
        )) {
            let (workspace, before) = (rig.open("run"), rig.sh(&state));
            let (changes, after) =
                workspace.work_from(Start::default(), &[], &format!("{script}; {state}"));
            assert!(workspace.describe(&changes).unwrap().moved_refs);
            assert_eq!(rig.sh(&state), before);
            let notes = workspace.landed(changes.tree()).notes;
            assert!(
                notes[0].contains("uncommitted work in list") && notes[1].contains("branch old"),
                "{notes:?}"
            );
            assert_eq!(rig.sh(&format!("{state}; git config core.pager || true")), after);
            workspace.undo().unwrap();
            assert_eq!(rig.sh(&state), before);
        }
    }
}

#[test]
fn commits_are_set_aside_when_the_user_has_committed_meanwhile() {
    for rig in each_kind(GIT) {
        let workspace = rig.open("run");
        let tree = workspace.work(BARE, "touch a; git add a; git commit -qm Theirs").tree();
        rig.sh("touch b; git add b; git commit -qm Mine");
        assert!(workspace.landed(tree).notes[0].contains("refs/ganger/"));
        let state = rig.sh(&format!("{GIT_STATE}; git log -1 --format=%s --glob=refs/ganger"));
        assert_eq!(state, "* main\nMine\nBegin\n?? a\nTheirs\n");
    }
}

#[test]
fn a_forged_object_does_not_reach_the_repository() {
    let script = r#"echo real > a; git add a; git commit -qm Forged; place() { echo .git/objects/$(echo $1 | sed 's|..|&/|'); }
        mv -f $(place $(echo fake | git hash-object -w --stdin)) $(place $(git hash-object a))"#;
    for rig in each_kind(GIT) {
        let workspace = rig.open("run");
        assert!(
            workspace.landed(workspace.work(BARE, script).tree()).notes[0]
                .contains("only as file content")
        );
        assert_eq!(rig.sh(&format!("git fsck; cat a; {GIT_STATE}")), "real\n* main\nBegin\n?? a\n");
    }
}

#[test]
fn a_branch_gets_a_commit_for_each_tree_and_is_made_once() {
    let rig = Rig::new(
        Tier::Off,
        &format!("echo out > .gitignore; touch a b; {GIT}; echo mine > b; git branch taken/it"),
    );
    let workspace = rig.open("run");
    for name in ["main", "taken", "a..b", "-x", "@{-1}", ""] {
        assert!(matches!(workspace.check_branch(name), Err(Error::Branch { .. })), "{name}");
    }
    let first = workspace.work(BARE, "rm a; mkdir a; touch a/in out; chmod +x a/in").tree();
    let second = workspace.work(first, "rm -r a; ln -s b a").tree();
    let commits = [(first, "First"), (first, "Nothing"), (second, "Second")]
        .map(|(tree, it)| (tree, it.into()));
    workspace.land_branch("result", &commits).unwrap();
    workspace.land_branch("result", &commits).unwrap();
    let log = rig.sh("git log --format=%s main..result; git status -s");
    assert_eq!(log, "Second\nFirst\n M b\n");
    let modes =
        rig.sh("for it in result~ result; do git ls-tree -r $it | cut -c1-6,53- | xargs; done");
    assert_eq!(
        modes,
        "100644 .gitignore 100755 a/in 100644 b\n100644 .gitignore 120000 a 100644 b\n"
    );
    workspace.undo().unwrap();
    assert_eq!(rig.sh("git branch --list result"), "");
}

#[test]
fn staging_a_file_is_work_but_refreshing_the_index_is_not() {
    for rig in each_kind(&format!("touch a; {GIT}; touch b")) {
        let workspace = rig.open("run");
        let holds_work =
            |script| workspace.holds_work(&workspace.work(BARE, script).tree()).unwrap();
        assert!(!holds_work("touch -d 2001-01-01 a; git status; mkdir __pycache__"));
        assert!(holds_work("git add b") && holds_work("mkdir empty"));
    }
}

#[test]
fn an_edit_made_before_the_snapshot_is_taken_merges_from_gits_version() {
    let rig = Rig::new(Tier::Off, &format!("seq 30 > list; {GIT}"));
    let workspace = rig.open("run");
    let view = workspace.view(Start::default(), &[]).unwrap();
    // Until the file's time, which is coarse, says that it is newer than the view.
    let edit = String::from_iter((1..30).map(|number| format!("{number}\n")));
    let opened = view.id().opened;
    while workspace.project.stat("list".as_ref()).unwrap().unwrap().changed <= opened {
        fs::write(rig.project.join("list"), &edit).unwrap();
    }
    succeed(&mut inside(&view, "sed -i 1d list"));

    workspace.landed(workspace.seal(view, &Globs::default()).unwrap().tree());

    assert_eq!(rig.sh("sed -n '1p;$p' list"), "2\n29\n");
}
