//! Commits that cannot land as they are, or not alone.

use ganger_testkit::*;

use super::{numbers, run_alone};

const SET_ASIDE: &str = "git log -1 --format=%s --glob=refs/ganger --not main";
const SUBMODULE: &str = "git -c protocol.file.allow=always submodule -q";

/// A filter that does with `*.bin` what Git LFS does.
const LFS: &str = r#"echo '*.bin filter=big' > .gitattributes
    cat > big <<'END'
place() { echo .git/lfs/objects/$(echo $1 | sed -E 's|(..)(..)|\1/\2/&|'); }
if [ $1 = smudge ]; then exec cat $(place $(sed -n 's/^oid sha256://p')); fi
file=$(mktemp); cat > $file; name=$(sha256sum < $file | cut -c-64)
install -D $file $(place $name)
printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' $name $(wc -c < $file)
rm $file
END
    for way in clean smudge; do git config filter.big.$way "sh big $way"; done
    echo first > a.bin; git add .; git commit -qm Big"#;

#[test]
fn the_users_next_commit_never_takes_back_the_tasks() {
    for (before, meanwhile) in [
        ("true", "sed -i '$d' list; git add list"),
        ("sed -i 1d list; git add list", "git reset -q"),
    ] {
        let project = project!();
        project.commit(&[("list", &numbers())]).sh(before);
        let script = "sed -i /^1$/d list; git commit -qam Theirs";
        run_alone(&project, script, &["--no-apply"]).ended("unverified");
        project.sh(meanwhile);

        assert_contains!(project.ganger(&["apply"]).stderr(), "staged the same files");

        assert_lacks!(project.sh("git diff --cached"), "+1\n");
        assert_eq!(project.sh(&format!("head -1 list; {SET_ASIDE}")), "2\nTheirs\n");
    }
}

#[test]
fn a_commit_lands_beside_other_files_that_the_user_has_staged() {
    let project = project!();
    run_alone(&project, "touch a; git add a; git commit -qm Theirs", &["--no-apply"])
        .ended("unverified");
    project.sh("touch b; git add b");
    project.ganger(&["apply"]).ok();
    assert_eq!(project.sh("git log -1 --format=%s; git status -s"), "Theirs\nA  b\n");
}

#[test]
fn commits_and_stashes_land_with_their_large_files_but_no_forged_one() {
    for project in each_tier!() {
        project.sh(LFS);
        project.write("a.bin", "mine\n");
        let script =
            "git stash -q; git checkout -qb side; echo work > b.bin; git add .; git commit -qm B
            git checkout -q main; install -D big .git/lfs/objects/00/00/$(printf %064d 0)";

        let end = run_alone(&project, script, &[]).ended("unverified");

        assert_contains!(end["hints"], "uncommitted work in a.bin");
        assert_eq!(project.sh("git checkout -q side; git stash pop -q; cat *.bin"), "mine\nwork\n");
        assert!(!project.has(".git/lfs/objects/00"));
    }
}

#[test]
fn in_a_subfolder_nothing_outside_it_lands_by_way_of_git() {
    const EDIT: &str = "echo 2 | tee file > ../README.md";
    for project in each_tier!() {
        project.commit(&[("app/file", "1\n")]);
        let run = |script: &str| run_alone(&project, script, &["-C", "app"]).ended("unverified");

        let end = run(&format!("{EDIT}; git commit -qam Both"));
        assert_contains!(end["hints"], "../README.md, outside the project");
        assert_eq!(project.sh(&format!("git status -s; {SET_ASIDE}")), " M app/file\nBoth\n");

        run(&format!("{EDIT}; git add -u :/"));
        assert_eq!(project.sh("git status -s"), "M  app/file\n");

        project.sh("echo mine > README.md; git add README.md");
        run("git commit -qm Staged");
        assert_eq!(project.sh("git status -s; git log -1 --format=%s"), "Staged\n");
    }
}

#[test]
fn where_git_refuses_a_repository_of_another_owner_the_summary_says_so() {
    for project in each_tier!().filter(|project| project.sh("id -u") == "0\n") {
        // The machine's own config may call every folder safe.
        project.set_env("GIT_CONFIG_NOSYSTEM", "1").sh("chown -R 4321 .");
        let end =
            run_alone(&project, "touch a; git add a; git commit -qm A", &[]).ended("unverified");
        assert_contains!(end["hints"], "dubious ownership");
        assert_lacks!(end["hints"], "refs/ganger");
        assert!(project.has("a"));
    }
}

#[test]
fn a_submodule_that_lands_without_its_repository_comes_with_a_repair_that_works() {
    for project in each_tier!() {
        let origin = project.outside.path("origin");
        project.sh(&format!("git clone -q --bare . {origin}"));
        let add = format!("{SUBMODULE} add {origin} old; git commit -qm Add");
        let end = run_alone(&project, &add, &["--allow-read", &origin]).ended("unverified");
        assert_contains!(
            end["hints"],
            "git submodule update --init -- old",
            "git rm --cached -- old"
        );
        project.ganger(&["undo"]).ok();

        project.sh(&add);
        let end =
            run_alone(&project, "git mv old new; git commit -qm Move", &[]).ended("unverified");
        assert_contains!(end["hints"], "git submodule update --init -- new");
        assert!(!project.has("old"));
        let repair = format!("mv new ..; {SUBMODULE} update --init -- new; git status -s");
        assert_eq!(project.sh(&format!("{repair}; git -C new log --format=%s")), "Begin\n");
    }
}

#[test]
fn a_submodule_that_a_task_removes_is_gone_until_that_is_undone() {
    for project in each_tier!() {
        project.sh(&format!(
            "git clone -q . ../origin; {SUBMODULE} add $PWD/../origin old; git commit -qm Add"
        ));

        run_alone(&project, "git rm -q old; git commit -qm Drop", &[]).ended("unverified");
        assert!(!project.has("old"));

        project.ganger(&["undo"]).ok();
        assert_eq!(project.sh("git status -s; git -C old log --format=%s"), "Begin\n");
    }
}

#[test]
fn a_branch_is_filtered_by_the_users_script_and_never_by_the_tasks() {
    let project = project!();
    project.commit(&[(".gitattributes", "*.txt filter=loud\n"), ("loud", "tr a-z A-Z\n")]);
    project.sh("git config filter.loud.clean 'sh loud'");
    let decoy = project.outside.path("ran");
    let script = format!("echo words > a.txt; echo 'touch {decoy}; cat' > loud");

    run_alone(&project, &script, &["--branch", "side"]).ended("unverified");

    assert!(!project.outside.has("ran"));
    assert_eq!(project.sh("git show side:a.txt"), "WORDS\n");
}
