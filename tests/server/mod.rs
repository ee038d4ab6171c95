//! The HTTP API, background tasks, the run page, the MCP server and the SDK.

mod api;
mod browser;
mod client;
mod following;
mod mcp;
mod mcp_client;
mod page;
mod sdk;
mod tasks;
