//! Running a foreign agent, and translating what it prints into the link.
//!
//! A new agent is a file that implements [`Adapter`], an arm of [`adapter_for`], and a row of
//! `ganger_protocol::agent::KNOWN`.

mod acp;
mod claude;
mod codex;
mod opencode;
mod pi;
mod report;
mod session;
mod setup;

use std::io;
use std::process::Command;

use ganger_protocol::agent::{Agent, AgentKind};
use ganger_protocol::link::{Assignment, End};
use ganger_protocol::verdict::StopReason;
use serde_json::Value;

use report::Report;
use session::{Input, Session};
use setup::Setup;

trait Adapter {
    /// Writes the agent's config, and completes its command.
    fn prepare(&mut self, setup: &Setup, command: &mut Command) -> io::Result<()>;

    /// Unless the agent holds a conversation there, its input is the prompt and is then closed.
    fn begin(&mut self, prompt: &str, input: &mut Input) {
        input.write(prompt.to_owned());
        input.close();
    }

    /// Reports one line of the agent's output. `Some` if it is the final one.
    fn translate(&mut self, event: &Value, report: &mut Report, input: &Input) -> Option<End>;

    /// The ending, for an agent that can leave without a final event.
    fn at_exit(&mut self) -> Option<End> {
        None
    }

    /// Whether it passes on steering by itself. Otherwise the agent is stopped between two tool
    /// calls, and started again with [`Setup::resume`].
    fn steers(&self) -> bool {
        false
    }

    /// What the agent may forget if it is stopped just after a tool call, in words for its model.
    fn unsaved(&self) -> Option<String> {
        None
    }
}

fn adapter_for(kind: AgentKind) -> Box<dyn Adapter> {
    match kind {
        AgentKind::Pi => Box::<pi::Pi>::default(),
        AgentKind::Codex => Box::<codex::Codex>::default(),
        AgentKind::Claude => Box::<claude::Claude>::default(),
        AgentKind::Opencode => Box::new(acp::Acp::new(opencode::prepare)),
        AgentKind::Acp => Box::new(acp::Acp::new(acp::prepare_any)),
    }
}

pub(crate) fn run(task: &Assignment, agent: &Agent) -> io::Result<End> {
    let mut setup = Setup::new(agent, task.read_only)?;
    let mut report = Report::listening()?;
    let mut prompt = task.prompt.clone();
    loop {
        // Agents take a leading slash for one of their own commands.
        if prompt.trim_start().starts_with('/') {
            prompt.insert_str(0, "Task: ");
        }
        let mut adapter = adapter_for(agent.kind);
        let mut command = setup.command()?;
        adapter.prepare(&setup, &mut command)?;
        if let Some(end) = Session::start(command)?.follow(&mut *adapter, &prompt, &mut report)? {
            return Ok(end);
        }
        prompt = report.take_steering().unwrap_or_default();
        report.begin_again();
        setup.resume = true;
    }
}

const MAYBE_NEWER: &str = "its version may be newer than this ganger supports";

/// Only an ending that is known to be good is a success.
fn unknown_ending(ending: &Value) -> End {
    let why = format!("the agent ended with {ending}, which is not understood; {MAYBE_NEWER}");
    End::because(StopReason::Error, why)
}

/// A string as it is, the text of a list of content blocks, or else nothing.
fn text_of(content: &Value) -> String {
    match content {
        Value::Array(blocks) => {
            Vec::from_iter(blocks.iter().filter_map(|block| block["text"].as_str())).join("\n")
        }
        _ => word(content).to_owned(),
    }
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
