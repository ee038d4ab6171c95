//! What agents are told, and what ganger knows about projects in general.

pub mod brief;
pub mod conventions;
pub mod excerpt;
pub mod forms;
pub mod system;
pub mod trail;
