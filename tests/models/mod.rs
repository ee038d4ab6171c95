//! Models, from the outside. The gateway's own crate tests each wire and fault in detail.

mod agents;
mod budgets;
mod native;
