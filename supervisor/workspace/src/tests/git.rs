//! What a landing does in git.

use super::*;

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
fn with_either_hash_a_binary_patch_applies_and_removed_edits_are_named() {
    for format in ["sha1", "sha256"] {
        let furnish = format!(
            r"git init -qb main --object-format={format}; printf '\0' | tee old > gone; touch text
            git add .; git commit -qm Begin; echo mine > text"
        );
        let rig = Rig::new(Tier::Off, &furnish);
        let workspace = rig.open("run");
        let tree = workspace.work(BARE, "git checkout -q text; mv gone new; echo >> old").tree();
        fs::write(rig.root.path().join("patch"), workspace.diff_tree(&tree).unwrap()).unwrap();
        rig.sh("git apply --check ../patch");
        assert!(workspace.landed(tree).notes[0].contains("uncommitted work in text"), "{format}");
    }
}

#[test]
fn no_commit_is_lost_to_an_odd_name_of_its_branch() {
    for (name, place) in
        [("a\u{3000}b\u{a0}", "HEAD"), (r"$(printf 'caf\351')", "--glob=refs/ganger")]
    {
        let rig = Rig::new(Tier::Off, &format!("{GIT}; git checkout -qb {name}"));
        let workspace = rig.open("run");
        workspace.landed(workspace.work(BARE, "touch a; git add a; git commit -qm Work").tree());
        assert_eq!(rig.sh(&format!("ls; git log -1 --format=%s {place}")), "a\nWork\n");
    }
}
