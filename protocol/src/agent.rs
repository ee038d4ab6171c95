//! The foreign agents that ganger knows, and what an adapter is told in order to start one.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::WorkerProtocol;
use crate::value::Wire;

/// The part of an assignment that makes ganger's worker an adapter for a foreign agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    pub protocol: WorkerProtocol,
    /// The program and its first arguments. The adapter adds the rest.
    pub command: Vec<String>,
    pub model: ModelAccess,
    pub inherited: Vec<Inherited>,
}

/// How an agent reaches its model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "through", rename_all = "snake_case")]
pub enum ModelAccess {
    Gateway(Gateway),
    /// With the user's own login, past the gateway. With no `model`, the agent chooses.
    Login {
        model: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gateway {
    /// As seen from inside the sandbox, with its `/v1`.
    pub url: String,
    /// Good for this attempt alone.
    pub token: String,
    pub wire: Wire,
    /// The model's id, without its provider.
    pub model: String,
    pub context_window: u64,
    pub output_limit: u64,
}

/// A piece of the user's own set-up, to be placed at `path` under the agent's private home.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Inherited {
    /// A copy from which the supervisor has taken what the agent may not have.
    Copy { path: PathBuf, content: String },
    /// The user's own file or folder, which the sandbox makes readable.
    Link { path: PathBuf, target: PathBuf },
}
