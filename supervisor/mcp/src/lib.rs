//! The MCP client: other programs' tools, resources and prompts, for the native worker.
//!
//! [`Servers`] is a toolbox for a run's context. Each server runs outside the sandbox, so whoever
//! hands over a [`Declaration`] has applied the trust rule. What a server says is not trusted.

pub mod browser;
mod config;
mod content;
mod link;
pub mod login;
mod offer;
mod process;
mod server;
mod servers;
mod session;

use std::error::Error;

pub use config::{Declaration, Scope, declarations};
pub use server::{Server, State};
pub use servers::Servers;
pub use session::Session;
use sha2::{Digest, Sha256};

fn describe(error: &(dyn Error + 'static)) -> String {
    let (text, root) = (error.to_string(), root_cause(error));
    if text.contains(&root) { text } else { format!("{text}: {root}") }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn digest(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}
