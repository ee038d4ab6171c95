use std::path::PathBuf;

use ganger_runtime::Order;

use crate::args::Options;
use crate::error::Result;
use crate::here::Here;
use crate::{config, drive, plan_file};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A plan in YAML or JSON; `-` reads it from standard input
    file: PathBuf,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub(crate) async fn run(self, here: &Here) -> Result<u8> {
        let mut plan = Box::new(plan_file::read(&self.file)?);
        let file = here.cwd.join(&self.file);
        // A pipe, such as `<(…)`, has no folder of its own.
        let folder = file.parent().filter(|_| file.is_file()).unwrap_or(&here.cwd);
        let tasks = plan.tasks.iter_mut().map(|task| &mut task.settings);
        for settings in tasks.chain([&mut plan.settings]) {
            config::anchor(settings, folder, here);
        }
        let title = self.file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        drive::order(Order::Run { plan, title }, &self.options, here).await
    }
}
