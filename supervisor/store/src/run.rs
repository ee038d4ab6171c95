//! The folder of one run.

use std::fs;
use std::path::{Path, PathBuf};

use ganger_protocol::event::Event;
use serde::{Deserialize, Serialize};

use crate::error::{StoreError, at};
use crate::journal::{self, Journal, Line, Lines};

/// What has become of a run's work. It can change after the run has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It holds work that has not landed, or it has not ended. Such a run is never pruned.
    Kept,
    /// It ended with nothing that is meant to land.
    Empty,
    Landed,
    Undone,
}

#[derive(Debug, Clone)]
pub struct RunDir {
    dir: PathBuf,
}

impl RunDir {
    pub(crate) fn new(dir: PathBuf) -> Self {
        Self { dir }
    }

    pub fn id(&self) -> &str {
        self.dir.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// For the run's views and change sets.
    pub fn work(&self) -> PathBuf {
        self.dir.join("work")
    }

    /// For what the runs of its project have in common.
    pub fn shared(&self) -> PathBuf {
        self.dir.ancestors().nth(2).unwrap_or(&self.dir).join("shared")
    }

    fn journal_path(&self) -> PathBuf {
        self.dir.join("journal.jsonl")
    }

    pub(crate) fn has_started(&self) -> bool {
        fs::metadata(self.journal_path()).is_ok_and(|journal| journal.len() > 0)
    }

    /// Takes the run for this process, until the journal is dropped or the process dies.
    pub fn claim(&self) -> Result<Journal, StoreError> {
        Journal::claim(self.journal_path())?.ok_or_else(|| StoreError::Live(self.id().to_owned()))
    }

    /// Whether some process has claimed the run.
    pub fn is_live(&self) -> bool {
        journal::is_claimed(&self.journal_path())
    }

    pub fn lines(&self) -> Result<Lines, StoreError> {
        Lines::open(self.journal_path())
    }

    /// The public events written so far.
    pub fn events(&self) -> Result<impl Iterator<Item = Result<Event, StoreError>>, StoreError> {
        let mut lines = self.lines()?;
        Ok(std::iter::from_fn(move || lines.next_event().transpose()))
    }

    /// The last event, found without reading the others.
    pub fn last_event(&self) -> Result<Option<Event>, StoreError> {
        let path = self.journal_path();
        let line = journal::last_line(&path).map_err(at(&path))?;
        Ok(match Line::of(&line) {
            Line::Event(json) => serde_json::from_slice(json).ok(),
            Line::Record(_) => None,
        })
    }

    pub fn standing(&self) -> Standing {
        let stored = fs::read(self.dir.join("standing")).unwrap_or_default();
        serde_json::from_slice(&stored).unwrap_or(Standing::Kept)
    }

    pub fn set_standing(&self, standing: Standing) -> Result<(), StoreError> {
        let path = self.dir.join("standing");
        let json = serde_json::to_vec(&standing).map_err(at(&path))?;
        fs::write(&path, json).map_err(at(&path))
    }
}
