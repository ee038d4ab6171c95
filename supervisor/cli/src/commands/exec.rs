use std::ffi::OsString;

use clap::ValueHint;
use ganger_runtime::Order;

use crate::args::Options;
use crate::drive;
use crate::error::Result;
use crate::here::Here;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A program and its arguments. Its changes land only with --apply
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub(crate) async fn run(self, here: &Here) -> Result<u8> {
        drive::order(Order::Exec(self.command), &self.options, here).await
    }
}
