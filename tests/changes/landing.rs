use ganger_testkit::*;

use super::{numbers, run_alone, while_the_user_edits};

#[test]
fn what_the_user_edits_meanwhile_is_merged_and_checked_with_or_without_git() {
    for project in each_tier!().chain([project!().without_git()]) {
        project.write("list", numbers());
        let check = ["--check", "sed -n '1p;$p' list | xargs"];
        let run = while_the_user_edits(&project, "sed -i 1d list", "sed -i '$d' list", &check);
        run.ended("verified").has(json!({"applied": true}));
        assert_contains!(run.events("check").last().unwrap()["output"], "2 29");
        assert_eq!(project.sh("sed -n '1p;$p' list"), "2\n29\n");
    }
}

#[test]
fn an_edit_made_while_the_final_check_runs_is_checked_too() {
    let project = project!();
    project.commit(&[("list", &numbers())]);
    let board = Board::new(&project);
    let (checking, edited) = (board.posting("checking"), board.awaiting("edited"));
    let check = format!("{checking}; {edited}; grep -qx 30 list");
    let run =
        project.start_plan(json!([{"id": "only", "run": "sed -i 1d list"}]), &["--check", &check]);
    run.wait_until("the check", || board.count("checking") == 1);
    project.sh("sed -i '$d' list");
    board.post("edited");

    let run = run.wait();
    run.ended("failed").has(json!({"reason": "check_failed", "applied": false}));
    assert_eq!(board.count("checking"), 2);
}

#[test]
fn a_conflict_with_the_user_lands_nothing_until_markers_are_asked_for() {
    for project in each_tier!() {
        project.commit(&[("list", &numbers())]);
        let script = "sed -i 1s/.*/agent/ list; touch other";
        let run = while_the_user_edits(&project, script, "sed -i 1s/.*/user/ list", &[]);
        run.ended("failed").has(json!({"reason": "conflict", "applied": false}));
        assert_eq!(project.sh("git status -s; head -1 list"), " M list\nuser\n");
        assert_ne!(project.ganger(&["apply"]).status(), 0);

        project.ganger(&["apply", "--merge"]);
        assert_contains!(
            project.read("list"),
            "<<<<<<< ours\nuser\n",
            "agent\n>>>>>>> theirs\n2\n"
        );
        assert!(project.has("other"));
    }
}

#[test]
fn a_check_never_passes_on_what_the_user_built_from_the_old_source() {
    for project in each_tier!() {
        project.commit(&[("source", "good\n")]);
        let check =
            "if [ source -nt build/out ]; then cp source build/out; fi; grep good build/out";
        let build = "mkdir build; cp source build/out";
        let run = while_the_user_edits(&project, "echo bad > source", build, &["--check", check]);
        run.ended("failed").has(json!({"reason": "check_failed"}));
    }
}

#[test]
fn undo_keeps_later_edits_and_the_run_can_land_again() {
    for project in each_tier_and_user!() {
        project.commit(&[("list", &numbers()), ("old/file", "old\n")]);
        run_alone(&project, "sed -i 1d list; mv old new", &[]).ended("unverified");
        project.sh("sed -i '$d' list");

        project.ganger(&["undo"]).ok();
        assert_eq!(project.sh("sed -n '1p;$p' list; ls"), "1\n29\nREADME.md\nlist\nold\n");
        project.ganger(&["apply"]).ok();
        assert_eq!(project.sh("sed -n '1p;$p' list; ls"), "2\n29\nREADME.md\nlist\nnew\n");
    }
}

#[test]
fn the_patch_of_a_run_that_did_not_land_does_what_apply_does() {
    let project = project!();
    project.commit(&[("gone", "1\n"), ("with space", "a\r\nb")]);
    let script = r"rm gone; printf '\r\nc' >> 'with space'; printf '\0\377' > binary; ln -s binary link
        touch empty; chmod +x README.md";
    run_alone(&project, script, &["--no-apply"]).ended("unverified");
    let patch = project.outside.write("patch", project.ganger(&["diff"]).ok());
    project.sh(&format!("git apply --whitespace=nowarn {patch}; git add -A; git stash -q"));

    project.ganger(&["apply"]).ok();
    assert_eq!(project.sh("git add -A; git diff --stat stash; git status -s | wc -l"), "6\n");
}

#[test]
fn applying_what_has_landed_says_so_and_keeps_later_edits() {
    let project = project!();
    project.commit(&[("list", &numbers())]);
    while_the_user_edits(&project, "sed -i 1d list", "sed -i '$d' list", &[]).ended("unverified");
    project.write("list", numbers());

    let again = project.ganger(&["apply"]);

    again.ok();
    assert_contains!(again.stderr(), "landed already");
    assert_eq!(project.read("list"), numbers());
}

#[test]
fn a_hidden_file_that_keeps_its_folder_in_place_is_named() {
    for project in each_tier!() {
        project.commit(&[("app/main.py", "")]).write("app/__pycache__/main.pyc", "");
        project.write("app/.env", SECRET);

        let end = run_alone(&project, "mv app src; ln -s src app", &[]).ended("failed");

        assert_contains!(end.text("message"), "holds app/.env");
        assert_contains!(project.ganger(&["apply"]).stderr(), "holds app/.env");
        project.sh("mv app/.env .");
        project.ganger(&["apply"]).ok();
        assert_eq!(project.sh("readlink app"), "src\n");
    }
}

#[test]
fn what_a_wrapped_command_wrote_can_be_applied_but_is_not_held_for_ever() {
    let project = project!();
    project.exec("touch wanted", &[]).ok();
    project.ganger(&["apply"]).ok();
    assert!(project.has("wanted"));
    project.exec("touch litter", &[]).ok();
    assert_contains!(project.ganger(&["clean"]).stderr(), "deleted 2 runs");
    project.exec("true", &["--max-output", "1KB"]).refused(&["--max-output"]);
}

#[test]
fn a_binary_file_that_conflicts_fails_the_merge_and_stays_in_the_run() {
    let project = project!();
    project.commit(&[("image", "\0old"), ("list", "old\n")]);
    run_alone(&project, r"printf '\0theirs' > image; echo theirs > list", &["--no-apply"])
        .ended("unverified");
    project.write("image", "\0mine");
    project.write("list", "mine\n");

    for _ in 0..2 {
        let merge = project.ganger(&["apply", "--merge"]);
        assert_eq!(merge.status(), 1);
        assert_contains!(merge.stderr(), "image conflicts");
        project.ganger(&["clean"]).ok();
    }
    assert_eq!(project.sh("cat image; grep -c '<<<' list"), "\0mine1\n");

    project.sh("git checkout -q image; echo both > list");
    project.ganger(&["apply"]).ok();
    assert_eq!(project.sh("cat image list"), "\0theirsboth\n");
    assert_contains!(project.ganger(&["clean"]).stderr(), "deleted 1 run");
}

#[test]
fn deleted_files_that_git_cannot_bring_back_are_named() {
    for project in each_tier!() {
        project.write("build/data", "1");
        project.write("draft", "2");

        let end = run_alone(&project, "git clean -fdxq; rm README.md", &[]).ended("unverified");

        assert_contains!(end["hints"], "deleted build/data,", "uncommitted work in draft;");
        project.ganger(&["undo"]).ok();
        assert_eq!(project.sh("cat build/data draft"), "12");
    }
}

#[test]
fn git_applies_the_patch_of_a_subfolder_even_if_it_ignores_that() {
    for (folder, which) in [("app", &[][..]), ("app", &["--task", "only"]), ("build", &[])] {
        let (project, file) = (project!(), format!("{folder}/file"));
        project.write(&file, "1\n");
        run_alone(&project, "echo 2 > file", &["--no-apply", "-C", folder]).ended("unverified");
        let patch = project.ganger(&[&["diff", "-C", folder], which].concat()).ok();

        project.sh(&format!("git -C {folder} apply {}", project.outside.write("patch", patch)));

        assert_eq!(project.read(&file), "2\n");
    }
}
