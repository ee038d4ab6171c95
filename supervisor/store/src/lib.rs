//! What ganger keeps between runs, in a folder that only its user can read:
//!
//! ```text
//! memory.db                              facts, for each project and for all
//! projects/NAME-HASH/shared/             what a project's runs have in common
//! projects/NAME-HASH/runs/ID/journal.jsonl
//! projects/NAME-HASH/runs/ID/standing    whether the run's work has landed
//! projects/NAME-HASH/runs/ID/work/       its change sets
//! projects/NAME-HASH/sessions/ID.jsonl   a thread
//! projects/NAME-HASH/snapshots/          the project's files around each turn in place
//! projects/NAME-HASH/approved            what the user has approved for the project
//! ```

mod error;
mod journal;
pub mod memory;
mod project;
pub mod prune;
mod run;
mod thread;

pub use error::StoreError;
pub use journal::{Journal, Line, Lines, lock};
pub use project::{Project, Store};
pub use run::{RunDir, Standing};
pub use thread::ThreadFile;
