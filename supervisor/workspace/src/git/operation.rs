//! A merge, rebase, cherry-pick or revert of the user's that an attempt finished or gave up.
//!
//! Git's notes on it can name commands, so no attempt's notes land. The user's own are removed,
//! and put back by `undo`.

use std::path::Path;
use std::{fs, io};

use super::moves::Changes;
use crate::error::if_found;
use crate::node::Key;

/// Where git keeps those notes, beside `HEAD`.
pub(super) const NOTES: [&str; 9] = [
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "AUTO_MERGE",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
    "rebase-merge",
    "sequencer",
];

/// Changes each file that still has its old text.
pub(super) fn apply(notes: &Changes<Key>) -> io::Result<()> {
    for (file, [old, new]) in notes {
        let file: &Path = file;
        let folder = file.parent().unwrap_or(file);
        if if_found(fs::read(file))?.as_deref() != old.as_deref().map(str::as_bytes) {
            continue;
        }
        if let Some(text) = new {
            fs::create_dir_all(folder)?;
            fs::write(file, text)?;
        } else {
            fs::remove_file(file)?;
            // Fails until the last note has gone. Git takes even an empty folder for a rebase.
            let _ = fs::remove_dir(folder);
        }
    }
    Ok(())
}
