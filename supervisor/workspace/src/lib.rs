//! Private views of a project, what was changed in them, and how that is merged and landed.
//!
//! A run's [`Tree`] is a chain of immutable records over the project. Each record says, path by
//! path, what was there before and what is there after. An overlay or a copy shows a tree to a
//! sandbox; sealing the view reads the differences back as a new record, a [`ChangeSet`]. Merging
//! into a tree and landing in the project are the same three-way merge on different ground.

mod diff;
mod disk;
mod error;
mod folder;
mod git;
mod globs;
mod handles;
mod inline_tests;
mod landing;
mod merge;
mod node;
mod parallel;
mod project;
mod record;
mod store;
mod summary;
#[cfg(test)]
mod tests;
mod text;
mod timeline;
mod tree;
mod view;
mod workspace;

pub use error::{Error, Result};
pub use globs::Globs;
pub use handles::{ChangeSet, Setup, Start, Tree, ViewId};
pub use landing::{CaughtUp, Landed, Landing, Report};
pub use project::secrets::is_within_secret;
pub use summary::{Changed, How, Summary};
pub use timeline::{Snapshot, Timeline};
pub use tree::Merge;
pub use view::{Fence, OpenView};
pub use workspace::{Options, Workspace};
