//! Gives one agent a task from Rust, with a hook that keeps it out of lock files.
//!
//! ```sh
//! cargo run --example embed -- "$(command -v ganger)" 'Fix the failing test'
//! ```
#![expect(clippy::print_stdout, reason = "it is a program")]

use std::env;
use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;

use ganger_protocol::event::Kind;
use ganger_protocol::settings::Settings;
use ganger_runtime::pipeline::{BoxFuture, Decision, Effect, Hook, ToolUse};
use ganger_runtime::{Context, Crew, Host};

struct SpareLockFiles;

impl Hook for SpareLockFiles {
    fn before_tool<'a>(&'a self, call: &'a ToolUse) -> BoxFuture<'a, Decision> {
        let is_lock_file = call.args["path"].as_str().is_some_and(|path| path.ends_with(".lock"));
        Box::pin(async move {
            if is_lock_file && call.effect != Effect::ReadOnly {
                return Decision::Deny("Lock files are not edited by hand.".into());
            }
            Decision::Pass
        })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let [_, binary, prompt] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: embed GANGER PROMPT".into());
    };
    let home = env::home_dir().ok_or("there is no home folder")?;
    let host = Host {
        binary: std::path::absolute(binary)?,
        state: home.join(".local/state/ganger"),
        config: home.join(".config/ganger"),
        env: env::vars().collect(),
        home,
    };
    // The runtime reads no config file and no setting from the environment: all come from here.
    let mut settings = Settings::default();
    settings.set("max-cost", &"2".into(), &[])?;
    settings.set("model", &env::var("GANGER_MODEL").ok().into(), &[])?;
    settings.set("base-url", &env::var("GANGER_BASE_URL").ok().into(), &[])?;
    let context = Context {
        project: env::current_dir()?,
        hooks: vec![Arc::new(SpareLockFiles)],
        settings,
        ..Context::default()
    };

    let mut run = Crew::new(host, context).ask(prompt).await?;
    let control = run.control.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| control.cancel()) });
    while let Some(event) = run.next_event().await? {
        if let Kind::ToolEnd(end) = event.kind {
            println!("{}: {}", end.tool, if end.ok { "done" } else { "failed" });
        }
    }

    let end = run.finish().await.end;
    println!("{}, changed {:?}", end.judgement.verdict, end.changed);
    Ok(if end.judgement.verdict.succeeded() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
