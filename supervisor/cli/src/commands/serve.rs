use ganger_protocol::settings::Settings;
use ganger_server::{Gate, Service};

use crate::args::Options;
use crate::error::{Error, Result, status};
use crate::flags::Flags;
use crate::here::Here;
use crate::signals::Signals;
use crate::{config, drive, screen};

const KEY_VARIABLE: &str = "GANGER_SERVE_KEY";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The port on 127.0.0.1; 0 is any free one
    #[arg(long, value_name = "N", default_value_t = 7464)]
    port: u16,
    /// Accept the project's config, .env and MCP servers, this once
    #[arg(long)]
    trust: bool,
    #[command(flatten)]
    flags: Flags,
}

impl Args {
    pub(crate) async fn run(self, here: &Here) -> Result<u8> {
        let mut signals = Signals::catch()?;
        let (service, gate) = (self.service(here)?, self.gate(here).await?);
        service.revive_tasks().await?.iter().for_each(screen::note);
        screen::note(format_args!("API:  http://{}/v1", gate.address));
        screen::note(format_args!("runs: http://{}/?{}", gate.address, gate.page_query()));
        ganger_server::serve(service, gate, signals.next()).await.map_err(Error::failed)?;
        Ok(status::OK)
    }

    pub(super) fn service(&self, here: &Here) -> Result<Service> {
        let options =
            Options { trust: self.trust, flags: self.flags.clone(), ..Options::default() };
        let context = config::context(here, &options, &Settings::default())?;
        drive::prune_meanwhile(here, drive::limits(&context));
        Ok(Service { runtime: here.runtime.clone(), context })
    }

    pub(super) async fn gate(&self, here: &Here) -> Result<Gate> {
        let given = here.host().env.get(KEY_VARIABLE).map(|key| key.trim());
        let given = given.filter(|key| !key.is_empty());
        if given.is_some_and(|key| !key.chars().all(|c| c.is_ascii_graphic())) {
            return Err(Error::at(KEY_VARIABLE)("it goes in a header; use ASCII with no spaces"));
        }
        let gate = Gate::open(self.port, given.map(str::to_owned)).await.map_err(|why| {
            Error::refused(format_args!("cannot listen on port {}: {why}; try --port", self.port))
        })?;
        if given.is_none() {
            screen::note(format_args!("key:  {}", gate.key));
        }
        Ok(gate)
    }
}
