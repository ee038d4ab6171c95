//! Runs that correct themselves, and go on after any stop.

mod between_sittings;
mod branch;
mod conflicts;
mod history;
mod kill_sweep;
mod repair;
mod replanning;
mod resume;
mod second_terminal;
mod setup;
mod steering;
mod stop_hook;
mod stored_journal;
mod weakened_tests;
