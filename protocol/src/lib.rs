//! The types that cross a boundary: settings and plans from users, the link to a worker, and the
//! public events. Nothing here does I/O.

pub mod agent;
pub mod config;
pub mod event;
pub mod link;
pub mod plan;
#[cfg(test)]
mod schemas;
pub mod settings;
pub mod tools;
pub mod usage;
pub mod value;
pub mod verdict;
pub mod wording;
