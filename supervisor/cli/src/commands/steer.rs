use ganger_runtime::remote;

use crate::args::WhichRun;
use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::screen;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A run's id
    run: String,
    /// A task's id; that of `ganger -p` is `main`
    task: String,
    /// What to tell its agent
    #[arg(allow_hyphen_values = true)]
    text: String,
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        if self.text.trim().is_empty() {
            return Err(Error::refused("there is nothing to send: the text is empty"));
        }
        let run = here.run(&WhichRun { id: Some(self.run) })?;
        remote::steer(&run, &self.task.as_str().into(), &self.text)?;
        screen::note(format_args!("sent to task `{}`, for its next turn", self.task));
        Ok(status::OK)
    }
}
