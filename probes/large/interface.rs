//! The ways to have one tool called.

use std::env;
use std::path::PathBuf;

use ganger_protocol::settings::Settings;
use ganger_runtime::{Context, Crew, Host};
use ganger_testkit::{Event, PROMPT, Role, Terminal, Value, call, json, say};

use crate::http_client::Server;
use crate::mcp_client::Client;
use crate::sheet::Sheet;

/// The argument with which the probe starts itself as a program that uses the SDK.
pub(crate) const EMBEDDING: &str = "embedding";
/// What the terminal's prompt says while nothing is going on.
const READY: &str = "a task, a /command";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interface {
    CommandLine,
    Terminal,
    /// The only one whose changes do not land.
    Batch,
    Http,
    Mcp,
    Sdk,
}

impl Interface {
    pub(crate) const ALL: [Self; 6] =
        [Self::CommandLine, Self::Terminal, Self::Batch, Self::Http, Self::Mcp, Self::Sdk];

    /// Times a run that makes this one call, and returns the call's result. A terminal or a server
    /// is started beforehand.
    pub(crate) fn time_call(self, sheet: &Sheet, work: &str, tool: &str, args: Value) -> String {
        let model = sheet.agent([call(tool, args.clone()), say("All done.")]);
        match self {
            Self::CommandLine => drop(sheet.time_ganger(work, &["-p", PROMPT])),
            Self::Terminal => {
                let terminal = open_terminal(sheet, &[]);
                sheet.time(work, "terminal", || {
                    terminal.enter(PROMPT).shows("All done.").shows(READY);
                });
            }
            Self::Batch => drop(time_job(sheet, work, json!({"id": "job", "prompt": PROMPT}))),
            Self::Http => {
                let server = Server::start(sheet, &[]);
                let start = || server.create("/v1/tasks", json!({"message": PROMPT}));
                let end = sheet.time(work, "HTTP", || server.end_of(&start()));
                end.has(json!({"verdict": "unverified"}));
                server.process.kill();
            }
            Self::Mcp => {
                let mut client = Client::start(sheet);
                let result = sheet.time(work, "MCP", || client.call(tool, args, true));
                client.server.kill();
                return result;
            }
            Self::Sdk => {
                let mut program = sheet.program(env::current_exe().unwrap());
                sheet.time_program(work, "SDK", program.arg(EMBEDDING).arg(sheet.binary()));
            }
        }
        model.last(Role::Worker).results().concat()
    }
}

pub(crate) fn open_terminal(sheet: &Sheet, flags: &[&str]) -> Terminal {
    let terminal = Terminal::start(sheet, flags, 100);
    terminal.shows(READY);
    terminal
}

/// Times a batch of one job, and returns its `job_end`.
pub(crate) fn time_job(sheet: &Sheet, work: &str, job: Value) -> Event {
    let jobs = sheet.outside.write("jobs.jsonl", job.to_string());
    Event(sheet.time_program(work, "batch", &mut sheet.command(&["batch", &jobs])).parse().unwrap())
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn embed(binary: &str) {
    let variable = |name| env::var(name).unwrap();
    let (state, home) = (PathBuf::from(variable("GANGER_HOME")), variable("HOME").into());
    let (binary, env) = (binary.into(), env::vars().collect());
    let host = Host { binary, config: state.clone(), state, env, home };
    let mut settings = Settings::default();
    for (key, name) in [("model", "GANGER_MODEL"), ("base-url", "GANGER_BASE_URL")] {
        settings.set(key, &variable(name).into(), &[]).unwrap();
    }
    let context = Context { project: env::current_dir().unwrap(), settings, ..Context::default() };
    let run = Crew::new(host, context).ask(PROMPT).await.unwrap();
    assert!(run.finish().await.end.judgement.verdict.succeeded());
}
