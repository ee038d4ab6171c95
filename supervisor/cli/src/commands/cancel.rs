use std::thread::sleep;
use std::time::{Duration, Instant};

use ganger_runtime::remote;

use crate::args::WhichRun;
use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::screen;

const PATIENCE: Duration = Duration::from_secs(30);
const GLANCE: Duration = Duration::from_millis(10);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: WhichRun,
}

impl Args {
    /// Returns once the run has stopped, so that `ganger cancel && ganger resume` works.
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        let run = here.run(&self.which)?;
        remote::cancel(&run)?;
        let asked = Instant::now();
        while run.is_live() {
            if asked.elapsed() > PATIENCE {
                return Err(Error::failed(format_args!("run {} is still stopping", run.id())));
            }
            sleep(GLANCE);
        }
        screen::note(format_args!("run {} has stopped; `ganger resume` goes on", run.id()));
        Ok(status::OK)
    }
}
