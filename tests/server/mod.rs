//! The HTTP API, background tasks, the run page and the MCP server.

mod api;
mod browser;
mod client;
mod following;
mod mcp;
mod page;
mod tasks;
