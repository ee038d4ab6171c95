//! A batch on several machines, through NATS JetStream.
//!
//! The submitter hands out each job under a *ticket*, and keeps a bookmark for it until its result
//! is on record. A node holds the job's message, renewing its lease, until it has sent a reply.
//! Messages may arrive twice, but only the first reply to a ticket counts.

mod connect;
mod node;
mod offer;
mod post;
mod share;
mod submit;

use ganger_protocol::usage::Usage;
use serde::{Deserialize, Serialize};

pub use self::node::Node;
pub use self::post::Queue;
use self::share::Share;
pub(crate) use self::submit::prepare;
use crate::result::Report;

/// A job that has been lost with this many nodes may be what kills them.
const MAX_LOSSES: u32 = 5;

/// A job on its way to a node.
#[derive(Debug, Serialize, Deserialize)]
struct Parcel {
    batch: u64,
    /// Differs for each call of `ganger batch`.
    call: u64,
    ticket: u64,
    share: Share,
    /// Under its earlier tickets.
    losses: u32,
    job: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply {
    Ended(Box<Report>),
    Refused(String),
    /// The node is shutting down, having spent this much.
    Returned(Usage),
    /// The node that had the job is gone, and nobody knows what it spent of the share.
    Lost,
}
