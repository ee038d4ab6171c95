//! Runs published packages' own test suites, and a build of ganger, outside the sandbox and in each
//! tier. The results must be the same, in at most 1.1 times the time plus 0.2 s.
//!
//! `cargo bench --bench suites [-- NAME…]` needs cargo, python3 and npm, and their registries.

#![expect(clippy::print_stdout, reason = "the table is the probe's result")]

mod suite;

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use suite::{SUITES, Suite};
use tempfile::TempDir;

const TIERS: [&str; 2] = ["namespaces", "landlock"];

fn main() -> ExitCode {
    let names: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let chosen = SUITES
        .iter()
        .filter(|suite| names.is_empty() || names.iter().any(|name| name == suite.name));
    println!("| suite | where | results | same | seconds | allowed |\n|---|---|---|---|---|---|");
    let held: Vec<bool> = chosen.map(compare).collect();
    ExitCode::from(u8::from(held.is_empty() || held.contains(&false)))
}

/// Prints a suite's rows, and says whether every tier matched the outside in results and time.
fn compare(suite: &Suite) -> bool {
    let root = TempDir::with_prefix_in("ganger-suite-", "/var/tmp").unwrap();
    let fetched = shell(suite.fetch)
        .current_dir(&root)
        .env("SOURCE", env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(
        fetched.status.success(),
        "{}: {}",
        suite.name,
        String::from_utf8_lossy(&fetched.stderr)
    );

    // Taking turns spreads a busy moment of the machine over all three.
    let places = [None, Some(TIERS[0]), Some(TIERS[1])];
    let mut best = places.map(|tier| run(suite, root.path(), tier));
    for _ in 1..suite.rounds {
        for (best, tier) in best.iter_mut().zip(places) {
            best.time = best.time.min(run(suite, root.path(), tier).time);
        }
    }

    let [outside, inside @ ..] = &best;
    assert!(!outside.results.is_empty(), "{} gave no result outside", suite.name);
    let (name, allowed) = (suite.name, outside.time.mul_f64(1.1) + Duration::from_millis(200));
    println!(
        "| {name} | outside | {} | | {:.2} | |",
        outside.results.len(),
        outside.time.as_secs_f64()
    );
    let mut held = true;
    for (tier, outcome) in TIERS.iter().zip(inside) {
        let same = (outcome.status, &outcome.results) == (outside.status, &outside.results);
        let (count, time) = (outcome.results.len(), outcome.time.as_secs_f64());
        println!(
            "| {name} | {tier} | {count} | {same} | {time:.2} | {:.2} |",
            allowed.as_secs_f64()
        );
        for line in outcome.results.iter().filter(|line| !outside.results.contains(line)) {
            println!("    only inside: {line}");
        }
        held &= same && outcome.time <= allowed;
    }
    held
}

struct Outcome {
    status: Option<i32>,
    results: Vec<String>,
    time: Duration,
}

fn run(suite: &Suite, root: &Path, tier: Option<&str>) -> Outcome {
    let package = root.join("package");
    assert!(shell(suite.reset).current_dir(&package).status().unwrap().success());
    let mut command = tier.map_or_else(
        || shell(suite.test),
        |tier| {
            let mut ganger = Command::new(env!("CARGO_BIN_EXE_ganger"));
            ganger.args(["exec", "--sandbox", tier, "--", "sh", "-ec", suite.test]);
            ganger.env("GANGER_HOME", root.join("state"));
            ganger
        },
    );
    let began = Instant::now();
    let output = command.current_dir(package).stdin(Stdio::null()).output().unwrap();
    let time = began.elapsed();

    let text = String::from_utf8_lossy(&output.stdout);
    let mut results: Vec<_> = text.lines().filter_map(suite.result).map(String::from).collect();
    results.sort();
    Outcome { status: output.status.code(), results, time }
}

fn shell(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]);
    shell
}
