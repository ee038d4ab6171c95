//! The MCP server: the native worker's tools behind the wall, and a team to hand work to.

mod builtin;
mod team;

use std::io;
use std::sync::Arc;

use axum::Router;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use crate::in_flight::InFlight;
use crate::{Gate, Service};

const INSTRUCTIONS: &str = "The file and command tools work on one project, inside a sandbox. \
    For a larger job, call team_start, then team_watch until it has ended, read team_diff, and \
    land the changes with team_apply.";

/// Serves one client, until it closes its end or `stop` comes.
pub async fn over_stdio(service: Service, stop: impl Future) -> io::Result<()> {
    let calls = InFlight::default();
    let desk = Desk { service, calls: calls.clone() };
    let serving = async {
        let session = desk.serve(rmcp::transport::stdio()).await.map_err(io::Error::other)?;
        session.waiting().await.map(drop).map_err(io::Error::other)
    };
    calls.serve_until(stop, serving).await
}

/// Serves Streamable HTTP at `/mcp`, until `stop`.
pub async fn over_http(service: Service, gate: Gate, stop: impl Future) -> io::Result<()> {
    let calls = InFlight::default();
    let desk = Desk { service, calls: calls.clone() };
    let (sessions, config) =
        (LocalSessionManager::default(), StreamableHttpServerConfig::default());
    let mcp = StreamableHttpService::new(move || Ok(desk.clone()), sessions.into(), config);
    calls.serve_until(stop, gate.serve(Router::new().route_service("/mcp", mcp))).await
}

#[derive(Clone)]
struct Desk {
    service: Service,
    calls: InFlight,
}

/// What a tool has to say, and whether it did what was asked.
type Answer = (bool, String);

impl ServerHandler for Desk {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("ganger", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(builtin::tools().chain(team::tools()).collect()))
    }

    async fn call_tool(
        &self,
        CallToolRequestParams { name, arguments, .. }: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let args = Value::Object(arguments.unwrap_or_default());
        let answer = match builtin::named(&name) {
            Some(tool) => builtin::call(self, tool, args, context.ct.cancelled()).await,
            None => match team::call(&self.service, &name, args).await.transpose() {
                Some(text) => text.map(|text| (true, text)),
                None => return Err(ErrorData::invalid_params(format!("no tool `{name}`"), None)),
            },
        };
        let (ok, text) = answer.unwrap_or_else(|why| (false, why.to_string()));
        let content = vec![ContentBlock::text(text)];
        Ok(if ok { CallToolResult::success(content) } else { CallToolResult::error(content) }
            .into())
    }
}

fn tool(name: &'static str, about: &'static str, schema: Value, read_only: bool) -> Tool {
    let schema = Arc::new(schema.as_object().cloned().unwrap_or_default());
    Tool::new(name, about, schema).with_annotations(ToolAnnotations::new().read_only(read_only))
}
