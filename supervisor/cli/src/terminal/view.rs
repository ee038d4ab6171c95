//! What the user sees, as painted lines. Nothing here reads or writes.

pub(crate) mod board;
pub(crate) mod calls;
mod code;
pub(crate) mod dock;
pub(crate) mod markdown;
pub(crate) mod plan;
pub(crate) mod story;
pub(crate) mod wrap;
