//! Times ganger beside other agents and beside the least that the same work can cost.
//!
//! ```text
//! cargo bench --bench speed -- [--install] [--quick] [CASE…]
//! ```
//!
//! `--install` fetches the peers from npm; a peer that is not installed is left out. `--quick` tries
//! each case once and small, to see that it works. The cases are those of [`CASES`]. It needs
//! bubblewrap, which also keeps everything on a loopback of its own, and Node 22 for the peers.

#![expect(clippy::print_stdout, clippy::print_stderr, reason = "a probe reports to its terminal")]

mod agents;
mod bare;
mod contender;
mod exec;
mod measure;
mod scale;
mod table;
mod writers;

use std::env;
use std::process::ExitCode;

use ganger_testkit::keep_to_loopback;

use crate::contender::PEERS;
use crate::measure::Effort;

type Case = fn(Effort);

const CASES: [(&str, Case); 7] = [
    ("exec", exec::start_up),
    ("turns", agents::turns),
    ("crowd", agents::crowd),
    ("writers", writers::small_project),
    ("large", writers::large_project),
    ("plans", scale::plans),
    ("resume", scale::resume),
];

fn main() -> ExitCode {
    let args = Vec::from_iter(env::args().skip(1).filter(|arg| arg != "--bench"));
    if let [role, address, request] = &args[..]
        && role == bare::ROLE
    {
        bare::converse(address, request).expect("the bare client failed");
        return ExitCode::SUCCESS;
    }
    let given = |word: &str| args.iter().any(|arg| arg == word);
    let names = CASES.map(|(name, _)| name);
    let known = |arg: &str| names.contains(&arg) || ["--install", "--quick"].contains(&arg);
    if let Some(unknown) = args.iter().find(|arg| !known(arg)) {
        eprintln!("unknown `{unknown}`; give --install, --quick or cases: {}", names.join(", "));
        return ExitCode::from(2);
    }
    if given("--install") {
        PEERS.iter().for_each(|peer| peer.install());
    }
    keep_to_loopback();
    for peer in PEERS.iter().filter(|peer| !peer.is_installed()) {
        eprintln!("{} is left out; --install fetches it", peer.program);
    }

    let effort = if given("--quick") { Effort::Quick } else { Effort::Full };
    let all = !names.iter().any(|name| given(name));
    table::print_head();
    for (_, case) in CASES.iter().filter(|(name, _)| all || given(name)) {
        case(effort);
    }
    ExitCode::SUCCESS
}
