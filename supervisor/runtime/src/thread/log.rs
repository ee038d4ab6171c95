//! What a thread writes down. Only the lines that a question needs are ever parsed.
//!
//! This is a stored format. A change that an older file would not fit needs a new
//! [`FORMAT`] and a migration.

use ganger_models::Entry;
use ganger_protocol::event::{Event, FORMAT};
use ganger_protocol::usage::Usage;
use ganger_store::{Journal, Line, StoreError, ThreadFile};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Style;
use crate::journal::line;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
pub(super) enum Note {
    /// Always first.
    Session {
        format: u32,
    },
    /// The user's own words.
    Turn {
        text: String,
        style: Style,
    },
    Command {
        command: String,
        output: String,
    },
    Event {
        event: Box<Event>,
    },
    /// More of the transcript.
    Said {
        entries: Vec<Entry>,
    },
    /// The transcript starts again.
    Cleared,
    /// A model call outside any run.
    Spent {
        model: String,
        usage: Usage,
    },
}

/// How the lines of each kind start.
pub(super) const TURN: &str = r#"{"record":"turn""#;
pub(super) const SAID: &str = r#"{"record":"said""#;
pub(super) const CLEARED: &str = r#"{"record":"cleared""#;
pub(super) const SPENT: &str = r#"{"record":"spent""#;
pub(super) const RUN_START: &str = r#"{"record":"event","event":{"type":"run_start""#;
pub(super) const MODEL_CALL: &str = r#"{"record":"event","event":{"type":"model_call""#;

pub(super) struct Log {
    pub(super) file: ThreadFile,
    /// `None` until there is something to write.
    journal: Mutex<Option<Journal>>,
}

impl Log {
    pub(super) fn new(file: ThreadFile) -> Self {
        Self { file, journal: Mutex::default() }
    }

    pub(super) fn open(file: ThreadFile) -> Result<Self, StoreError> {
        // Reading the first line checks the format.
        file.lines()?.next_line()?;
        Ok(Self { journal: Mutex::new(Some(file.claim()?)), file })
    }

    /// All of the notes are written, or none.
    pub(super) fn append(&self, notes: &[Note]) -> Result<(), StoreError> {
        let lines: String = notes.iter().map(line).collect();
        let mut journal = self.journal.lock();
        if let Some(journal) = &mut *journal {
            return journal.append(lines.as_bytes());
        }
        let mut claimed = self.file.claim()?;
        claimed.append((line(&Note::Session { format: FORMAT }) + &lines).as_bytes())?;
        *journal = Some(claimed);
        Ok(())
    }

    /// The notes of the last so many turns.
    pub(super) fn recent(&self, turns: usize) -> Result<Vec<Note>, StoreError> {
        self.file.updated().map_or(Ok(Vec::new()), |_| self.file.tail(TURN, turns))
    }

    pub(super) fn all(&self, kinds: &[&str]) -> Result<Vec<Note>, StoreError> {
        first(&self.file, kinds, usize::MAX)
    }

    /// The transcript since it was last cleared.
    pub(super) fn transcript(&self) -> Result<Vec<Entry>, StoreError> {
        let mut transcript = Vec::new();
        for note in self.all(&[SAID, CLEARED])? {
            match note {
                Note::Said { entries } => transcript.extend(entries),
                _ => transcript.clear(),
            }
        }
        Ok(transcript)
    }
}

/// The first `count` notes of these kinds.
pub(super) fn first(
    file: &ThreadFile,
    kinds: &[&str],
    count: usize,
) -> Result<Vec<Note>, StoreError> {
    let mut notes = Vec::new();
    let mut lines = file.updated().map(|_| file.lines()).transpose()?;
    while let Some(lines) = lines.as_mut().filter(|_| notes.len() < count)
        && let Some(Line::Record(json) | Line::Event(json)) = lines.next_line()?
    {
        if kinds.iter().any(|kind| json.starts_with(kind.as_bytes())) {
            notes.push(lines.parse()?);
        }
    }
    Ok(notes)
}

pub(super) fn said(text: String) -> Note {
    Note::Said { entries: vec![Entry::Said { text }] }
}
