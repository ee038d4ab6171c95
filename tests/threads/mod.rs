//! Threads and operators, used as the terminal uses them: through the library.

mod background;
mod conversation;
mod in_place;
mod operator;
mod seat;
mod walls;
