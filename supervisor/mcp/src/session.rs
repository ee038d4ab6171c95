//! What can be asked of a server that is up.

use std::collections::HashSet;
use std::time::Duration;

use ganger_runtime::pipeline::{Offer, ToolOutput};
use rmcp::model::{
    CallToolRequestParams, ClientRequest, GetPromptRequestParams, JsonObject,
    PaginatedRequestParams, PingRequest, ReadResourceRequestParams,
};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::link::transport_fault;
use crate::offer::{Action, Offered};
use crate::{content, describe};

const MAX_PAGES: usize = 100;
const MAX_LISTED: usize = 5000;
const CALL_PATIENCE: Duration = Duration::from_secs(600);
const PING_PATIENCE: Duration = Duration::from_secs(5);

type Answer<T> = Result<T, ServiceError>;

pub struct Session {
    peer: Peer<RoleClient>,
    pub(crate) offered: Vec<Offered>,
    pub(crate) has_resources: bool,
    /// Cancelled once the server is known to be gone.
    pub(crate) lost: CancellationToken,
}

impl Session {
    /// Learns what the server offers.
    pub(crate) async fn survey(
        server: &str,
        peer: &Peer<RoleClient>,
        include: Option<&[String]>,
        lost: &CancellationToken,
    ) -> Result<Self, String> {
        let declared = peer.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default();
        let mut tools = Vec::new();
        if declared.tools.is_some() {
            let page =
                |at| async { peer.list_tools(at).await.map(|it| (it.tools, it.next_cursor)) };
            tools = all_pages(page).await.map_err(|it| format!("cannot list its tools: {it}"))?;
        }
        let mut offered = Offered::all(server, tools, &declared);
        offered.retain(|it| include.is_none_or(|names| names.contains(&it.original)));
        let has_resources = declared.resources.is_some();
        Ok(Self { peer: peer.clone(), offered, has_resources, lost: lost.clone() })
    }

    pub fn tools(&self) -> impl Iterator<Item = &Offer> {
        self.offered.iter().map(|it| &it.offer)
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.lost.is_cancelled() || self.peer.is_transport_closed()
    }

    /// Asks once, whatever comes of it.
    pub(crate) async fn perform(
        &self,
        action: &Action,
        args: JsonObject,
    ) -> Result<ToolOutput, String> {
        let unknown = "It may have taken effect, and was not repeated.";
        match timeout(CALL_PATIENCE, self.ask(action, args)).await {
            Ok(Ok(output)) => Ok(output),
            Ok(Err(ServiceError::McpError(error))) => Err(error.message.into()),
            Ok(Err(error)) => {
                self.sound_out().await;
                let cause = match error {
                    ServiceError::TransportClosed => "the server went away".into(),
                    ServiceError::ResponseTooLarge { .. } => "the answer is too large".into(),
                    ServiceError::TransportSend(error) => transport_fault(&error),
                    _ => describe(&error),
                };
                Err(format!("The call failed: {cause}. {unknown}"))
            }
            Err(_) => Err(format!("The server did not answer in time. {unknown}")),
        }
    }

    /// One failed request need not cost the others their session.
    async fn sound_out(&self) {
        let ping = self.peer.send_request(ClientRequest::PingRequest(PingRequest::default()));
        if !matches!(timeout(PING_PATIENCE, ping).await, Ok(Ok(_) | Err(ServiceError::McpError(_))))
        {
            self.lost.cancel();
        }
    }

    async fn ask(&self, action: &Action, args: JsonObject) -> Answer<ToolOutput> {
        let peer = &self.peer;
        let text = |name| args.get(name).and_then(Value::as_str).unwrap_or_default();
        Ok(match action {
            Action::Call(tool) => {
                let call = CallToolRequestParams::new(tool.clone()).with_arguments(args);
                content::of_call(peer.call_tool(call).await?)
            }
            Action::ListResources => self.resources().await?,
            Action::ReadResource => {
                let read = peer.read_resource(ReadResourceRequestParams::new(text("uri")));
                content::of_resource(read.await?)
            }
            Action::ListPrompts => {
                let page = |at| async {
                    peer.list_prompts(at).await.map(|it| (it.prompts, it.next_cursor))
                };
                content::of_prompts(&all_pages(page).await?)
            }
            Action::GetPrompt => {
                let mut get = GetPromptRequestParams::new(text("name"));
                get.arguments = args.get("arguments").and_then(Value::as_object).cloned();
                content::of_prompt(peer.get_prompt(get).await?)
            }
        })
    }

    async fn resources(&self) -> Answer<ToolOutput> {
        let resources = all_pages(|at| async {
            self.peer.list_resources(at).await.map(|it| (it.resources, it.next_cursor))
        });
        let templates = all_pages(|at| async {
            let page = self.peer.list_resource_templates(at).await;
            page.map(|it| (it.resource_templates, it.next_cursor))
        });
        // Many servers that have resources do not know the method for templates.
        Ok(content::of_resources(&resources.await?, &templates.await.unwrap_or_default()))
    }
}

/// Stops at a cursor that has come before, and keeps what it has.
async fn all_pages<T, Page: Future<Output = Answer<(Vec<T>, Option<String>)>>>(
    page: impl Fn(Option<PaginatedRequestParams>) -> Page,
) -> Answer<Vec<T>> {
    let (mut items, mut seen, mut cursor) = (Vec::new(), HashSet::new(), None);
    loop {
        let (more, next) =
            page(Some(PaginatedRequestParams::default().with_cursor(cursor))).await?;
        items.extend(more);
        cursor = next.filter(|next| !next.is_empty() && seen.insert(next.clone()));
        if cursor.is_none() || seen.len() == MAX_PAGES || items.len() >= MAX_LISTED {
            return Ok(items);
        }
    }
}
