//! What a run has landed. Writing the ledger is the moment at which a landing has happened.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Report;
use crate::disk;
use crate::error::if_found;
use crate::git::Moves;
use crate::handles::{Id, Tree};
use crate::node::Delta;
use crate::workspace::Workspace;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// The transaction that wrote it.
    pub transaction: Option<Id>,
    /// Oldest first. An undo empties it.
    pub landings: Vec<Done>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Done {
    pub tree: Tree,
    /// The user's files, right before and right after.
    pub delta: Delta,
    pub git: Vec<Moves>,
    pub report: Report,
}

impl Ledger {
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        if_found(disk::read_json(path)).map(Option::unwrap_or_default)
    }

    /// If all of the tree has landed.
    pub(super) fn report_of(&self, tree: Tree) -> Option<&Report> {
        self.whole().find(|done| done.tree == tree).map(|done| &done.report)
    }

    /// The landings that left nothing out.
    pub(super) fn whole(&self) -> impl Iterator<Item = &Done> {
        self.landings.iter().filter(|done| done.report.left_out.is_empty())
    }
}

impl Workspace {
    pub(super) fn ledger_path(&self) -> PathBuf {
        self.options.dir.join("landed.json")
    }

    pub(super) fn ledger(&self) -> io::Result<Ledger> {
        Ledger::read(&self.ledger_path())
    }
}
