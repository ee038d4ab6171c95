//! Times the native worker's searches on a real tree, each beside the program that sets its limit.
//!
//! ```text
//! cargo bench --bench navigation -- TREE
//! ```
//!
//! TREE is a source folder of at least 20,000 files, which is copied. It needs git and ripgrep, and
//! fails on a missed limit. A tool's time is that between two requests to the model, and its rival
//! runs as a command in the same sandbox.

#![expect(clippy::print_stdout, reason = "a probe's result is what it prints")]

mod bare;

use std::process::ExitCode;
use std::thread::sleep;
use std::time::Duration;

use ganger_testkit::*;

const LEAST_FILES: usize = 20_000;
const ROUNDS: usize = 9;

fn main() -> ExitCode {
    let tree = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let project = project!();
    let files = copy(&project, &tree.expect("name a source tree"));
    println!("{} files", files.len());

    let bare = bare::parse(&files);
    let symbol = |name: &str| call("search_code", json!({"query": name, "mode": "symbol"}));
    let cold = turns(&project, vec![symbol("main")]).remove(0);
    assert_lacks!(cold.1, "not indexed yet");

    let round = |round| {
        let (name, pattern) = (format!("probe_needle_{round}"), r"def probe_needle_\d+\(");
        [
            shell(&format!("echo 'def {name}(): pass' >> probe.py")),
            symbol(&name),
            shell("git status --porcelain"),
            call("grep_code", json!({"pattern": pattern})),
            shell(&format!("rg -n --hidden -g '!.git' '{pattern}' .")),
        ]
    };
    let warm = turns(&project, (0..ROUNDS).flat_map(round).collect());
    let [refresh, status, grep, ripgrep] = [1, 2, 3, 4].map(|step| {
        let mut turns = Vec::from_iter(warm.iter().skip(step).step_by(5));
        turns.iter().for_each(|(_, found)| assert_contains!(found, "probe.py"));
        turns.sort();
        turns[ROUNDS / 2].0
    });

    let kept = [
        compare(("grep_code", grep), ("ripgrep", ripgrep), 1.2),
        compare(("a cold index", cold.0), ("bare parsing", bare), 1.3),
        compare(("a refresh and a search", refresh), ("git status", status), 2.0),
    ];
    if kept.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// Commits a copy of the tree, and returns the paths of its files.
fn copy(project: &Project, tree: &str) -> Vec<String> {
    project.add_to_path(find_program("rg").expect("ripgrep is needed").parent().unwrap());
    let mut copy = std::process::Command::new("cp");
    assert!(
        copy.args(["-R", "--", &format!("{tree}/."), &project.path("tree")])
            .status()
            .unwrap()
            .success()
    );
    // Neither git nor the index trusts the times of a file that has only just been written.
    sleep(Duration::from_secs(3));
    let commit = "find tree -name .git -prune -exec rm -rf {} +; git add -A; git -c gc.auto=0 commit -qm Tree";
    assert!(project.program("sh").args(["-c", commit]).status().unwrap().success());
    let listing = project.sh("git ls-files -z");
    let files = Vec::from_iter(listing.split_terminator('\0').map(|name| project.path(name)));
    assert!(files.len() >= LEAST_FILES, "the tree has only {} files", files.len());
    files
}

/// How long each step took, and its result.
fn turns(project: &Project, steps: Vec<Reply>) -> Vec<(Duration, String)> {
    let model = project.agent(steps);
    let run = project.start_ask(&["--no-review", "--no-apply", "--context-window", "10000000"]);
    run.wait_for(Duration::from_mins(10)).ended("unverified");
    let turn = |pair: &[std::sync::Arc<Request>]| {
        (pair[1].arrived - pair[0].arrived, pair[1].results().pop().unwrap().to_owned())
    };
    model.requests().windows(2).map(turn).collect()
}

fn compare(ours: (&str, Duration), rival: (&str, Duration), limit: f64) -> bool {
    let ratio = ours.1.div_duration_f64(rival.1);
    println!(
        "{} {:.1?}, {} {:.1?}: {ratio:.2} times (limit {limit})",
        ours.0, ours.1, rival.0, rival.1
    );
    ratio <= limit
}
