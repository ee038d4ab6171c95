use ganger_testkit::*;

use super::{run_alone, while_the_user_edits};

const COMMIT: &str =
    "git checkout -qb side; touch a b; git add a; git commit -qm 'Add a'; git add b";
const STATE: &str = "git branch --show-current; git log -1 --format=%s; git status -s";
const ADD_LIBRARY: &str = "git clone -q . ../library
    git -c protocol.file.allow=always submodule -q add $PWD/../library; git commit -qm Sub";

fn run_in(project: &Project, folder: &str, script: &str) -> Run {
    run_alone(project, script, &["-C", folder])
}

#[test]
fn a_run_of_one_task_lands_its_commits_and_undo_takes_them_back() {
    for project in each_tier_and_user!() {
        run_alone(&project, COMMIT, &[]).ended("unverified");
        assert_eq!(project.sh(STATE), "side\nAdd a\nA  b\n");
        project.ganger(&["undo"]).ok();
        assert_eq!(project.sh(&format!("{STATE}; git branch")), "main\nBegin\n* main\n");
    }
}

#[test]
fn in_a_run_of_several_commits_land_as_their_content() {
    let project = project!();
    let tasks = json!([{"id": "a", "run": COMMIT}, {"id": "c", "run": "touch c; git add c; git commit -m c"}]);
    project.run_plan(tasks, &[]).ended("unverified");
    assert_eq!(project.sh(STATE), "main\nBegin\n?? a\n?? b\n?? c\n");
}

#[test]
fn uncommitted_work_that_a_task_throws_away_is_named_and_can_be_had_back() {
    for project in each_tier!() {
        project.append("README.md", "Not committed.\n");
        let end = run_alone(&project, "git checkout .", &[]).ended("unverified");
        assert_contains!(end["hints"], "uncommitted work in README.md", "ganger undo");
        assert_lacks!(project.read("README.md"), "Not committed.");
        project.ganger(&["undo"]).ok();
        assert_contains!(project.read("README.md"), "Not committed.");
    }
}

#[test]
fn in_a_subfolder_the_rest_of_the_repository_is_seen_and_never_changed() {
    for project in each_tier!() {
        project.commit(&[("app/file", "1\n")]).write(".env", SECRET);
        let script =
            "cat ../README.md ../.env > seen; echo no > ../README.md; mkdir build; touch build/x
            git add seen; git commit -qm Seen";
        let lists =
            json!({"changed": ["seen"], "ignored": ["build"], "leftBehind": ["../README.md"]});
        run_in(&project, "app", script).ended("unverified").has(lists);
        assert_eq!(project.sh(&format!("{STATE}; cat app/seen")), "main\nSeen\n# A project\n");
    }
}

#[test]
fn commits_land_in_a_linked_worktree_and_leave_the_others_alone() {
    for project in each_tier!() {
        project.sh("git worktree add -q ../linked");
        run_in(&project, "../linked", COMMIT).ended("unverified");
        assert_eq!(
            project.sh(&format!("{STATE}; cd ../linked; {STATE}")),
            "main\nBegin\nside\nAdd a\nA  b\n"
        );
    }
}

#[test]
fn a_bare_repository_that_holds_its_worktrees_shows_only_the_project() {
    for project in each_tier!() {
        project.sh(&format!(
            "git clone -q --bare . ../bare; cd ../bare; git worktree add -q one; git worktree add -q two
            echo {SECRET} | tee one/.env > two/.env"
        ));
        let script = format!("cat .env ../two/.env > seen; {COMMIT}; git add seen");
        run_in(&project, "../bare/one", &script).ended("unverified");
        assert_eq!(
            project.sh(&format!("cd ../bare/one; {STATE}; cat seen")),
            "side\nAdd a\nA  b\nA  seen\n"
        );
    }
}

#[test]
fn commits_in_a_submodule_land_whether_it_or_its_parent_is_the_project() {
    for project in each_tier!() {
        project.sh(ADD_LIBRARY);
        let script =
            format!("(cd library; {COMMIT}; git commit -qm 'Add b'); git commit -qam Bump");
        run_alone(&project, &script, &[]).ended("unverified");
        assert_eq!(
            project.sh(&format!("{STATE}; cd library; {STATE}")),
            "main\nBump\nside\nAdd b\n"
        );

        run_in(&project, "library", "git rm -q a; git commit -qm 'Drop a'").ended("unverified");
        assert_eq!(project.sh(&format!("cd library; {STATE}")), "side\nDrop a\n");
    }
}

#[test]
fn a_branch_takes_the_run_and_a_taken_name_is_refused_before_any_work() {
    let project = project!();
    let tasks =
        json!([{"id": "a", "run": "echo 1 > a"}, {"id": "b", "run": "mv a b", "needs": ["a"]}]);
    project.run_plan(tasks.clone(), &["--branch", "result"]).ended("unverified");
    assert_eq!(project.sh("git log --format= --name-status main..result"), "R100\ta\tb\nA\ta\n");
    assert_eq!(project.sh(STATE), "main\nBegin\n");
    project.run_plan(tasks, &["--branch", "result"]).refused(&["result", "exists"]);
}

#[test]
fn a_merge_or_rebase_that_a_task_finishes_is_over_until_it_is_undone() {
    for (start, finish) in [
        ("merge", "git commit -q --no-edit"),
        ("rebase", "git rebase --continue"),
        ("cherry-pick", "git cherry-pick --continue"),
    ] {
        for project in each_tier!() {
            project.sh("git checkout -qb side; echo side > README.md; git commit -qam Side");
            project.sh("git checkout -q main; echo main > README.md; git commit -qam Main");
            let stuck = project.sh(&format!("git {start} side > /dev/null 2>&1; git status"));

            let script = format!("echo both > README.md; git add README.md; {finish}");
            run_alone(&project, &script, &[]).ended("unverified");

            let clean = "On branch main\nnothing to commit, working tree clean\n";
            assert_eq!(project.sh("git status"), clean);
            project.ganger(&["undo"]).ok();
            assert_eq!(project.sh("git status"), stuck);
        }
    }
}

#[test]
fn hooks_in_an_ignored_folder_do_not_land() {
    for script in [
        "echo theirs > build/hooks/pre-commit",
        "rm -r build; mkdir -p other/hooks; echo theirs > other/hooks/pre-commit; ln -s other build",
    ] {
        for project in each_tier!() {
            project.write("build/hooks/pre-commit", "mine\n");
            project.sh("git config core.hooksPath ./build/hooks");

            let end = run_alone(&project, script, &[]).ended("unverified");

            end.has(json!({"leftBehind": ["build/hooks"]}));
            assert_eq!(project.read("build/hooks/pre-commit"), "mine\n");
        }
    }
}

#[test]
fn the_smallest_of_files_can_be_staged() {
    let project = project!();
    run_alone(&project, "echo 1 > a; git add a", &[]).ended("unverified");
    assert_eq!(project.sh("git status -s"), "A  a\n");
}

#[test]
fn a_task_cannot_uncover_a_secret_by_having_git_track_its_name() {
    for project in each_tier!() {
        project.sh(ADD_LIBRARY);
        project.write(".env", SECRET);
        project.write("library/.env", SECRET);
        let stage = "echo mine | tee .env > a; git add -f .env a";

        let end =
            run_alone(&project, &format!("{stage}; cd library; {stage}"), &[]).ended("unverified");

        assert_contains!(end["hints"], "library/.env is hidden");
        assert_eq!(project.sh("git status -s a .env; cd library; git status -s"), "A  a\nA  a\n");
        assert_lacks!(project.exec("cat .env library/.env; true", &[]).ok(), SECRET);
    }
}

#[test]
fn an_intent_to_add_lands_as_one_and_comes_back_as_one() {
    let project = project!();
    project.sh("echo 1 > mine; git add -N mine");
    let script = "echo 2 > theirs; touch empty; git add -N theirs; git add mine empty";
    run_alone(&project, script, &[]).ended("unverified");
    assert_eq!(project.sh("git status -s"), "A  empty\nA  mine\n A theirs\n");
    project.ganger(&["undo"]).ok();
    assert_eq!(project.sh("git status -s"), " A mine\n");
}

#[test]
fn what_a_merge_brings_outside_a_sparse_checkout_does_not_look_deleted() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let project = project!();
        project.commit(&[("in/a", "1"), ("out/a", "1")]).sh("git checkout -qb side");
        project.commit(&[("out/a", "2"), ("out/new", "2")]);
        project.sh(&format!("git checkout -q main; git sparse-checkout set {index} in"));

        run_alone(&project, "git merge side", &[]).ended("unverified");
        assert_eq!(project.sh(STATE), "main\nChange\n");
        assert_eq!(project.sh("git ls-files -t out"), "S out/a\nS out/new\n");
        project.ganger(&["undo"]).ok();
        assert_eq!(project.sh("git status -s; git ls-files -t out"), "S out/a\n");
    }
}

#[test]
fn a_task_cannot_keep_its_change_out_of_git_status() {
    let project = project!();
    let script = "git update-index --skip-worktree README.md; echo more >> README.md";
    run_alone(&project, script, &[]).ended("unverified");
    assert_eq!(project.sh("git status -s"), " M README.md\n");
}

#[test]
fn commits_do_not_move_a_branch_that_the_user_has_left() {
    const SWITCH: &str = "git checkout -qb other";
    let script = "touch a; git add a; git commit -qm 'Add a'";
    let assert_set_aside = |project: &Project| {
        assert_eq!(project.sh(STATE), "other\nBegin\n?? a\n");
        assert_eq!(project.sh("git log --format=%s main"), "Begin\n");
        assert_eq!(project.sh("git log -1 --format=%s --glob=refs/ganger --not main"), "Add a\n");
    };
    for project in each_tier!() {
        run_alone(&project, script, &["--no-apply"]).ended("unverified");
        project.sh(SWITCH);
        assert_contains!(project.ganger(&["apply"]).stderr(), "switched", "refs/ganger/");
        assert_set_aside(&project);
    }
    for project in each_tier!() {
        while_the_user_edits(&project, script, SWITCH, &[]).ended("unverified");
        assert_set_aside(&project);
    }
}

#[test]
fn undo_does_not_move_a_branch_that_the_user_has_left() {
    let project = project!();
    run_alone(&project, "touch a; git add a; git commit -qm 'Add a'", &[]).ended("unverified");
    project.sh("git checkout -qb other");
    project.ganger(&["undo"]).ok();
    assert_eq!(project.sh("git log -1 --format=%s main; git status -s"), "Add a\n D a\n");
}

#[test]
fn the_summary_names_the_branch_and_does_not_claim_the_users_files() {
    let project = project!();
    let plan = project.outside.write("plan.yaml", "tasks: [{id: a, run: touch a}]");
    let summary = project.ganger(&["run", &plan, "--branch", "result"]).stderr();
    assert_contains!(summary, "on the branch result: a");
    assert_lacks!(summary, "landed");
}

#[test]
fn a_submodule_has_its_own_ignore_rules_and_not_its_parents() {
    let project = project!();
    project.sh(ADD_LIBRARY);
    project.append(".gitignore", "*.txt\n");
    project.sh("echo /local > .git/modules/library/info/exclude");
    let lists = json!({"changed": ["library/a.txt"], "ignored": ["a.txt", "library/local"]});
    run_alone(&project, "touch a.txt library/a.txt library/local", &[])
        .ended("unverified")
        .has(lists);
}

#[test]
fn a_nested_repository_with_fifos_for_files_holds_nothing_up() {
    let project = project!();
    project.sh("git init -q inner; cd inner/.git; rm -f info/exclude; mkdir -p info; mkfifo commondir info/exclude");
    run_alone(&project, "touch inner/a", &[])
        .ended("unverified")
        .has(json!({"changed": ["inner/a"]}));
}

#[test]
fn no_folder_becomes_a_repository_whose_config_a_task_wrote() {
    const HEAD: &str = "echo 'ref: refs/heads/main' > HEAD";
    const REST: &str = "mkdir objects refs; git config -f config decoy.key landed";
    let in_the_project = [format!("{HEAD}; {REST}"), "true".into()];
    let in_parts = [HEAD, REST].map(|part| format!("mkdir -p inner; cd inner; {part}"));
    let pointer =
        [format!("{HEAD}; echo inner > commondir"), format!("mkdir inner; cd inner; {REST}")];
    for [one, other] in [in_the_project, in_parts, pointer] {
        for project in each_tier!() {
            project.commit(&[("app/file", "1\n")]);
            let plan =
                json!([{"id": "one", "run": one}, {"id": "other", "run": other, "needs": ["one"]}]);

            let end = project.run_plan(plan, &["-C", "app"]).ended("unverified");

            assert_contains!(end["hints"], "HEAD", "did not land");
            let ask = "find app -type d -exec git -C {} config decoy.key ';'";
            assert_eq!(project.sh(ask), "");
        }
    }
}
