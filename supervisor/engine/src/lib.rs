//! The decisions of a run, as pure functions: no I/O, no clock, no async.

pub mod budget;
pub mod conclusion;
pub mod course;
pub mod graph;
pub mod scheduler;
pub mod verdict;
