use crate::args::WhichRun;
use crate::error::{Error, Result};
use crate::here::Here;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: WhichRun,
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        let run = here.run(&self.which)?;
        let undone = here.runtime.kept(&run)?.undo().map_err(Error::from);
        // With no id given, the latest run may not be the one that the user has in mind.
        let named = |error: Error| Error {
            message: format!("run {}: {}", run.id(), error.message),
            ..error
        };
        super::apply::report("taken back", &undone.map_err(named)?)
    }
}
