//! What the end-to-end tests and the probes share: a throwaway [`Project`] in which to run the real
//! binary, and a scripted [`Model`] for it to talk to.
//!
//! ```ignore
//! use ganger_testkit::*;
//!
//! let project = project!();
//! project.agent([write("hello.txt", "hi\n"), say("Written.")]);
//!
//! let run = project.ask(&["--check", "test -s hello.txt"]);
//!
//! run.ended("verified").has(json!({"changed": ["hello.txt"]}));
//! assert_eq!(project.read("hello.txt"), "hi\n");
//! ```
//!
//! A test that fails prints each command that it ran, with its output. Set `TEST_TIER=landlock` to
//! run as on a machine that has only that tier, and `TEST_FOLDER` to have the projects made elsewhere
//! than in `/var/tmp`.

mod board;
mod decoy;
mod desk;
mod event;
mod folder;
mod machine;
mod model;
mod peer;
mod project;
mod run;
mod terminal;
mod wait;

pub use board::Board;
pub use decoy::{Decoy, KEY, SECRET, SECRET_FILES, unused_port};
pub use desk::Desk;
pub use event::Event;
pub use folder::Folder;
pub use machine::{Tier, User, find_program};
pub use model::*;
pub use nix::sys::signal::Signal;
pub use peer::{Peer, keep_to_loopback};
pub use project::{PROMPT, Project, link_end};
pub use run::Run;
pub use serde_json::{Value, json};
pub use terminal::Terminal;
pub use wait::{Gate, PATIENCE, wait_until};

/// A fresh [`Project`] for the binary that cargo has built.
#[macro_export]
macro_rules! project {
    () => {
        $crate::Project::new(env!("CARGO_BIN_EXE_ganger"))
    };
}

/// A fresh [`Project`] for each tier that this machine has.
#[macro_export]
macro_rules! each_tier {
    () => {
        $crate::Project::each_tier(env!("CARGO_BIN_EXE_ganger"))
    };
}

/// A fresh [`Project`] for each tier, and for each [`User`] that the tests can be.
#[macro_export]
macro_rules! each_tier_and_user {
    () => {
        $crate::Project::each_tier_and_user(env!("CARGO_BIN_EXE_ganger"))
    };
}

/// Fails, showing the text, unless it holds every one of the parts.
#[macro_export]
macro_rules! assert_contains {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(
            let part = $part.to_string();
            assert!(text.contains(&part), "{part:?} is missing from:\n{text}");
        )+
    }};
}

/// Fails, showing the text, if it holds any of the parts.
#[macro_export]
macro_rules! assert_lacks {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(
            let part = $part.to_string();
            assert!(!text.contains(&part), "{part:?} should not be in:\n{text}");
        )+
    }};
}
