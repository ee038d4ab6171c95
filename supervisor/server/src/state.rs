//! Where a run or one of its tasks stands.

use std::fmt;

use ganger_protocol::verdict::Verdict;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Waiting,
    Running,
    /// Its supervisor died before there was a verdict.
    Killed,
    /// A later plan took its place.
    Replaced,
    #[serde(untagged)]
    Ended(Verdict),
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
