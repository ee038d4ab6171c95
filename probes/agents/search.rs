//! The native worker's `grep_code` beside ripgrep, taking turns in one attempt.

use ganger_testkit::*;

use crate::cost::median;

const FILES: usize = 20_000;
const ROUNDS: usize = 9;
const MOST_RATIO: f64 = 1.2;

pub(crate) fn run() -> bool {
    let project = project!();
    project.add_to_path(find_program("rg").expect("ripgrep is needed").parent().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    for file in 0..FILES {
        let line = |_| format!("    let value_{} = compute({});\n", random.u32(..), random.u16(..));
        let text = String::from_iter((0..200).map(line)) + &format!("fn needle_{file}() {{}}\n");
        project.write(&format!("src/{}/{file}.rs", file % 200), text);
    }
    let both = |round| {
        let pattern = format!(r"fn needle_{round}\d\(");
        let ripgrep = shell(&format!("rg -n --hidden -g '!.git' '{pattern}' ."));
        [call("grep_code", json!({"pattern": pattern})), ripgrep]
    };
    let model = project.agent(Vec::from_iter((1..=ROUNDS).flat_map(both)));

    project.ask(&["--no-review"]).ended("unverified");

    assert!(model.last(Role::Worker).results().iter().all(|found| found.lines().count() == 10));
    let requests = model.requests();
    let turns = || requests.windows(2).map(|pair| pair[1].arrived - pair[0].arrived);
    let [ours, ripgrep] = [0, 1].map(|first| median(turns().skip(first).step_by(2).collect()));
    let ratio = ours.div_duration_f64(ripgrep);
    println!(
        "a search of {FILES} files: grep_code {ours:.1?}, ripgrep {ripgrep:.1?}, {ratio:.2} times"
    );
    ratio <= MOST_RATIO
}
