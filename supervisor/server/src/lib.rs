//! Ganger for other software: the HTTP API, the MCP server, background tasks and the run page.
//!
//! Like the runtime, it never prints and never reads the environment.

mod api;
mod brief;
mod error;
mod follow;
mod gate;
mod in_flight;
pub mod mcp;
mod overview;
pub mod page;
mod service;
mod standards;
mod state;
pub mod tasks;
mod threads;

pub use crate::api::serve;
pub use crate::error::Error;
pub use crate::gate::Gate;
pub use crate::overview::Overview;
pub use crate::service::Service;
pub use crate::state::State;

/// The JSON Schema of what a client sends, in one piece.
fn schema_of<T: schemars::JsonSchema>() -> serde_json::Value {
    let mut settings = schemars::generate::SchemaSettings::draft2020_12();
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    settings.into_generator().into_root_schema_for::<T>().into()
}
