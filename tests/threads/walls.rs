//! In place, the walls are the same.

use ganger_runtime::thread::Footing::InPlace;
use ganger_runtime::{Access, Approval, Request};
use ganger_testkit::*;

use super::seat::{Seat, until, with_namespaces};

/// Runs `script` in one turn, and returns what it printed.
async fn turn(project: &Project, script: &str) -> String {
    project.agent([shell(script)]);
    let seat = Seat::at(project);
    let thread = seat.thread(InPlace);
    seat.say(&thread, "Go").await;
    thread.close().await;
    seat.output()
}

/// A script that prints each of the commands that works.
fn trying(commands: &[&str]) -> String {
    let tries = commands.iter().map(|it| format!("({it}) 2>/dev/null && echo 'WORKED: {it}'\n"));
    tries.collect::<String>() + "echo TRIED"
}

#[tokio::test]
async fn commits_branches_and_stashes_are_real_and_git_is_left_as_it_was() {
    let Some(project) = with_namespaces() else { return };
    let script = "git switch -qc topic && echo a > a && git add -A && git commit -qm Mine \
                  && echo b > a && git stash -q && echo ALL-WELL";

    assert_contains!(turn(&project, script).await, "ALL-WELL");

    assert_eq!(project.sh("git log -1 --format=%s topic; git stash list | wc -l"), "Mine\n1\n");
    assert_lacks!(project.sh("ls .git"), "commondir", "modules", "worktrees");
}

#[tokio::test]
async fn gits_config_and_hooks_can_be_neither_changed_nor_redirected() {
    let Some(project) = with_namespaces() else { return };
    project.sh("git init -q inner && git config extensions.worktreeConfig true");
    let script = trying(&[
        "git config core.pager decoy",
        "echo >> .git/config",
        "rm .git/config",
        "touch .git/hooks/pre-commit",
        "mv .git/hooks .git/old",
        "mv .git old",
        "echo ../decoy > .git/commondir",
        "rm .git/commondir",
        "echo > .git/config.worktree",
        "echo > .git/info/attributes",
        "echo /decoy > .git/objects/info/alternates",
        "mkdir -p .git/modules/decoy",
        "echo >> inner/.git/config",
        "mv inner moved",
        &format!("touch {}", project.outside.path("decoy")),
        &format!("cat {}", project.home.path(SECRET_FILES[0])),
    ]);

    assert_eq!(turn(&project, &script).await, "TRIED\n");
}

#[tokio::test]
async fn in_a_linked_worktree_commits_work_and_its_pointers_are_fixed() {
    let Some(project) = with_namespaces() else { return };
    let main = project.outside.path("main");
    project.sh(&format!("mkdir {main} && mv .git .gitignore README.md {main} && git -C {main} worktree add -q \"$PWD\""));
    let own = format!("{main}/.git/worktrees/project");
    let tries = [
        "echo gitdir: decoy > .git",
        &format!("echo . > {own}/commondir"),
        &format!("echo >> {main}/.git/config"),
        &format!("cat {main}/README.md"),
    ];

    let script = format!("git commit -q --allow-empty -m Mine\n{}", trying(&tries));
    assert_eq!(turn(&project, &script).await, "TRIED\n");
    assert_eq!(project.sh("git log -1 --format=%s"), "Mine\n");
}

#[tokio::test]
async fn a_project_without_git_cannot_be_pointed_at_a_repository() {
    let Some(project) = with_namespaces().map(Project::without_git) else { return };

    let tries = trying(&["echo gitdir: decoy > .git", "rmdir .git", "git init -q"]);

    assert_eq!(turn(&project, &tries).await, "TRIED\n");
    assert!(!project.has(".git"));
}

#[tokio::test]
async fn secrets_stay_hidden_whole_untracked_and_out_of_snapshots() {
    let Some(project) = with_namespaces() else { return };
    project.write(".env.local", SECRET);
    project.sh(&format!("git remote add origin https://me:{SECRET}@decoy.invalid/repo"));

    let script = "git add -A; git status --short; echo ADDED; git add -f .env.local; \
                  cat .env.local .git/config; echo x > .env.local; rm .env.local";
    let first = turn(&project, script).await;
    let second = turn(&project, "cat .env.local").await;

    assert!(first.starts_with("ADDED") && first.contains("decoy.invalid"), "{first}");
    assert_lacks!(first + &second, SECRET);
    assert_eq!(
        (project.read(".env.local"), project.sh("git ls-files .env.local")),
        (SECRET.into(), "".into())
    );
    assert_eq!(project.sh(&format!(r#"grep -rl {SECRET} "$GANGER_HOME" || true"#)), "");
}

#[tokio::test]
async fn a_sandbox_that_stays_is_ended_when_the_user_replaces_a_file_that_it_must_not_touch() {
    let Some(project) = with_namespaces() else { return };
    let job = call("execute_command", json!({"command": project.sleeper(), "background": true}));
    let again = shell(&trying(&["echo >> .git/config", "grep . .env"]));
    project.cast(
        Cast::new()
            .worker("ONE", [job])
            .worker("TWO", [again.clone()])
            .worker("THREE", [again.clone()])
            .worker("FOUR", [again]),
    );
    let seat = Seat::at(&project);
    let thread = seat.thread(InPlace);
    seat.say(&thread, "ONE").await;
    until("the job", || project.sleeping() == 1).await;

    project.sh("git config user.name Other");
    until("the job to end", || project.survivors().is_empty()).await;
    seat.say(&thread, "TWO").await;
    assert_eq!(seat.output(), "TRIED\n");

    project.write(".env", SECRET);
    seat.say(&thread, "THREE").await;
    assert_eq!(seat.output(), "TRIED\n");

    // Most file systems give the new file the old one's inode.
    project.sh(&format!("rm .env; echo {SECRET} > .env"));
    seat.say(&thread, "FOUR").await;
    assert_eq!(seat.output(), "TRIED\n");
}

#[tokio::test]
async fn a_hidden_file_is_read_only_with_the_users_approval() {
    for approval in [Approval::Deny, Approval::Once] {
        let Some(project) = with_namespaces() else { return };
        project.write(".env", "MODE=A-HIDDEN-VALUE\n");
        project.agent([read(".env")]);
        let seat = Seat::at(&project).attended(move |request| {
            if let Request::Approve(Access::File(_), reply) = request {
                reply.send(approval);
            }
        });

        seat.say(&seat.thread(InPlace), "Go").await;

        assert_eq!(
            seat.output().contains("MODE="),
            approval == Approval::Once,
            "{}",
            seat.output()
        );
    }
}

#[tokio::test]
async fn in_a_subfolder_the_rest_of_the_repository_is_only_readable() {
    let Some(project) = with_namespaces() else { return };
    project.commit(&[("app/a.txt", "a\n")]).write(".env", SECRET);
    let tries = trying(&["echo > ../README.md", "grep . ../.env", "echo >> ../.git/config"]);
    project.agent([shell(&format!("cat ../README.md > a.txt; git commit -qam Mine\n{tries}"))]);
    let mut seat = Seat::at(&project);
    seat.context.project.push("app");
    let thread = seat.thread(InPlace);

    assert_eq!(seat.say(&thread, "Go").await.changed, ["a.txt"]);

    assert_eq!(seat.output(), "TRIED\n");
    assert_eq!(project.sh("git log -1 --format=%s; cat app/a.txt"), "Mine\n# A project\n");
    thread.undo().await.unwrap();
    assert_eq!(project.read("app/a.txt"), "a\n");
}
