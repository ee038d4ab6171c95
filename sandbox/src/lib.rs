//! Turns a policy into a confined process tree.

mod view;

pub use view::{Mount, View};
