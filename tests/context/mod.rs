//! What the native worker is told, and what stands between it and its tools.

mod dotenv;
pub(crate) mod embedding;
mod hooks;
mod memory;
mod mentions;
mod prompts;
mod skills;
mod web;

use std::sync::Arc;

use ganger_testkit::*;

/// Has an agent take these steps for `prompt`. Returns the run and the model's last request.
#[track_caller]
fn work(
    project: &Project,
    prompt: &str,
    flags: &[&str],
    steps: impl Into<Vec<Reply>>,
) -> (Run, Arc<Request>) {
    let model = project.agent(steps);
    let run =
        project.ganger(&[&["-p", prompt, "--json", "--no-review", "--retries=0"], flags].concat());
    (run, model.last(Role::Worker))
}

fn skill(name: &str, more: &str) -> String {
    format!("---\nname: {name}\ndescription: All about {name}.\n{more}---\n\nBODY-OF-{name}\n")
}
