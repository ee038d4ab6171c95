//! The MCP servers of a context: their lives, and what the user is shown of them.

use std::any::Any;
use std::sync::Arc;

use ganger_mcp::{Scope, Server, Servers, State};
use ganger_runtime::Context;
use ganger_runtime::pipeline::{Effect, Offer};

use crate::error::{Error, Result};
use crate::screen::table::{Table, plain};
use crate::screen::text::{one_line, plural};
use crate::screen::{Look, Tone};

pub(crate) const NONE: &str =
    "there is no MCP server: name one in mcp.json, or run `ganger mcp init-chrome`";

pub(crate) fn servers(context: &Context) -> Option<Arc<Servers>> {
    let ours = |toolbox: Arc<dyn Any + Send + Sync>| toolbox.downcast().ok();
    context.toolboxes.iter().find_map(|toolbox| ours(toolbox.clone()))
}

/// Gives them time to tidy up. Otherwise they are killed as ganger exits.
pub(crate) async fn stop(servers: Option<Arc<Servers>>) {
    if let Some(servers) = servers {
        servers.stop().await;
    }
}

pub(crate) fn named<'a>(servers: &'a Servers, name: &str) -> Result<&'a Server> {
    servers.named(name).ok_or_else(|| {
        Error::refused(format_args!(
            "no MCP server is called {name:?}; `ganger mcp list` names them"
        ))
    })
}

/// A row for each server, and below them whatever is wrong.
pub(crate) fn overview(servers: &Servers, look: Look) -> Vec<String> {
    let mut faults = servers.skipped().to_vec();
    let row = |server: &Server| {
        let (state, tools) = match server.state() {
            State::Starting(_) => ((Tone::Warning, "starting".into()), String::new()),
            State::Ready(session) => {
                ((Tone::Good, "ready".into()), plural(session.tools().count(), "tool"))
            }
            State::Failed(why) => {
                faults.push(format!("{}: {why}", server.name()));
                ((Tone::Bad, "failed".into()), String::new())
            }
        };
        let from = match server.declaration.scope {
            Scope::User => "user",
            Scope::Project => "project",
        };
        vec![(Tone::Strong, server.name().into()), state, plain(tools), plain(from)]
    };
    let table = Table::new(&["server", "state", "offers", "from"], servers.all().iter().map(row));
    let rows = table.lines(look).into_iter().filter(|line| !line.is_empty());
    rows.chain(faults.iter().map(|fault| look.paint(Tone::Warning, fault))).collect()
}

/// A row for each of a server's tools.
pub(crate) async fn tools(server: &Server, look: Look) -> Result<Vec<String>> {
    let row = |offer: &Offer| {
        let needs = if offer.effect == Effect::ReadOnly { "" } else { "approval" };
        let does = (Tone::Faint, one_line(&offer.spec.description));
        vec![plain(&offer.spec.name), (Tone::Warning, needs.into()), does]
    };
    let session = server.session().await.map_err(Error::failed)?;
    Ok(Table::new(&["tool", "needs", "does"], session.tools().map(row)).lines(look))
}
