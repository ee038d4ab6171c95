//! Merging with the user's edits, landing and undoing.

use super::*;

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
