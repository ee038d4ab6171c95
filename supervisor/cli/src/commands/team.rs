use ganger_runtime::Order;

use crate::args::Options;
use crate::error::Result;
use crate::here::Here;
use crate::{drive, input};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What to achieve; `-` reads it from standard input
    goal: String,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub(crate) async fn run(self, here: &Here) -> Result<u8> {
        let goal = input::with_standard_input(&self.goal)?;
        drive::order(Order::Plan { goal, team: true }, &self.options, here).await
    }
}
