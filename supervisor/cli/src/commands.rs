//! One file for each command: its arguments, and what it does. Each returns an exit status.

pub(crate) mod apply;
pub(crate) mod ask;
pub(crate) mod background;
pub(crate) mod batch;
pub(crate) mod cancel;
pub(crate) mod clean;
pub(crate) mod completions;
pub(crate) mod cost;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod exec;
pub(crate) mod man;
pub(crate) mod mcp;
pub(crate) mod memory;
pub(crate) mod node;
pub(crate) mod plan;
pub(crate) mod resume;
pub(crate) mod run;
pub(crate) mod runs;
pub(crate) mod serve;
pub(crate) mod show;
pub(crate) mod skill;
pub(crate) mod steer;
pub(crate) mod trust;
pub(crate) mod undo;
