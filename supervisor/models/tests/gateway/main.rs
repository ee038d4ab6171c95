//! The gateway against a scripted provider on loopback.

mod agent;
mod budgets;
mod catalog;
mod compaction;
mod dialects;
mod faults;
mod history;
mod price_lists;
mod relay;
mod rig;
mod shaping;
mod streams;
mod vetting;
