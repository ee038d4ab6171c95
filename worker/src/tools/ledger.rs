//! The context ledger: which lines the model has in its window, so that none is sent twice.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::files::Version;

#[derive(Default)]
pub(super) struct Ledger(Mutex<HashMap<PathBuf, Sent>>);

/// The lines of the latest version of one file.
#[derive(Default)]
struct Sent {
    version: Version,
    lines: BTreeSet<usize>,
}

impl Ledger {
    /// Joins `lines`, which start at line `first` of the file, with a note in place of each run
    /// that the model already has.
    pub(super) fn unsent(
        &self,
        path: &Path,
        version: Version,
        first: usize,
        lines: &[String],
    ) -> String {
        let mut files = self.0.lock();
        let sent = files.entry(path.to_owned()).or_default();
        if sent.version != version {
            *sent = Sent { version, lines: BTreeSet::new() };
        }
        let marked: Vec<_> =
            (first..).zip(lines).map(|(at, line)| (sent.lines.insert(at), at, line)).collect();
        let shortest = |run: &[(bool, usize, &String)]| {
            let ((is_new, from, _), to) = (run[0], run[run.len() - 1].1);
            let text: String = run.iter().map(|(.., line)| line.as_str()).collect();
            let note =
                format!("[Lines {from}-{to} have not changed: see your other read of them.]\n");
            if is_new || text.len() <= note.len() { text } else { note }
        };
        marked.chunk_by(|a, b| a.0 == b.0).map(shortest).collect()
    }

    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }
}
