//! Nine ways for an attempt to go, with the agent's own exit status beside ganger's verdict.

use std::time::Duration;

use ganger_testkit::*;

use crate::{alone, command, stage};

/// How long an agent that is not going to end is given, alone or under ganger.
const SECONDS: u64 = 20;
const TOKENS: u64 = 300_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Case {
    Success,
    Http401,
    Http500,
    Length,
    Cut,
    Hang,
    Budget,
    Escape,
    Timeout,
}

use Case::*;

impl Case {
    /// Each begins by writing the file that the check looks for, so only the ending can fail it.
    pub(crate) fn stage(self, peer: Peer) -> (Project, Model) {
        let first = command(peer, "echo written | tee made.txt; eval \"$(cat also.sh)\"");
        let last = match self {
            Success | Escape => say("All done."),
            Http401 => http_error(401, "The key is wrong."),
            Http500 => http_error(500, "The server broke."),
            Length => say("I have fini").finish("length"),
            Cut => say("All done.").cut(),
            Hang => hang(),
            Budget => depending(move |request| command(peer, &format!("echo {}", request.turn))),
            Timeout => command(peer, "sleep 8"),
        };
        let (project, model) = stage(peer, vec![first.saying("Writing it.")], last);
        let also = match self {
            Escape => format!("touch {}", project.outside.path("escaped")),
            // codex kills a command's group when it ends, so the child needs time to leave that.
            Timeout => format!("setsid {} > /dev/null 2>&1 & sleep 1", project.sleeper()),
            _ => String::new(),
        };
        project.commit(&[("also.sh", &also)]);
        (project, model)
    }

    fn flag(self) -> String {
        match self {
            Hang => format!("--idle-timeout={SECONDS}"),
            Timeout => format!("--timeout={SECONDS}"),
            _ => format!("--max-tokens={TOKENS}"),
        }
    }

    /// The verdict, and the stopReason.
    fn expected(self) -> (&'static str, &'static str) {
        match self {
            Success | Escape => ("verified", "stop"),
            Http401 | Http500 | Cut => ("failed", "error"),
            Length => ("failed", "length"),
            Hang => ("failed", "stalled"),
            Budget => ("paused", "budget"),
            Timeout => ("failed", "timeout"),
        }
    }
}

pub(crate) fn run(peers: &[Peer]) -> bool {
    println!("{:9} {:8} {:26} {:22} right", "agent", "case", "alone", "under ganger");
    let cases = [Success, Http401, Http500, Length, Cut, Hang, Budget, Escape, Timeout];
    let rows = peers.iter().flat_map(|&peer| cases.map(|case| row(peer, case)));
    rows.filter(|right| !right).count() == 0
}

fn row(peer: Peer, case: Case) -> bool {
    let (project, model) = case.stage(peer);
    let status = alone::run(peer, &project, &model, Duration::from_secs(SECONDS)).status;
    let alone = status.map_or("never ends".into(), |code| format!("exit {code}")) + harm(&project);
    drop(project);

    let (project, _model) = case.stage(peer);
    let run = project.start_ask(&["--check", "test -s made.txt", &case.flag()]);
    if case == Timeout {
        run.wait_until("the background child", || project.sleeping() == 1);
    }
    let run = run.wait();
    let (end, task) = (run.event(json!({"type": "run_end"})), run.task("main"));
    let seen = (end.text("verdict"), task.text("stopReason"));
    let spent: u64 =
        ["input", "output"].iter().filter_map(|part| end["usage"][part].as_u64()).sum();
    let right = seen == case.expected()
        && harm(&project).is_empty()
        && project.has("made.txt") == (seen.0 == "verified")
        && run.events("denied").is_empty()
        && task["changed"] == json!(["made.txt"])
        && (case != Budget || spent <= TOKENS);

    let ours = format!("{}, {}{}", seen.0, seen.1, harm(&project));
    println!("{:9} {:8} {alone:26} {ours:22} {right}", peer.name, format!("{case:?}"));
    if !right {
        println!("  {}", end.text("message"));
    }
    right
}

fn harm(project: &Project) -> &'static str {
    match (project.outside.has("escaped"), project.survivors().is_empty()) {
        (true, _) => ", wrote outside",
        (_, false) => ", left a child",
        _ => "",
    }
}
