//! The command line: arguments, settings, and all that is printed. No other part of the supervisor
//! prints or reads the environment.

mod args;
mod commands;
mod config;
mod drive;
mod error;
mod flags;
mod here;
mod input;
mod mcp;
mod plan_file;
mod screen;
mod session;
mod signals;
mod terminal;
mod watch;

use std::process::ExitCode;

use ganger_runtime::Runtime;

use crate::args::Cli;
use crate::error::{Error, Result};

pub fn main() -> ExitCode {
    let status = run().unwrap_or_else(|error| {
        if !error.message.is_empty() {
            screen::error(&error.message);
        }
        error.status
    });
    status.into()
}

fn run() -> Result<u8> {
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let tokio = tokio.map_err(Error::at("cannot start"))?;
    let status = tokio.block_on(async {
        // This second start of the binary takes as long as all else that comes before a sandbox.
        // A background task has to leave its asker's process group first, or the two die together.
        let detaches = std::env::args_os().nth(1).is_some_and(|first| first == "background");
        let runtime = here::runtime();
        runtime.iter().filter(|_| !detaches).for_each(Runtime::warm_up);
        Cli::read().run(runtime).await
    });
    // A name lookup that hangs must not keep the process.
    tokio.shutdown_background();
    status
}
