//! How soon the terminal's prompt appears, and the picture of a team run for the README.
//!
//! `cargo bench --bench terminal` measures, and `cargo bench --bench terminal -- picture` makes
//! docs/team-run.svg again. `GANGER` names another binary to use.

#![expect(clippy::print_stdout, reason = "a probe prints its findings")]

mod picture;
mod svg;

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use ganger_testkit::*;

const READY: &str = "a task, a /command";
const TURNS: usize = 100;
/// With the task and the answer, a turn is then 20 messages.
const CALLS_A_TURN: usize = 9;

fn main() {
    let project = Project::new(&env::var("GANGER").unwrap_or(env!("CARGO_BIN_EXE_ganger").into()));
    if env::args().any(|word| word == "picture") {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/team-run.svg");
        fs::write(file, svg::of(&picture::team_at_work(&project))).unwrap();
        return println!("wrote {file}");
    }
    let new = time_to_prompt(&project, &[]);
    println!("first prompt, median, a new session:     {new:.1?}");
    talk_at_length(&project);
    let long = time_to_prompt(&project, &["--continue"]);
    println!("first prompt, median, 2,000 messages in: {long:.1?}");
    assert!(long < 2 * new, "a long session opens too slowly");
}

fn time_to_prompt(project: &Project, args: &[&str]) -> Duration {
    let once = |_| {
        let terminal = Terminal::start(project, args, 100);
        // Not before: forking this process gets slow once it holds a long session's requests.
        let began = Instant::now();
        while !terminal.screen().contains(READY) {
            assert!(began.elapsed() < PATIENCE, "no prompt appeared");
            thread::sleep(Duration::from_micros(200));
        }
        began.elapsed()
    };
    let mut times: Vec<_> = (0..21).map(once).collect();
    times.sort();
    times[times.len() / 2]
}

fn talk_at_length(project: &Project) {
    let steps = (0..TURNS).flat_map(|turn| {
        let calls = (0..CALLS_A_TURN).map(move |call| shell(&format!("echo {turn} {call}")));
        calls.chain([say(&format!("Answer {turn}."))])
    });
    project.model(in_order(steps.collect::<Vec<_>>()));
    let mut terminal = Terminal::start(project, &[], 100);
    for turn in 0..TURNS {
        terminal.shows(READY).enter("Go ahead.").shows(&format!("Answer {turn}."));
    }
    terminal.shows(READY).enter("/exit");
    assert_eq!(terminal.status(), Some(0));
}
