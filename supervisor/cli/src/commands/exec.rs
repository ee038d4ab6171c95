use std::ffi::OsString;

use clap::ValueHint;
use ganger_runtime::Order;

use crate::args::Options;
use crate::drive;
use crate::error::{Error, Result};
use crate::here::Here;

#[derive(Debug, clap::Args)]
#[command(mut_arg("apply", |apply| apply.help("Land the changes if the command succeeds")))]
pub(crate) struct Args {
    /// A program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub(crate) async fn run(self, here: &Here) -> Result<u8> {
        if self.options.flags.0.max_output.is_some() {
            return Err(Error::refused(
                "--max-output cannot bound `exec`, whose output goes straight to you; pipe it \
                 through `head -c`",
            ));
        }
        drive::order(Order::Exec(self.command), &self.options, here).await
    }
}
