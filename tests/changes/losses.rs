//! What a landing or an undo takes away from the user is named, or is not taken.

use ganger_testkit::*;

use super::run_alone;

fn hints(before: &str, script: &str) -> String {
    let project = project!();
    project.commit(&[("list", "one\ntwo\n")]).sh(before);
    run_alone(&project, script, &[]).ended("unverified")["hints"].to_string()
}

#[test]
fn edits_that_a_task_resets_or_deletes_are_named_whatever_it_writes_next() {
    const CRLF: &str = "git config core.autocrlf true; rm list; git checkout -q list";
    for (before, script) in [
        ("echo mine >> list", "git checkout -q list; echo theirs >> list"),
        ("echo mine >> list", "rm list"),
        (
            "git rm -q list; git commit -qm Gone; echo mine > list; git add list",
            "git reset -q --hard; echo same > other",
        ),
        ("sed -i 1d list", "git checkout -q list"),
        (&format!("{CRLF}; printf 'mine\\r\\n' >> list"), "git checkout -q list"),
    ] {
        assert_contains!(hints(before, script), "uncommitted work in list");
    }
}

#[test]
fn edits_that_survive_or_never_were_raise_no_alarm() {
    for (before, script) in [
        ("true", "chmod +x list; git add list"),
        ("true", "git rm -q list"),
        ("echo mine >> list", "git mv list moved; echo theirs >> moved"),
        ("echo mine >> list", "echo theirs >> list; git commit -qam Both"),
    ] {
        assert_eq!(hints(before, script), "null", "{script}");
    }
}

#[test]
fn stashes_tags_and_commits_that_a_task_drops_are_named() {
    for (before, script, named) in [
        ("echo mine >> list; git stash -qm Idea", "git stash clear", "Idea"),
        ("git tag v1", "git tag -d v1", "deleted the tag v1"),
        ("true", "git reset -q --soft HEAD~", "rewound or rewrote the branch main"),
        ("git switch -q --detach", "git reset -q --soft HEAD~", "rewound or rewrote HEAD"),
    ] {
        assert_contains!(hints(before, script), named, "ganger undo");
    }
}

#[test]
fn undo_deletes_a_runs_branch_only_while_nobody_works_on_it() {
    let project = project!();
    run_alone(&project, "touch a", &["--branch", "idea"]).ended("unverified");
    let elsewhere = project.outside.path("tree");
    for (enter, leave) in [
        ("switch -q idea".into(), "switch -q main".into()),
        (
            "rebase -q -x false main idea || true".into(),
            "rebase --abort; git switch -q main".into(),
        ),
        (format!("worktree add -q {elsewhere} idea"), format!("worktree remove {elsewhere}")),
    ] {
        project.sh(&format!("git {enter}"));
        project.ganger(&["undo"]).refused(&["checked its branch out"]);
        project.sh(&format!("git rev-parse idea && git {leave}"));
    }

    assert_contains!(project.ganger(&["undo"]).stderr(), "branch idea is deleted");
    assert_eq!(project.sh("git branch"), "* main\n");
}
