//! Visiting the project's files in parallel, and gathering what is found in a stable order.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobSet};
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;

use crate::tools::{Failure, fail};
use crate::tracked::Roll;

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 20_000;

/// Follows the words that a search found nothing.
pub(crate) const SKIPPED: &str =
    "Files that git ignores were skipped. grep_code searches a path that you name.";

/// As in `.gitignore`: one with no slash matches at any depth, and `!` leaves out what follows it.
pub(crate) struct Glob {
    readings: GlobSet,
    negated: bool,
}

impl Glob {
    pub(crate) fn new(written: &str) -> Result<Self, Failure> {
        if written.contains(',') && written.contains('*') && !written.contains('{') {
            return fail("Several globs go in braces, with no spaces: {*.py,*.go}");
        }
        let negation = written.strip_prefix('!').map(|rest| rest.trim_end_matches('/'));
        let pattern = negation.unwrap_or(written);
        let depth = if pattern.contains('/') { "" } else { "**/" };
        let pattern = format!("{depth}{}", pattern.trim_start_matches("./"));
        let read = |pattern: &str| GlobBuilder::new(pattern).literal_separator(true).build();
        // Brackets may be part of a name, as in `app/[id]/page.tsx`.
        let readings = match (read(&pattern), read(&pattern.replace('[', r"\["))) {
            (Err(error), Err(_)) => Err(error),
            (as_class, as_name) => GlobSet::new(as_class.into_iter().chain(as_name)),
        };
        Ok(Self { readings: readings?, negated: negation.is_some() })
    }

    /// Whether it takes the file that goes by these relative `paths`.
    pub(crate) fn takes(&self, paths: &[&Path]) -> bool {
        let matches = |path: &Path| self.readings.is_match(path);
        match self.negated {
            false => paths.iter().any(|path| matches(path)),
            true => !paths.iter().flat_map(|path| path.ancestors()).any(matches),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ignored {
    Skipped,
    Visited,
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
    let (results, met_a_file) = (Mutex::new(Results::default()), AtomicBool::new(false));
    let visitor = || {
        let (mut examine, results, met_a_file) = (examiner(), &results, &met_a_file);
        move |entry: DirEntry| {
            met_a_file.store(true, Relaxed);
            if let Some(found) = examine(&entry) {
                results.lock().add(entry.into_path(), found);
            }
        }
    };
    // A rule such as `build/*` ignores all that is in a folder, which must be meant if it is named.
    let finished = each_file(base, Ignored::Skipped, |_| false, visitor)
        && (met_a_file.load(Relaxed) || each_file(base, Ignored::Visited, |_| false, visitor));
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
        Ignored::Skipped,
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

/// Visits all but folders, git's own and what has a name to `skip`. False if it ran out of time.
pub(crate) fn each_file<V: FnMut(DirEntry) + Send>(
    base: &Path,
    ignored: Ignored,
    skip: fn(&[u8]) -> bool,
    visitor: impl Fn() -> V,
) -> bool {
    let (deadline, roll) = (Instant::now() + PATIENCE, &Roll::new());
    let is_wanted = move |name: &OsStr| name != ".git" && !skip(name.as_encoded_bytes());
    let mut walk = WalkBuilder::new(base);
    walk.standard_filters(ignored == Ignored::Skipped);
    walk.hidden(false).require_git(false).filter_entry(move |entry| is_wanted(entry.file_name()));
    let finished = run(&walk, deadline, || {
        let mut visit = visitor();
        move |entry: DirEntry| {
            roll.tick(entry.path());
            visit(entry);
        }
    });
    // The walk knows only the rules, and not which files were committed in spite of them.
    let mut committed = roll.missed().filter(|path| {
        path.strip_prefix(base).is_ok_and(|inner| inner.iter().all(is_wanted))
            && path.canonicalize().is_ok_and(|real| real == *path && real.is_file())
    });
    let Some(mut walk) = committed.next().map(WalkBuilder::new) else { return finished };
    committed.fold(walk.standard_filters(false), WalkBuilder::add);
    finished && run(&walk, deadline, visitor)
}

fn run<V: FnMut(DirEntry) + Send>(
    walk: &WalkBuilder,
    deadline: Instant,
    visitor: impl Fn() -> V,
) -> bool {
    let finished = &AtomicBool::new(true);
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
