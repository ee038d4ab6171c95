//! Runs ganger against a real model server, such as llama.cpp, vLLM or Ollama.
//!
//! ```text
//! cargo bench --bench real_model -- URL [MODEL]
//! ```
//!
//! `URL` ends in `/v1`. A key, if the server wants one, comes from `GANGER_API_KEY`. On each wire the
//! model is asked to write a file, and the probe fails unless that file lands. `ganger team` is tried
//! too: a small model may fail at it, but the run must end cleanly and land only if it succeeds.

#![expect(clippy::print_stdout, clippy::print_stderr, reason = "a probe reports to its terminal")]

use std::env;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use ganger_testkit::{Event, Project, Wire, project};

/// Unless it is told when to stop, a small model writes the file again and again.
const TASK: &str = "Write a file hello.txt with the content hello. Once the tool says that it was \
                    created, do not call any more tools: just say \"I created hello.txt.\"";
const GOAL: &str = "Create hello.txt containing hello, and bye.txt containing bye.";

/// A small model on a CPU is slow, and may never stop by itself.
const LIMITS: [&str; 7] = [
    "--json",
    "--max-turns=4",
    "--max-time=20m",
    "--idle-timeout=10m",
    "--retries=1",
    "--replans=0",
    "--jobs=1",
];
const PATIENCE: Duration = Duration::from_mins(21);

struct Server {
    url: String,
    model: String,
}

fn main() -> ExitCode {
    let mut args = env::args().skip(1).filter(|arg| arg != "--bench");
    let Some(url) = args.next() else {
        eprintln!("real_model is skipped: give it the URL of a model server, with its /v1");
        return ExitCode::SUCCESS;
    };
    let server = Server { url, model: args.next().unwrap_or("default".into()) };
    println!("| run | verdict | reason | landed | tool calls | tokens in, out | time | message |");
    println!("|---|---|---|---|--:|--:|--:|---|");

    let landed = Wire::ALL.map(|wire| {
        let project = server.try_out(wire, &["-p", TASK, "--no-review"]);
        project.has("hello.txt") && project.read("hello.txt").to_lowercase().contains("hello")
    });
    server.try_out(Wire::Chat, &["team", GOAL, "--check", "test -s hello.txt -a -s bye.txt"]);

    if landed.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

impl Server {
    /// Runs a command in a fresh project, and prints a row for it.
    fn try_out(&self, wire: Wire, command: &[&str]) -> Project {
        let project = project!();
        project.set_env("GANGER_BASE_URL", &self.url).set_env("GANGER_WIRE", wire.name());
        project.set_env("GANGER_MODEL", &format!("openai-compatible/{}", self.model));
        if let Ok(key) = env::var("GANGER_API_KEY") {
            project.set_env("GANGER_API_KEY", &key);
        }
        let (before, start) = (project.tree(), Instant::now());

        let run = project.start(&[command, &LIMITS].concat()).wait_for(PATIENCE);

        let Some(last) = run.all_events().pop() else { panic!("it was refused: {}", run.stderr()) };
        let end = run.ended(last.text("verdict"));
        assert!(run.status() == 0 || project.tree() == before, "a run that did not succeed landed");
        let name = format!("`{}`, {}", command[0], wire.name());
        print_row(&name, &end, run.events("tool_start").len(), start.elapsed());
        project
    }
}

fn print_row(name: &str, end: &Event, calls: usize, time: Duration) {
    let [verdict, reason, message] = ["verdict", "reason", "message"].map(|field| end.text(field));
    let message = message.replace(|c: char| c.is_control() || c == '|', " ");
    let landed = if end["applied"] == true { end["changed"].to_string() } else { "nothing".into() };
    let (read, written, seconds) =
        (&end["usage"]["input"], &end["usage"]["output"], time.as_secs());
    println!(
        "| {name} | {verdict} | {reason} | {landed} | {calls} | {read}, {written} | {seconds} s | {message:.200} |"
    );
}
