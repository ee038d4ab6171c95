//! What agents are told, and what ganger knows about projects in general.

pub mod brief;
pub mod conventions;
pub mod fence;
pub mod forms;
pub mod memory;
pub mod mentions;
mod relevance;
pub mod secrets;
pub mod skills;
pub mod system;
pub mod trail;
