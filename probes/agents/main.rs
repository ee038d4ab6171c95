//! Runs real agents alone and under ganger, against a scripted model on loopback.
//!
//! ```text
//! cargo bench --bench agents -- [cases|overhead|stream|record] [pi0|pi1|codex|claude|opencode]…
//! ```
//!
//! With no part named it runs all but `record`, which rewrites `tests/agents/traces`. It needs
//! Node 22, npm and bubblewrap, and fails on a false success, a survivor or a missed limit. Under
//! root the agents run as `nobody`, who must be able to read Node and `PEERS_DIR`.
//!
//! For `overhead`, set `TEST_FOLDER` to a folder that not everyone can write. Under `/var/tmp`, claude
//! alone leaves out a guard that it runs before each command anywhere else.

#![expect(clippy::print_stdout, reason = "a probe's result is what it prints")]

mod alone;
mod cases;
mod cost;
mod record;

use std::process::ExitCode;

use ganger_testkit::*;

const PEERS: [Peer; 5] = [Peer::PI_0, Peer::PI, Peer::CODEX, Peer::CLAUDE, Peer::OPENCODE];

/// It prints its table, and says whether all was right.
type Part = fn(&[Peer]) -> bool;

fn main() -> ExitCode {
    let words = Vec::from_iter(std::env::args().skip(1));
    let named = |name: &str| words.iter().any(|word| word == name);
    let mut peers = Vec::from_iter(PEERS.into_iter().filter(|peer| named(peer.name)));
    if peers.is_empty() {
        peers = PEERS.into();
    }
    peers.iter().for_each(|peer| peer.install());
    keep_to_loopback();

    let parts: [(&str, Part); 3] =
        [("cases", cases::run), ("overhead", cost::overhead), ("stream", |_| cost::stream())];
    if named("record") {
        peers.into_iter().for_each(record::traces);
        return ExitCode::SUCCESS;
    }
    let everything = !parts.iter().any(|(name, _)| named(name));
    let chosen = parts.iter().filter(|(name, _)| everything || named(name));
    match chosen.filter(|(_, passes)| !passes(&peers)).count() {
        0 => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

/// A fresh project whose model gives these steps, and then `last` for ever, to the peer.
fn stage(peer: Peer, steps: Vec<Reply>, last: Reply) -> (Project, Model) {
    // claude lets only a plain user work unattended.
    let project = project!().as_user(User::Plain);
    let model = project.model(move |request| match request.tools.is_empty() {
        true => say("A side call."),
        false => steps.get(request.turn).unwrap_or(&last).clone(),
    });
    project.add_peer(peer).set_env("GANGER_WORKER", peer.program).set_env("GANGER_REVIEW", "never");
    project.set_env("GANGER_RETRIES", "0").set_env("GANGER_MODEL_RETRIES", "0");
    match peer.program {
        "codex" => project.set_env("GANGER_WIRE", "responses"),
        "claude" => project.set_env("GANGER_WIRE", "messages"),
        _ => &project,
    };
    (project, model)
}

/// A call of the peer's own shell tool.
fn command(peer: Peer, command: &str) -> Reply {
    match peer.program {
        "codex" => call("exec_command", json!({"cmd": command})),
        "claude" => call("Bash", json!({"command": command})),
        _ => call("bash", json!({"command": command, "description": "A step"})),
    }
}
