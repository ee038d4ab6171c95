use ganger_server::mcp;

use crate::commands::serve;
use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::screen;
use crate::signals::Signals;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// How clients connect; --port is for http
    #[arg(long, value_enum, ignore_case = true, default_value = "stdio")]
    transport: Transport,
    #[command(flatten)]
    server: serve::Args,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Transport {
    Stdio,
    Http,
}

impl Args {
    pub(crate) async fn run(self, here: &Here) -> Result<u8> {
        let mut signals = Signals::catch()?;
        let mut service = self.server.service(here)?;
        // No call reaches the user's MCP servers, so none need be started.
        service.context.toolboxes.clear();
        service.revive_tasks().await?.iter().for_each(screen::note);
        let served = match self.transport {
            Transport::Stdio => mcp::over_stdio(service, signals.next()).await,
            Transport::Http => {
                let gate = self.server.gate(here).await?;
                screen::note(format_args!("MCP:  http://{}/mcp", gate.address));
                mcp::over_http(service, gate, signals.next()).await
            }
        };
        served.map(|()| status::OK).map_err(Error::failed)
    }
}
