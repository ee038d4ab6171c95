//! The code index: the symbols and terms of each source file.
//!
//! An indexer, which sees only the user's own files, writes the shared index. A worker reads that
//! and keeps its own difference beside it, so nothing that one worker does can reach another.

#[allow(unsafe_code)]
mod allocator;
mod decorations;
mod definitions;
mod language;
mod store;
mod survey;
mod syntax;
pub(crate) mod words;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use sha2::{Digest, Sha256};

pub(crate) use self::definitions::Symbol;
pub(crate) use self::language::Language;
pub(crate) use self::store::Which;
use self::store::{Content, Store};
pub(crate) use self::survey::{Source, survey};
pub(crate) use self::syntax::Syntax;
use crate::link;
use crate::tools::Failure;

/// What is not done by then is left for the next refresh.
const INDEXER_PATIENCE: Duration = Duration::from_mins(3);
const WORKER_PATIENCE: Duration = Duration::from_secs(20);
/// A file whose lines are longer than this on average is minified.
const WIDEST_LINES: usize = 500;

pub(crate) type Result<T> = std::result::Result<T, Failure>;
pub(crate) type FileId = i64;

#[derive(Clone, Copy)]
struct Record {
    id: FileId,
    stamp: Option<i64>,
    hash: [u8; 32],
    size: u32,
}

pub(crate) struct Index {
    root: PathBuf,
    shared: Option<Store>,
    own: Store,
    /// The files as they are now. Rows of any other id are out of date.
    records: HashMap<String, Record>,
    files: HashMap<FileId, File>,
    last_id: FileId,
    /// How many changed files the last refresh did not get to.
    pub(crate) behind: usize,
}

pub(crate) struct File {
    pub(crate) path: String,
    pub(crate) size: u32,
}

/// How the files differ from the index.
struct Difference {
    suspects: Vec<(Source, Option<Record>)>,
    gone: Vec<String>,
}

/// The indexer's work. It writes `draft` unless `shared` is up to date, and says what it did.
pub(crate) fn build(root: PathBuf, shared: &Path, draft: &Path) -> Result<String> {
    let mut index = Index::open(root, shared)?;
    let difference = index.compare();
    let mut read = 0;
    if !difference.suspects.is_empty() || !difference.gone.is_empty() {
        if index.shared.take().is_some() {
            fs::copy(shared, draft)?;
        }
        index.own = Store::write(draft)?;
        read = index.absorb(difference, INDEXER_PATIENCE)?;
        index.own.finish()?;
        fs::File::open(draft)?.sync_all()?;
    }
    let (files, behind) = (index.files.len(), index.behind);
    let rest = if behind > 0 { format!(", {behind} still to read") } else { String::new() };
    Ok(format!("Files in the index: {files} ({read} new or changed{rest})."))
}

impl Index {
    /// It starts from nothing if `shared` cannot be read.
    pub(crate) fn open(root: PathBuf, shared: &Path) -> Result<Self> {
        let loaded = Store::read(shared).and_then(|store| Some((store.files().ok()?, store)));
        let (records, shared) = loaded.unzip();
        let (own, mut files) = (Store::write(Path::new(""))?, HashMap::new());
        let records = HashMap::from_iter(records.unwrap_or_default());
        for (path, record) in &records {
            files.insert(record.id, File { path: String::clone(path), size: record.size });
        }
        let last_id = files.keys().copied().max().unwrap_or(0);
        Ok(Self { root, shared, own, records, files, last_id, behind: 0 })
    }

    pub(crate) fn refresh(&mut self) -> Result<()> {
        self.absorb(self.compare(), WORKER_PATIENCE).map(drop)
    }

    pub(crate) fn files(&self) -> &HashMap<FileId, File> {
        &self.files
    }

    pub(crate) fn text(&self, file: FileId) -> String {
        let bytes = fs::read(self.root.join(&self.files[&file].path)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub(crate) fn symbols(&self, which: Which) -> Result<Vec<(FileId, Symbol)>> {
        let mut symbols = self.in_both(|store| store.symbols(&which))?;
        symbols.retain(|(file, _)| self.files.contains_key(file));
        Ok(symbols)
    }

    pub(crate) fn holding(&self, term: &str) -> Result<Vec<FileId>> {
        let mut files = self.in_both(|store| store.holding(term))?;
        files.retain(|file| self.files.contains_key(file));
        Ok(files)
    }

    fn in_both<T>(&self, ask: impl Fn(&Store) -> rusqlite::Result<Vec<T>>) -> Result<Vec<T>> {
        let mut rows = self.shared.as_ref().map(&ask).transpose()?.unwrap_or_default();
        rows.extend(ask(&self.own)?);
        Ok(rows)
    }

    fn compare(&self) -> Difference {
        let (mut suspects, mut present) = (Vec::new(), HashSet::with_capacity(self.files.len()));
        for source in survey(&self.root) {
            let known = self.records.get(&source.path).copied();
            present.extend(known.map(|record| record.id));
            if source.stamp.is_none() || known.is_none_or(|known| known.stamp != source.stamp) {
                suspects.push((source, known));
            }
        }
        let gone = self.files.iter().filter(|(id, _)| !present.contains(id));
        Difference { suspects, gone: gone.map(|(_, file)| file.path.clone()).collect() }
    }

    /// Parses on every core while this thread writes. Returns how many files had new content.
    fn absorb(&mut self, difference: Difference, patience: Duration) -> Result<usize> {
        let Difference { suspects, gone } = &difference;
        gone.iter().try_for_each(|path| self.forget(path))?;
        let (root, next, first_id) = (&self.root.clone(), &AtomicUsize::new(0), self.last_id);
        let deadline = Instant::now() + patience;
        self.behind = suspects.len();
        thread::scope(|scope| -> Result<()> {
            let (done, examined) = mpsc::sync_channel(256);
            for _ in 0..thread::available_parallelism()?.get().min(suspects.len()) {
                let done = done.clone();
                thread::Builder::new().spawn_scoped(scope, move || {
                    while let Some((source, known)) = suspects.get(next.fetch_add(1, Relaxed))
                        && done.send((source, examine(root, source, *known))).is_ok()
                    {
                    }
                })?;
            }
            drop(done);
            for (source, (record, content)) in examined {
                self.record(&source.path, record, content)?;
                self.behind -= 1;
                if Instant::now() > deadline || link::is_aborted() {
                    break;
                }
            }
            Ok(())
        })?;
        Ok((self.last_id - first_id) as usize)
    }

    fn record(&mut self, path: &str, mut record: Record, content: Option<Content>) -> Result<()> {
        if let Some(content) = content {
            self.forget(path)?;
            self.last_id += 1;
            record.id = self.last_id;
            self.own.add(path, &record, &content)?;
            self.files.insert(record.id, File { path: path.to_owned(), size: record.size });
        } else {
            self.own.restamp(&record)?;
        }
        self.records.insert(path.to_owned(), record);
        Ok(())
    }

    fn forget(&mut self, path: &str) -> Result<()> {
        let Some(record) = self.records.remove(path) else { return Ok(()) };
        self.files.remove(&record.id);
        Ok(self.own.remove(record.id)?)
    }
}

/// The file's record, and its content unless that is known. One that cannot be read is empty.
fn examine(root: &Path, source: &Source, known: Option<Record>) -> (Record, Option<Content>) {
    let bytes = fs::read(root.join(&source.path)).unwrap_or_default();
    let (hash, stamp) = (Sha256::digest(&bytes).into(), source.stamp);
    if let Some(known) = known.filter(|known| known.hash == hash) {
        return (Record { stamp, ..known }, None);
    }
    let is_minified =
        bytes.len() / (memchr::memchr_iter(b'\n', &bytes).count() + 10) > WIDEST_LINES;
    let text = if is_minified || bytes.contains(&0) { &[] } else { &bytes[..] };
    let content = Content {
        symbols: Syntax::parse(source.language, text).map(|it| it.symbols()).unwrap_or_default(),
        vocabulary: words::vocabulary(text) + &words::vocabulary(source.path.as_bytes()),
    };
    (Record { id: 0, stamp, hash, size: text.len() as u32 }, Some(content))
}
