//! Turns that change the user's own files, and taking them back.

use ganger_protocol::verdict::Verdict;
use ganger_runtime::Error;
use ganger_runtime::thread::Footing::InPlace;
use ganger_runtime::thread::Style;
use ganger_testkit::*;

use super::seat::{Seat, until, with_namespaces};

#[tokio::test]
async fn the_user_and_the_agent_see_each_others_edits_at_once() {
    let (Some(project), gate) = (with_namespaces(), Gate::closed()) else { return };
    project.agent([write("agent.txt", "a\n"), shell("cat user.txt").after(&gate), say("Done.")]);
    let seat = Seat::at(&project);
    let thread = seat.thread(InPlace);

    tokio::join!(seat.say(&thread, "Go"), async {
        until("the agent's file", || project.has("agent.txt")).await;
        project.write("user.txt", "FROM-THE-EDITOR");
        gate.open();
    });

    assert_contains!(seat.output(), "FROM-THE-EDITOR");
}

#[tokio::test]
async fn undo_takes_back_one_turn_at_a_time_with_what_its_commands_did_and_keeps_later_edits() {
    for project in each_tier!().flat_map(|it| [it, project!().without_git()]) {
        project.write("list.txt", "1\n2\n3\n4\n5\n");
        project.write("old/gone.txt", "gone\n");
        let script = "sed -i s/1/one/ list.txt; rm -r old; mkdir new; ln -s ../list.txt new/link";
        project.cast(
            Cast::new().worker("ONE", [shell(script)]).worker("TWO", [write("b.txt", "b\n")]),
        );
        let seat = Seat::at(&project);
        let thread = seat.thread(InPlace);

        let end = seat.say(&thread, "ONE").await;
        assert_eq!(end.changed, ["list.txt", "new/link", "old/gone.txt"]);
        assert_eq!(seat.say(&thread, "TWO").await.changed, ["b.txt"]);
        seat.say(&thread, "Only a question").await;
        project.write("list.txt", "one\n2\n3\n4\nfive\n");

        assert_eq!(thread.undo().await.unwrap().paths, ["b.txt"]);
        assert_contains!(String::from_utf8(thread.diff().await.unwrap()).unwrap(), "+one", "-gone");
        thread.undo().await.unwrap();
        assert_eq!(project.read("list.txt"), "1\n2\n3\n4\nfive\n");
        assert_eq!((project.read("old/gone.txt"), project.has("new")), ("gone\n".into(), false));
        assert!(matches!(thread.undo().await, Err(Error::NoTurnToUndo)));
    }
}

#[tokio::test]
async fn an_undo_does_not_delete_what_the_turn_only_stopped_ignoring() {
    let Some(project) = with_namespaces() else { return };
    project.write("build/precious.bin", "mine");
    project.cast(Cast::new().worker("ONE", [shell(": > .gitignore")]));
    let seat = Seat::at(&project);
    let thread = seat.thread(InPlace);

    assert_eq!(seat.say(&thread, "ONE").await.changed, [".gitignore"]);
    seat.say(&thread, "Anything else?").await;
    thread.undo().await.unwrap();

    assert_eq!(project.read("build/precious.bin"), "mine");
}

#[tokio::test]
async fn a_snapshot_is_restored_and_the_restoring_can_be_taken_back() {
    let project = project!();
    project.agent([shell("echo agent > README.md; echo new > new.txt")]);
    let seat = Seat::at(&project);
    let thread = seat.thread(InPlace);
    let first = thread.snapshot("mine").await.unwrap();
    seat.say(&thread, "Go").await;
    project.write("user.txt", "user\n");

    assert_eq!(
        thread.restore(first.number).await.unwrap().paths,
        ["README.md", "new.txt", "user.txt"]
    );
    assert_eq!(project.sh("git status --porcelain"), "");
    let last = thread.snapshots().await.unwrap().pop().unwrap();
    thread.restore(last.number).await.unwrap();
    assert_eq!(project.sh("cat README.md new.txt user.txt"), "agent\nnew\nuser\n");

    thread.clean_snapshots().await.unwrap();
    assert_eq!(thread.snapshots().await.unwrap(), []);
    assert_eq!(project.sh(r#"ls "$GANGER_HOME"/projects/*/snapshots/kept"#), "");
    assert_contains!(thread.restore(first.number).await.unwrap_err(), "no snapshot");
    thread.undo().await.unwrap();
    assert_eq!(project.read("README.md"), "# A project\n");
}

#[tokio::test]
async fn the_agent_can_revert_its_turn_and_go_on() {
    for project in each_tier!() {
        let steps =
            [shell("rm README.md; touch bad"), call("revert_turn", json!({})), write("good", "")];
        project.cast(Cast::new().worker("ONE", [write("earlier", "")]).worker("TWO", steps));
        let seat = Seat::at(&project);
        let thread = seat.thread(InPlace);
        seat.say(&thread, "ONE").await;

        assert_eq!(seat.say(&thread, "TWO").await.changed, ["good"]);
        assert_eq!(project.sh("git status --porcelain"), "?? earlier\n?? good\n");
    }
}

#[tokio::test]
async fn a_failed_check_is_fed_back_and_one_undo_covers_both_attempts() {
    let Some(project) = with_namespaces() else { return };
    let cast = Cast::new().worker("", [write("a.txt", "a\n")]);
    project.cast(cast.worker("was not accepted", [write("b.txt", "b\n")]));
    let seat = Seat::at(&project).with("check", json!("test -f a.txt -a -f b.txt"));
    let thread = seat.thread(InPlace);

    let end = seat.say(&thread, "Go").await;

    assert_eq!((end.judgement.verdict, end.changed.len()), (Verdict::Verified, 2));
    project.ganger(&["undo"]).ok();
    assert_eq!(project.sh("git status --porcelain"), "");
}

#[tokio::test]
async fn a_setting_that_holds_changes_back_keeps_the_turn_out_of_the_project() {
    let project = project!();
    project.agent([shell("echo changed > README.md")]);
    let seat = Seat::at(&project).with("protect", json!("README.md")).with("retries", json!(0));

    let end = seat.turn(&seat.thread(InPlace), Style::React, "Go").await;

    assert_eq!(
        (end.judgement.verdict, &*project.read("README.md")),
        (Verdict::Failed, "# A project\n")
    );
}

#[tokio::test]
async fn an_ignored_file_that_a_turn_deletes_is_named_and_comes_back_if_it_was_small() {
    let Some(project) = with_namespaces() else { return };
    project.commit(&[(".gitignore", "*.db*\nbuild\ndata\n")]);
    project.sh(
        "mkdir build data; echo old | tee x.db x.db-wal > data/a; cd build; seq 300 | xargs touch",
    );
    project.cast(Cast::new().worker("TWO", [shell("git clean -fdXq")]));
    let seat = Seat::at(&project);
    let thread = seat.thread(InPlace);
    thread.snapshot("early").await.unwrap();
    project.write("x.db", "newer\n");

    let hints = seat.say(&thread, "TWO").await.hints.join("\n");

    assert_contains!(hints, "deleted data/a, x.db,", "deleted for good: build");
    thread.undo().await.unwrap();
    assert_eq!(project.sh("cat x.db* data/a"), "newer\nold\n");
}

#[tokio::test]
async fn of_very_many_ignored_files_only_those_nearest_the_top_are_kept() {
    let Some(project) = with_namespaces() else { return };
    project.commit(&[(".gitignore", "*.o\n*.db\n"), ("src/main.c", "")]);
    project.sh("touch x.db; seq -f src/%g.o 1100 | xargs touch");
    project.cast(Cast::new().worker("CLEAN", [shell("git clean -fXq")]));
    let seat = Seat::at(&project);
    let thread = seat.thread(InPlace);

    seat.say(&thread, "CLEAN").await;
    thread.undo().await.unwrap();

    assert_eq!(project.sh("ls x.db; ls src/*.o | wc -l"), "x.db\n1023\n");
}
