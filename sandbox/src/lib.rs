//! Turns a policy into a confined process tree.
//!
//! In the supervisor, [`Sandbox`] works out a blueprint (`policy`) and sends it to a clean copy of
//! the binary. That copy, the [`launcher`], builds the walls and stays on as the *keeper*: the
//! parent of the confined program, which answers the system calls that need a decision, watches the
//! limits, and kills everything when the program ends or the supervisor goes away.

mod blueprint;
mod channel;
mod confined;
mod doctor;
mod door;
mod error;
mod folders;
mod inside;
mod launcher;
mod memo;
mod nursery;
mod policy;
mod probe;
mod sandbox;
mod spec;
#[allow(unsafe_code)]
mod sys;
mod view;

pub use confined::{Confined, Exit, Limit};
pub use doctor::{Finding, examine, lacks};
pub use door::{Address, Door, Doorway, Stream};
pub use error::{SetupError, Step};
pub use folders::{make_private_folder, remove_at, remove_tree};
pub use inside::Census;
pub use launcher::launcher;
pub use nursery::Nursery;
pub use sandbox::Sandbox;
pub use spec::{Host, Limits, Program, Spec, Stdio};
pub use view::{Mount, View};
