//! All that runs inside the wall: the native agent with its tools, and adapters for others.
//!
//! There is one such process for each attempt, so it uses plain threads and loads nothing ahead
//! of need.

mod adapters;
mod clip;
mod diagnostics;
mod index;
mod link;
mod native;
mod process;
mod tools;
mod tracked;
mod walk;

use std::env::current_dir;
use std::io;
use std::process::ExitCode;

use ganger_protocol::link::{End, FromWorker, ToWorker};
use ganger_protocol::verdict::StopReason;

/// Does the task that arrives on standard input, in the working directory.
pub fn main() -> ExitCode {
    let failed = |error: io::Error| End::because(StopReason::Error, error.to_string());
    match work().or_else(|error| link::send(&FromWorker::End(failed(error)))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn work() -> io::Result<()> {
    link::seal()?;
    let end = match link::receive()? {
        ToWorker::Task(task) => match &task.agent {
            Some(agent) => adapters::run(&task, agent)?,
            None => return native::serve(task),
        },
        ToWorker::Index { shared, draft } => ending(index::build(current_dir()?, &shared, &draft)),
        ToWorker::Search { shared, query } => ending(tools::search(current_dir()?, &shared, query)),
        _ => return Err(io::Error::other("the first line on the link was not a task")),
    };
    link::send(&FromWorker::End(end))
}

fn ending(outcome: tools::Outcome) -> End {
    outcome.map_or_else(|why| End::because(StopReason::Error, why.into_text()), End::stop)
}
