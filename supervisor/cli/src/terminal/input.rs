//! What the user types, from bytes to a message.

mod completion;
pub(crate) mod editor;
pub(super) mod feed;
pub(crate) mod history;
pub(crate) mod keys;
mod marks;
pub(crate) mod prompt;
