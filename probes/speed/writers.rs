//! Parallel writers whose work is merged, against a model that takes its time.

use std::process::Command;
use std::time::Duration;

use ganger_testkit::{Model, Peer, Project, json, say};

use crate::contender::{CLAUDE_FLAGS, Contender, Kind, shell_call};
use crate::measure::{Effort, time};
use crate::table::{Figure, Goal};

const WRITERS: usize = 8;
const CALL: Duration = Duration::from_millis(500);
/// Each writer makes three model calls, one after another.
const FLOOR: f64 = 3.0 * CALL.as_secs_f64();

pub(crate) fn small_project(effort: Effort) {
    let mut contenders = vec![Contender::new(Kind::Ganger)];
    if Peer::CLAUDE.is_installed() {
        contenders.push(Contender::new(Kind::Peer(Peer::CLAUDE)));
    }

    let times = effort.medians(7, &contenders, write_in_parallel);

    let figure = Figure::seconds(format!("{WRITERS} parallel writers"), times[0]);
    figure.against("the model's time", FLOOR, Goal::Within(1.05));
    if let Some(&theirs) = times.get(1) {
        figure.against("claude in worktrees", theirs, Goal::None);
    }
}

pub(crate) fn large_project(effort: Effort) {
    let files = effort.size(50_000);
    let both = [Kind::Ganger; 2].map(Contender::new);
    let large = &both[1].project;
    for n in 0..files {
        large.write(
            &format!("src/{}/{}/{n}.txt", n % 20, n % 1000),
            format!("file {n}\n").repeat(40),
        );
    }
    large.commit(&[]).sh("git repack -adq && sync -f .");

    let writers = effort.medians(7, &both, write_in_parallel);
    let exec = effort.medians(31, &both, |it| time([it.project.command(&["exec", "--", "true"])]));
    let worktree = effort.medians(3, &[large], |project| add_worktree(project))[0];

    let figure = Figure::seconds(format!("{WRITERS} parallel writers, {files} files"), writers[1]);
    figure.against("the model's time", FLOOR, Goal::Within(1.1));
    for (work, times) in [("the writers", writers), ("`exec -- true`", exec)] {
        let added =
            Figure::seconds(format!("what {files} files add to {work}"), times[1] - times[0]);
        added.against("`git worktree add`", worktree, Goal::Part(30.0));
    }
}

fn add_worktree(project: &Project) -> f64 {
    let seconds = time([script(project, "git worktree add --detach ../tree")]);
    project.sh("test -d ../tree/src && git worktree remove ../tree");
    seconds
}

/// Each writer makes a file of its own, and edits its own line of a file that all share.
fn write_in_parallel(contender: &Contender) -> f64 {
    let project = &contender.project;
    let lines = String::from_iter((0..WRITERS).map(|n| format!("todo {n}\n\n\n\n")));
    project.sh("rm -f made-*");
    project.commit(&[("shared.txt", &format!("{lines}round {}\n", fastrand::u64(..)))]);
    let model = Model::start(|request| {
        let n = (0..WRITERS).find(|n| request.heard(&format!("Be writer {n}."))).unwrap();
        let steps =
            [format!("echo {n} > made-{n}"), format!("sed -i 's/todo {n}/done/' shared.txt")];
        let call = steps.get(request.turn).and_then(|command| shell_call(request, command));
        call.unwrap_or_else(|| say("Done.")).delayed(CALL)
    });
    contender.point_at(&model);

    let seconds =
        time([if contender.kind == Kind::Ganger { plan(project) } else { worktrees(project) }]);

    assert_eq!(project.read("shared.txt").matches("done").count(), WRITERS);
    assert!((0..WRITERS).all(|n| project.has(&format!("made-{n}"))));
    seconds
}

fn plan(project: &Project) -> Command {
    let task = |n| json!({"id": format!("writer-{n}"), "prompt": format!("Be writer {n}.")});
    let plan = json!({"tasks": Vec::from_iter((0..WRITERS).map(task))});
    project.command(&["run", &project.outside.write("plan.json", plan.to_string()), "--no-review"])
}

/// What people do without a supervisor.
fn worktrees(project: &Project) -> Command {
    let last = WRITERS - 1;
    let lines = format!(
        r#"set -e
        for n in $(seq 0 {last}); do
            git worktree add --detach ../tree-$n
            (cd ../tree-$n; claude {CLAUDE_FLAGS} "Be writer $n."; git add -A; git commit -m $n) &
        done
        wait
        for n in $(seq 0 {last}); do
            git merge --no-edit $(git -C ../tree-$n rev-parse HEAD)
            git worktree remove ../tree-$n
        done"#
    );
    script(project, &lines)
}

fn script(project: &Project, lines: &str) -> Command {
    let mut shell = project.program("sh");
    shell.args(["-c", lines]);
    shell
}
