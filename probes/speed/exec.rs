//! What it costs to put one command in a sandbox.

use std::path::PathBuf;
use std::process::Command;

use ganger_testkit::{Peer, Project, find_program, project};

use crate::measure::{Effort, time};
use crate::table::{Figure, Goal};

const BUBBLEWRAP: &str =
    "--unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --";

struct Sandbox<'a> {
    name: &'a str,
    program: PathBuf,
    args: &'a str,
    goal: Goal,
}

impl Sandbox<'_> {
    fn running(&self, project: &Project, words: &[&str]) -> Command {
        let mut command = project.program(&self.program);
        command.args(self.args.split(' ')).args(words);
        command
    }

    /// It must run a command, and keep the command from writing outside.
    fn prove(&self, project: &Project) {
        let script = format!("touch {}; expr 40 + 2", project.outside.path("escaped"));
        let printed = project.spawn(&mut self.running(project, &["sh", "-c", &script])).ok();
        assert!(
            printed == "42\n" && !project.outside.has("escaped"),
            "{} is no sandbox",
            self.name
        );
    }
}

pub(crate) fn start_up(effort: Effort) {
    let project = project!();
    let sandbox = |name, program, args, goal| Sandbox { name, program, args, goal };
    let mut sandboxes = vec![
        sandbox("ganger", project.binary(), "exec --", Goal::None),
        sandbox("bubblewrap", find_program("bwrap").unwrap(), BUBBLEWRAP, Goal::Within(2.0)),
    ];
    if Peer::CODEX.is_installed() {
        project.add_peer(Peer::CODEX);
        sandboxes.push(sandbox("`codex sandbox`", "codex".into(), "sandbox --", Goal::Part(4.0)));
    }
    sandboxes.iter().for_each(|sandbox| sandbox.prove(&project));

    // In pairs, or what a slow one leaves the kernel to clear up would always fall on the same one.
    for other in &sandboxes[1..] {
        let pair = [&sandboxes[0], other];
        let times = effort.medians(101, &pair, |it| time([it.running(&project, &["true"])]));
        Figure::seconds("`exec -- true`", times[0]).against(other.name, times[1], other.goal);
    }
}
