//! The decisions of a run, as pure functions: no I/O, no clock, no async.

pub mod budget;
