use ganger_protocol::event::Mode;
use ganger_protocol::settings::Settings;
use ganger_protocol::value::Names;

use crate::args::{Options, WhichRun};
use crate::error::Result;
use crate::here::{Here, start_of};
use crate::watch::Stage;
use crate::{config, drive};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: WhichRun,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub(crate) async fn run(self, here: &Here) -> Result<u8> {
        let run = here.run(&self.which)?;
        let (start, _) = start_of(&run)?;
        let here = Here { project: start.cwd, ..here.clone() };
        // The run keeps its model, so it is that model's key which the project must not steer.
        let kept =
            Settings { model: start.model.map(|name| Names(vec![name])), ..Settings::default() };
        let context = config::context(&here, &self.options, &kept)?;
        let stage = if start.mode == Mode::Exec { Stage::Command } else { Stage::Ganger };
        drive::resume(&run, context, (self.options.json, stage), &here).await
    }
}
