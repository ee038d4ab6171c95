//! The types that cross a boundary: settings and plans from users, the link to a worker, and the
//! public events, with the wording and clipping that both sides share. Nothing here does I/O.

pub mod agent;
pub mod config;
pub mod event;
pub mod excerpt;
pub mod keys;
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
