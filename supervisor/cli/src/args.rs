//! The shape of the command line, and the way from it to a command.

use std::path::PathBuf;
use std::pin::Pin;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand, ValueHint};
use ganger_runtime::Runtime;

use crate::commands::*;
use crate::error::Result;
use crate::flags::{Flags, with_review_joined};
use crate::here::Here;
use crate::session::WhichSession;
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  ganger                  # the interactive terminal
  ganger -p 'Fix the failing test' --check 'cargo test'
  ganger team 'Add CSV export, with tests and docs'
  ganger run plan.yaml
  ganger exec -- npm test";

/// Hand a goal to a team of sandboxed coding agents, and get back only what passed
#[derive(Debug, Default, Parser)]
#[command(name = "ganger", bin_name = "ganger", version, args_override_self = true, after_help = EXAMPLES)]
#[command(
    override_usage = "ganger [OPTIONS]\n       ganger -p <TEXT> [OPTIONS]\n       ganger <COMMAND> [OPTIONS]"
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Give one agent one task; `-` reads it from standard input
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    #[command(flatten)]
    project: WhichProject,
    #[command(flatten)]
    session: WhichSession,
    /// In the interactive terminal, print plain lines
    #[arg(long, conflicts_with = "prompt")]
    plain: bool,
    #[command(flatten)]
    options: Options,
}

// A line that begins with a command can have no use for the many flags of `Cli`.
#[derive(Parser)]
#[command(name = "ganger", bin_name = "ganger", args_override_self = true)]
struct CommandFirst {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    project: WhichProject,
}

#[derive(Debug, Default, clap::Args)]
struct WhichProject {
    /// The project, if not the working directory
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    project: Option<PathBuf>,
}

// Deferred, so that only the command which was named has its flags built.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
enum Command {
    /// Have a model plan a goal as tasks, and run them
    Plan(plan::Args),
    /// Like `plan`, with a reviewer on every task
    Team(plan::Args),
    /// Run a plan file
    Run(run::Args),
    /// Run independent jobs, one JSON object a line
    Batch(batch::Args),
    /// Run the jobs that batches put in a queue
    Node(node::Args),
    /// Take work over HTTP, and show runs in a browser
    Serve(serve::Args),
    #[command(hide = true)]
    Background,
    /// Run one command as a worker would run it
    Exec(exec::Args),
    /// List this project's runs
    Runs(runs::Args),
    /// Explain a run's verdicts, or print a task's transcript
    Show(show::Args),
    /// Print a run's changes as a patch
    Diff(diff::Args),
    /// Land the work that a run holds
    Apply(apply::Args),
    /// Take a landed run back, and keep later edits
    Undo(undo::Args),
    /// Go on with a run that did not succeed
    Resume(resume::Args),
    /// Stop a run, and keep its work
    Cancel(cancel::Args),
    /// Send a message to a running worker
    Steer(steer::Args),
    /// Show what a run and this project have spent
    Cost(cost::Args),
    /// Save, list and delete the facts that agents recall
    Memory(memory::Args),
    /// List, check and switch skills
    Skill(skill::Args),
    /// Delete finished runs
    Clean(clean::Args),
    /// Use MCP servers, or be one
    Mcp(mcp::Args),
    /// Accept this project's config, .env and MCP servers as they are now
    Trust(trust::Args),
    /// Try the sandbox, the settings and the model on this machine
    Doctor(doctor::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Write the man pages into a folder
    Man(man::Args),
}

// What every command that starts work takes.
#[derive(Debug, Default, PartialEq, clap::Args)]
pub(crate) struct Options {
    /// Print one JSON object a line, and nothing else
    #[arg(long)]
    pub(crate) json: bool,
    /// Accept the project's config, .env and MCP servers, this once
    #[arg(long)]
    pub(crate) trust: bool,
    #[command(flatten)]
    pub(crate) flags: Flags,
}

// What every command about an earlier run takes.
#[derive(Debug, clap::Args)]
pub(crate) struct WhichRun {
    /// A run's id [default: this project's latest]
    #[arg(value_name = "RUN")]
    pub(crate) id: Option<String>,
}

impl Cli {
    /// Exits for `--help`, and with status 2 for a command line that makes no sense.
    pub(crate) fn read() -> Self {
        let words = with_review_joined(std::env::args_os());
        if words.get(1).and_then(|first| first.to_str()).is_some_and(Command::has_subcommand) {
            let CommandFirst { command, project } = CommandFirst::parse_from(words);
            return Self { command: Some(command), project, ..Self::default() };
        }
        let cli = Self::try_parse_from(words);
        let cli = cli.unwrap_or_else(|error| with_tip(error).exit());
        let bare = cli.options == Options::default()
            && cli.session == WhichSession::default()
            && !cli.plain;
        let (kind, fault) = match (&cli.command, &cli.prompt) {
            (Some(_), Some(_)) => (ErrorKind::ArgumentConflict, "give -p or a command, not both"),
            (_, None) if bare => return cli,
            (Some(_), None) => (ErrorKind::ArgumentConflict, "put the options after the command"),
            (None, None) if cli.options.json => {
                (ErrorKind::MissingSubcommand, "give --json a task with -p, or a command")
            }
            (None, _) => return cli,
        };
        Self::command().error(kind, fault).exit()
    }

    pub(crate) async fn run(self, runtime: Result<Runtime>) -> Result<u8> {
        let here = || Here::find(runtime?, self.project.project.as_deref());
        let (session, options) = (&self.session, &self.options);
        match (self.command, self.prompt) {
            (Some(command), _) => command.run(here).await,
            (None, Some(prompt)) => {
                apart(&here()?, |here| ask::run(&prompt, session, options, here)).await
            }
            (None, None) => {
                apart(&here()?, |here| terminal::run(session, self.plain, options, here)).await
            }
        }
    }
}

/// Words that are no command of ganger's are often a task, as other agents take one.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let usage = error.get(ContextKind::Usage).map(ToString::to_string).unwrap_or_default();
    if error.kind() == ErrorKind::InvalidSubcommand && usage.contains("-p <TEXT>") {
        let tip = "a task goes after -p, in quotes: ganger -p 'Fix the failing test'";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

impl Command {
    async fn run(self, here: impl FnOnce() -> Result<Here>) -> Result<u8> {
        match self {
            Self::Plan(args) => apart(&here()?, |here| args.run(false, here)).await,
            Self::Team(args) => apart(&here()?, |here| args.run(true, here)).await,
            Self::Run(args) => apart(&here()?, |here| args.run(here)).await,
            Self::Batch(args) => apart(&here()?, |here| args.run(here)).await,
            Self::Node(args) => apart(&here()?, |here| args.run(here)).await,
            Self::Serve(args) => apart(&here()?, |here| args.run(here)).await,
            Self::Background => apart(&here()?, background::run).await,
            Self::Exec(args) => apart(&here()?, |here| args.run(here)).await,
            Self::Runs(args) => args.run(&here()?),
            Self::Show(args) => args.run(&here()?),
            Self::Diff(args) => args.run(&here()?),
            Self::Apply(args) => args.run(&here()?),
            Self::Undo(args) => args.run(&here()?),
            Self::Resume(args) => apart(&here()?, |here| args.run(here)).await,
            Self::Cancel(args) => args.run(&here()?),
            Self::Steer(args) => args.run(&here()?),
            Self::Cost(args) => args.run(&here()?),
            Self::Memory(args) => args.run(&here()?),
            Self::Skill(args) => args.run(&here()?),
            Self::Clean(args) => args.run(&here()?),
            Self::Mcp(args) => apart(&here()?, |here| args.run(here)).await,
            Self::Trust(args) => args.run(&here()?),
            Self::Doctor(args) => apart(&here()?, |here| args.run(here)).await,
            Self::Completions(args) => args.run(),
            Self::Man(args) => args.run(),
        }
    }
}

/// Gives a command a stack frame and a future of its own. Merged, they would all be as large as the
/// largest, and each page of that costs a fault at every start.
#[inline(never)]
fn apart<'a, F: Future<Output = Result<u8>> + 'a>(
    here: &'a Here,
    command: impl FnOnce(&'a Here) -> F,
) -> Pin<Box<dyn Future<Output = Result<u8>> + 'a>> {
    Box::pin(command(here))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_of_a_command_collide() {
        Cli::command().debug_assert();
    }
}
