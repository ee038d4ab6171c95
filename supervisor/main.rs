//! The one binary: a sandbox's launcher when it is started as one, and otherwise the command line.

use std::process::ExitCode;

fn main() -> ExitCode {
    ganger_sandbox::launcher(ganger_worker::main).unwrap_or_else(ganger_cli::main)
}
