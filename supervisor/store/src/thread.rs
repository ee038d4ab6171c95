//! The file of one thread: a journal that outlives the runs which it speaks of.

use std::cmp::Reverse;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use ganger_sandbox::make_private_folder;
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::error::{StoreError, at};
use crate::project::{children, new_id};
use crate::{Journal, Lines, Project};

#[derive(Debug, Clone)]
pub struct ThreadFile {
    path: PathBuf,
}

impl Project {
    /// The one that was written last comes first.
    pub fn threads(&self) -> Result<Vec<ThreadFile>, StoreError> {
        let paths = children(&self.path().join("sessions"))?.into_iter().rev();
        let files = paths.filter(|path| path.extension() == Some("jsonl".as_ref()));
        let mut threads: Vec<_> = files.map(|path| ThreadFile { path }).collect();
        threads.retain(|thread| thread.updated().is_some());
        threads.sort_by_cached_key(|thread| Reverse(thread.updated()));
        Ok(threads)
    }

    /// With no `id`, the latest.
    pub fn find_thread(&self, id: Option<&str>) -> Result<ThreadFile, StoreError> {
        let found = self.threads()?.into_iter().find(|it| id.is_none_or(|id| id == it.id()));
        found.ok_or_else(|| {
            id.map_or(StoreError::NoThreads, |id| StoreError::NoSuchThread(id.into()))
        })
    }

    /// Nothing is stored until it is claimed.
    pub fn new_thread(&self) -> ThreadFile {
        ThreadFile { path: self.path().join(format!("sessions/{}.jsonl", new_id())) }
    }
}

impl ThreadFile {
    pub fn id(&self) -> &str {
        self.path.file_stem().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// `None` while nothing has been written.
    pub fn updated(&self) -> Option<Timestamp> {
        let found = self.path.metadata().ok().filter(|found| found.len() > 0)?;
        found.modified().ok()?.try_into().ok()
    }

    /// For the home and the temporary files of the thread's sandbox.
    pub fn scratch(&self) -> PathBuf {
        self.path.with_extension("scratch")
    }

    /// Takes the thread for this process, until the journal is dropped or the process dies.
    pub fn claim(&self) -> Result<Journal, StoreError> {
        let folder = self.path.parent().unwrap_or(&self.path);
        make_private_folder(folder).map_err(at(folder))?;
        Journal::claim(self.path.clone())?.ok_or_else(|| StoreError::ThreadOpen(self.id().into()))
    }

    pub fn lines(&self) -> Result<Lines, StoreError> {
        Lines::open(self.path.clone())
    }

    /// The lines from the `count`th last that starts with `mark`, found without reading the others.
    pub fn tail<T: DeserializeOwned>(
        &self,
        mark: &str,
        count: usize,
    ) -> Result<Vec<T>, StoreError> {
        let file = File::open(&self.path).map_err(at(&self.path))?;
        let size = file.metadata().map_err(at(&self.path))?.len();
        let (mark, mut length) = (format!("\n{mark}"), size.min(1 << 16));
        loop {
            let mut end = vec![0; length as usize];
            file.read_exact_at(&mut end, size - length).map_err(at(&self.path))?;
            let marks = memchr::memmem::rfind_iter(&end, &mark).map(|newline| newline + 1);
            let start = [end.len()].into_iter().chain(marks).nth(count);
            if let Some(start) = start.or((length == size).then_some(0)) {
                let lines = end[start..].split_inclusive(|&byte| byte == b'\n');
                let whole = lines.filter(|line| line.ends_with(b"\n"));
                let parsed: Result<_, _> = whole.map(serde_json::from_slice).collect();
                return parsed.map_err(at(&self.path));
            }
            length = size.min(length * 8);
        }
    }
}
