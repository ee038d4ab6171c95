//! Runs a file of independent jobs, and records one result for each.
//!
//! [`Batch::open`] checks the whole file and reads what earlier calls have recorded. The jobs that
//! remain are then run, each as a run of its own: on this machine by [`Batch::run`], or through
//! [`Batch::submit`] by the [`Node`]s of a [`Queue`].

mod batch;
mod bookmarks;
mod clones;
mod error;
mod file;
mod job;
mod local;
mod log;
mod queue;
mod result;
mod runner;
mod tally;
mod upkeep;

pub use crate::batch::{Batch, Request, Venue, Watcher};
pub use crate::error::Error;
pub use crate::file::Shard;
pub use crate::job::JobId;
pub use crate::queue::{Node, Queue};
pub use crate::result::JobEnd;
pub use crate::runner::{Machine, Projects};
pub use crate::tally::{Group, Tally};
