use crate::args::WhichRun;
use crate::error::Result;
use crate::here::Here;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: WhichRun,
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        super::apply::report("taken back", &here.runtime.kept(&here.run(&self.which)?)?.undo()?)
    }
}
