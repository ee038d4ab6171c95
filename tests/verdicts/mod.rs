//! Runs that correct themselves, and go on after any stop.

mod between_sittings;
mod history;
mod repair;
mod replanning;
mod resume;
mod second_terminal;
mod setup;
mod stop_hook;
mod weakened_tests;
