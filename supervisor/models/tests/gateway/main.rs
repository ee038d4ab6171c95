//! The gateway against a scripted provider on loopback.

mod budgets;
mod catalog;
mod compaction;
mod dialects;
mod face;
mod faults;
mod history;
mod price_lists;
mod rig;
mod streams;
