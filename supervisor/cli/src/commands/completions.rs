use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::args::Cli;
use crate::error::{Result, status};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    shell: Shell,
}

impl Args {
    pub(crate) fn run(self) -> Result<u8> {
        // The generator panics if its writer fails, as a closed pipe does.
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut without_hidden(&Cli::command()),
            "ganger",
            &mut script,
        );
        io::stdout().write_all(&script)?;
        Ok(status::OK)
    }
}

/// The generator offers hidden commands too, and clap has no way to take one out.
fn without_hidden(whole: &Command) -> Command {
    Command::new("ganger")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()))
}
