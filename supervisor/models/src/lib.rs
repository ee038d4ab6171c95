//! Every model call of ganger goes through here.
//!
//! A [`Catalog`] turns names into [`Model`]s. A [`Gateway`] gives each attempt a [`Session`], which
//! the native worker uses one [`Session::turn`] at a time and other agents reach over HTTP. Either
//! way a call is paid for in advance from a [`Budget`], retried, decoded and metered by the same code.

mod budget;
mod call;
mod catalog;
mod compact;
mod face;
mod fault;
mod gateway;
mod pace;
mod retry;
mod session;
mod transcript;
mod turn;
mod window;
mod wire;

pub use budget::Budget;
pub use call::BYTES_PER_TOKEN;
pub use catalog::{
    Catalog, KeyOrigin, KeySource, Model, ModelError, hide_credentials, hides_credentials,
};
pub use fault::{Fault, FaultKind};
pub use gateway::Gateway;
pub use session::{Report, Session, Terms};
pub use transcript::{Entry, Image, ToolSpec, Transcript};
pub use turn::{Reply, ToolCall};
