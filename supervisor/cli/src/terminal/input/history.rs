//! What was typed before, kept for each project with one JSON string a line.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use ganger_runtime::pipeline::secrets::Secrets;
use ganger_sandbox::make_private_folder;

const KEPT: usize = 1000;
const LONGEST_ENTRY: usize = 4000;
/// A longer run of ASCII with no space is encoded data.
const LONGEST_WORD: usize = 300;

pub(crate) struct History {
    file: PathBuf,
    /// Oldest first. The file is read when they are first wanted.
    entries: Option<Vec<String>>,
}

impl History {
    pub(crate) fn at(file: PathBuf) -> Self {
        Self { file, entries: None }
    }

    /// What holds a secret or a blob can be recalled in this sitting, and is not saved.
    pub(crate) fn add(&mut self, text: &str, secrets: &Secrets) -> io::Result<()> {
        if self.back(0) == Some(text) {
            return Ok(());
        }
        self.entries().push(text.to_owned());
        let is_blob = |word: &str| word.len() > LONGEST_WORD && word.is_ascii();
        if text.len() > LONGEST_ENTRY
            || text.split_whitespace().any(is_blob)
            || !secrets.find(text).is_empty()
        {
            return Ok(());
        }
        make_private_folder(&self.file.with_file_name(""))?;
        let mut file = OpenOptions::new().create(true).append(true).mode(0o600).open(&self.file)?;
        file.write_all((serde_json::to_string(text)? + "\n").as_bytes())
    }

    /// The newest is 0.
    pub(crate) fn back(&mut self, steps: usize) -> Option<&str> {
        self.entries().iter().rev().nth(steps).map(String::as_str)
    }

    /// The entries that hold `words`, newest first.
    pub(crate) fn matching(&mut self, words: &str) -> impl Iterator<Item = &String> {
        let (words, mut seen) = (words.to_lowercase(), HashSet::new());
        let entries = self.entries().iter().rev();
        entries.filter(move |entry| entry.to_lowercase().contains(&words) && seen.insert(*entry))
    }

    pub(crate) fn clear(&mut self) -> io::Result<()> {
        self.entries = Some(Vec::new());
        if self.file.exists() { fs::remove_file(&self.file) } else { Ok(()) }
    }

    fn entries(&mut self) -> &mut Vec<String> {
        self.entries.get_or_insert_with(|| {
            let saved = fs::read_to_string(&self.file).unwrap_or_default();
            let lines: Vec<_> = saved.lines().collect();
            let newest = &lines[lines.len().saturating_sub(KEPT)..];
            if lines.len() > 2 * KEPT {
                // If it cannot be trimmed now, it is tried again in the next sitting.
                fs::write(&self.file, newest.join("\n") + "\n").ok();
            }
            newest.iter().filter_map(|line| serde_json::from_str(line).ok()).collect()
        })
    }
}
