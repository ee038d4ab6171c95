mod init_chrome;
mod serve;

use ganger_mcp::{Servers, State, login};

use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::screen::{self, Look};
use crate::{config, mcp};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Start each server, and say how it is
    List {
        /// List this server's tools
        server: Option<String>,
        /// Accept the project's servers, this once
        #[arg(long)]
        trust: bool,
    },
    /// Log in to a remote server, in your browser
    Login {
        /// Its name in mcp.json
        server: String,
    },
    /// Forget a server's tokens
    Logout {
        /// Its name in mcp.json
        server: String,
    },
    /// Give agents a browser, through Chrome DevTools MCP
    InitChrome(init_chrome::Args),
    /// Offer the tools and a team to another agent
    Serve(Box<serve::Args>),
}

impl Args {
    pub(crate) async fn run(self, here: &Here) -> Result<u8> {
        let servers =
            || config::servers::read(here, false)?.ok_or_else(|| Error::refused(mcp::NONE));
        match self.command {
            Command::List { server, trust } => match config::servers::read(here, trust)? {
                Some(servers) => {
                    let listed = list(&servers, server).await;
                    servers.stop().await;
                    return listed;
                }
                None => screen::note(mcp::NONE),
            },
            Command::Login { server } => {
                let show = |url: &str| screen::note(format_args!("Open this to log in:\n{url}"));
                login::log_in(mcp::named(&servers()?, &server)?, show)
                    .await
                    .map_err(Error::failed)?;
                screen::note(format_args!("logged in to {server}"));
            }
            Command::Logout { server } => {
                login::log_out(mcp::named(&servers()?, &server)?).await.map_err(Error::failed)?;
                screen::note(format_args!("logged out of {server}"));
            }
            Command::Serve(args) => return args.run(here).await,
            Command::InitChrome(args) => args.run(here)?,
        }
        Ok(status::OK)
    }
}

async fn list(servers: &Servers, only: Option<String>) -> Result<u8> {
    let look = Look::of_stdout();
    if let Some(name) = only {
        screen::print(mcp::tools(mcp::named(servers, &name)?, look).await?)?;
        return Ok(status::OK);
    }
    servers.settle().await;
    screen::print(mcp::overview(servers, look))?;
    let ready = servers.all().iter().all(|server| matches!(server.state(), State::Ready(_)));
    Ok(if ready { status::OK } else { status::FAILED })
}
