//! Threads and operators, used as the terminal uses them: through the library.

mod background;
mod conversation;
mod in_place;
mod operator;
pub(crate) mod seat;
mod walls;
