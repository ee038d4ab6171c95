use ganger_protocol::settings::Settings;

use crate::config::Layers;
use crate::error::{Result, status};
use crate::here::Here;
use crate::screen;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Stop trusting the project
    #[arg(long)]
    revoke: bool,
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        let project = here.project.display();
        if self.revoke {
            Layers::revoke_trust(here)?;
            screen::note(format_args!("{project} is not trusted"));
        } else {
            let allowed =
                Layers::read(here, &Settings::default(), &Settings::default())?.trust()?;
            screen::note(format_args!("{project} is trusted until its settings change"));
            allowed.iter().for_each(|concern| screen::note(format_args!("  it may {concern}")));
        }
        Ok(status::OK)
    }
}
