//! Visiting the project's files in parallel, and gathering what is found in a stable order.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 20_000;

/// As in `.gitignore`, a glob with no slash matches at any depth.
pub(crate) fn glob(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    let depth = if pattern.contains('/') { "" } else { "**/" };
    let pattern = format!("{depth}{}", pattern.trim_start_matches("./"));
    Ok(GlobBuilder::new(&pattern).literal_separator(true).build()?.compile_matcher())
}

/// What one file adds to a result.
pub(crate) struct Found {
    pub(crate) lines: Vec<String>,
    /// Further lines, which were only counted.
    pub(crate) more: usize,
}

/// Gives each thread an examiner, and joins what they find in order of path, up to a cap.
/// `None` if that is nothing.
pub(crate) fn gather<E>(base: &Path, examiner: impl Fn() -> E) -> Option<String>
where
    E: FnMut(&DirEntry) -> Option<Found> + Send,
{
    let results = Mutex::new(Results::default());
    let finished = each_file(
        base,
        |_| false,
        || {
            let (mut examine, results) = (examiner(), &results);
            move |entry: DirEntry| {
                if let Some(found) = examine(&entry) {
                    let mut results = results.lock();
                    results.add(entry.into_path(), found);
                }
            }
        },
    );
    let mut text = results.into_inner().into_text();
    if !finished {
        text += "[The search ran out of time. Narrow it.]\n";
    }
    Some(text).filter(|text| !text.is_empty())
}

/// A number that changes when any file under `base` does, ignored ones aside.
pub(crate) fn fingerprint(base: &Path) -> u64 {
    let sum = AtomicU64::new(0);
    each_file(
        base,
        |_| false,
        || {
            |entry: DirEntry| {
                let state = entry.metadata().ok().map(|m| (m.len(), m.ctime(), m.ctime_nsec()));
                let hasher = BuildHasherDefault::<DefaultHasher>::default();
                sum.fetch_add(hasher.hash_one((entry.path(), state)), Relaxed);
            }
        },
    );
    sum.into_inner()
}

/// Visits all but folders, ignored files, git's own and what has a name to `skip`. False if it ran
/// out of time.
pub(crate) fn each_file<V: FnMut(DirEntry) + Send>(
    base: &Path,
    skip: fn(&[u8]) -> bool,
    visitor: impl Fn() -> V,
) -> bool {
    let deadline = Instant::now() + PATIENCE;
    let finished = &AtomicBool::new(true);
    let mut walk = WalkBuilder::new(base);
    walk.hidden(false).require_git(false).filter_entry(move |entry| {
        entry.file_name() != ".git" && !skip(entry.file_name().as_encoded_bytes())
    });
    walk.build_parallel().run(|| {
        let mut visit = visitor();
        Box::new(move |entry| {
            if Instant::now() > deadline {
                finished.store(false, Relaxed);
                return WalkState::Quit;
            }
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| !kind.is_dir()) => visit(entry),
                _ => {}
            }
            WalkState::Continue
        })
    });
    finished.load(Relaxed)
}

/// Holds the first files by path, whatever order they arrive in, and counts the rest.
#[derive(Default)]
struct Results {
    kept: BTreeMap<PathBuf, Vec<String>>,
    bytes: usize,
    total_lines: usize,
}

impl Results {
    fn add(&mut self, path: PathBuf, found: Found) {
        let size = |lines: &[String]| lines.iter().map(String::len).sum::<usize>();
        self.total_lines += found.lines.len() + found.more;
        self.bytes += size(&found.lines);
        self.kept.insert(path, found.lines);
        while let Some(last) = self.kept.last_entry()
            && self.bytes - size(last.get()) >= MAX_BYTES
        {
            self.bytes -= size(&last.remove());
        }
    }

    fn into_text(self) -> String {
        let (mut text, mut left_out) = (String::new(), self.total_lines);
        for line in self.kept.into_values().flatten() {
            if text.len() >= MAX_BYTES {
                break;
            }
            text.extend([&line, "\n"]);
            left_out -= 1;
        }
        if left_out > 0 {
            text += &format!("[{left_out} more lines left out. Narrow the search.]\n");
        }
        text
    }
}
