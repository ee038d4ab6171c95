//! Finding the source files, and telling cheaply which of them may have changed.

use std::fs::Metadata;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc;
use std::time::{SystemTime, UNIX_EPOCH};

use ignore::DirEntry;

use super::Language;
use crate::walk::{self, Ignored};

/// Larger files are generated, or are data.
const MAX_SIZE: u64 = 1 << 20;
/// The coarsest tick, in seconds, that a file system's clock may have.
const TICK: i64 = 2;

pub(crate) struct Source {
    /// Relative to the project.
    pub(crate) path: String,
    pub(crate) language: Language,
    /// The file is as it was while this is. There is none for a file that was written so lately
    /// that another write could leave the same times.
    pub(crate) stamp: Option<i64>,
}

pub(crate) fn survey(root: &Path) -> Vec<Source> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
    let source = |entry: &DirEntry| {
        let language = Language::of(entry.path())?;
        let metadata = entry.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_SIZE)?;
        let path = entry.path().strip_prefix(root).ok()?.to_str()?.to_owned();
        let stamp = (metadata.ctime() + TICK < now).then(|| stamp(&metadata));
        Some(Source { path, language, stamp })
    };
    let (found, sources) = mpsc::channel();
    walk::each_file(root, Ignored::Skipped, is_foreign, || {
        |entry: DirEntry| drop(source(&entry).map(|source| found.send(source)))
    });
    sources.try_iter().collect()
}

/// Dependencies, and `.env*`, which the indexer can see but a worker must not.
fn is_foreign(name: &[u8]) -> bool {
    matches!(name, b"node_modules" | b".venv") || name.starts_with(b".env")
}

fn stamp(file: &Metadata) -> i64 {
    let state = (file.len(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec());
    BuildHasherDefault::<DefaultHasher>::default().hash_one(state) as i64
}
