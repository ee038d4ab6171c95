//! All of a project's servers, as one toolbox.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use futures_util::future::join_all;
use ganger_context::secrets::Secrets;
use ganger_runtime::Runtime;
use ganger_runtime::pipeline::{BoxFuture, Effect, Offer, ToolOutput, ToolUse, Toolbox};
use parking_lot::Mutex;
use rmcp::model::JsonObject;

use crate::offer::{Action, Offered};
use crate::{Declaration, Server, Session, browser};

/// OpenAI refuses a request with more than 128 tools, and the worker has its own.
const MAX_TOOLS: usize = 96;

pub struct Servers {
    servers: Vec<Server>,
    skipped: Vec<String>,
    notices: Mutex<Notices>,
    /// The server of each tool that has been offered, which may be down when the call comes.
    owners: Mutex<HashMap<String, usize>>,
}

#[derive(Default)]
struct Notices {
    seen: HashSet<String>,
    untold: Vec<String>,
}

impl Servers {
    /// Starts nothing. `skipped` tells the user of servers that were left out.
    pub fn new(
        runtime: &Runtime,
        project: &Path,
        declarations: Vec<Declaration>,
        skipped: Vec<String>,
    ) -> Self {
        let servers = declarations.into_iter().map(|it| Server::new(runtime, project, it));
        let (notices, owners) = Default::default();
        Self { servers: servers.collect(), skipped, notices, owners }
    }

    pub fn all(&self) -> &[Server] {
        &self.servers
    }

    pub fn named(&self, name: &str) -> Option<&Server> {
        self.servers.iter().find(|server| server.name() == name)
    }

    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// Starts them side by side, and does not wait.
    pub fn start(&self) {
        self.servers.iter().for_each(|server| drop(server.state()));
    }

    /// Starts them side by side, and waits a bounded time.
    pub async fn settle(&self) {
        join_all(self.servers.iter().map(Server::settled)).await;
    }

    pub async fn stop(&self) {
        join_all(self.servers.iter().map(Server::stop)).await;
    }

    async fn offers(&self) -> Vec<Offer> {
        self.skipped.iter().for_each(|text| self.notice(text.clone()));
        let sessions = join_all(self.servers.iter().map(Server::session)).await;
        let (mut offers, mut owners) = (Vec::new(), self.owners.lock());
        for (index, session) in sessions.into_iter().enumerate() {
            let Ok(session) = session.map_err(|why| self.notice(why)) else { continue };
            let room = MAX_TOOLS - offers.len();
            if session.offered.len() > room {
                self.notice(format!(
                    "only {room} of the {} tools of the MCP server {} are offered; choose with `includeTools`",
                    session.offered.len(),
                    self.servers[index].name()
                ));
            }
            for offer in session.tools().take(room) {
                owners.insert(offer.spec.name.clone(), index);
                offers.push(offer.clone());
            }
        }
        offers
    }

    fn notice(&self, text: String) {
        let mut notices = self.notices.lock();
        if notices.seen.insert(text.clone()) {
            notices.untold.push(text);
        }
    }

    fn owner(&self, call: &ToolUse) -> Option<&Server> {
        let owners = self.owners.lock();
        owners.get(&call.tool).map(|&index| &self.servers[index])
    }

    async fn forward(&self, call: &ToolUse) -> Result<ToolOutput, String> {
        let gone = "The server no longer offers this tool.";
        let server = self.owner(call).ok_or(gone)?;
        let session = server.session().await?;
        let args = call.args.as_object().cloned().unwrap_or_default();
        perform(server, &session, &offered(&session, call).ok_or(gone)?.action, args).await
    }

    async fn read(server: &Server, uri: &str) -> Result<ToolOutput, String> {
        let session = server.session().await?;
        if !session.has_resources {
            return Err(format!("the MCP server {} has no resources", server.name()));
        }
        let args = JsonObject::from_iter([("uri".into(), uri.into())]);
        perform(server, &session, &Action::ReadResource, args).await
    }
}

/// Not one that was read-only when the call was judged, and is no longer.
fn offered<'a>(session: &'a Session, call: &ToolUse) -> Option<&'a Offered> {
    let found = session.offered.iter().find(|it| it.offer.spec.name == call.tool);
    found.filter(|it| call.effect == Effect::Outside || it.offer.effect == call.effect)
}

/// An error may quote a key that the server was given.
async fn perform(
    server: &Server,
    session: &Session,
    action: &Action,
    args: JsonObject,
) -> Result<ToolOutput, String> {
    let masked = |why: String| Secrets::among(&server.runtime.host().env).mask(&why).into_owned();
    session.perform(action, args).await.map_err(masked)
}

impl Toolbox for Servers {
    fn tools(&self) -> BoxFuture<'_, Vec<Offer>> {
        Box::pin(self.offers())
    }

    fn call<'a>(&'a self, call: &'a ToolUse) -> BoxFuture<'a, ToolOutput> {
        Box::pin(async {
            self.forward(call).await.unwrap_or_else(|why| ToolOutput::new(false, why))
        })
    }

    fn caution<'a>(&'a self, call: &'a ToolUse) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { browser::caution(self.owner(call)?, call).await })
    }

    fn mention<'a>(&'a self, word: &'a str) -> BoxFuture<'a, Option<ToolOutput>> {
        Box::pin(async {
            let (name, uri) = word.split_once(':')?;
            let read = Self::read(self.named(name)?, uri).await;
            Some(read.unwrap_or_else(|why| ToolOutput::new(false, why)))
        })
    }

    fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock().untold)
    }
}
