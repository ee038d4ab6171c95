//! The ways out of a sandbox: what the user allowed, and the proxy that lets only that through.

mod allowed;
mod dial;
mod forward;
mod proxy;
mod target;
mod variables;
pub mod web;

pub use allowed::{Allowed, RuleError};
pub use dial::Ruling;
pub use forward::{Forward, forward};
pub use proxy::Proxy;
pub use variables::{certificates, proxy_variables};
