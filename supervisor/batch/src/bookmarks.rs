//! Notes on the jobs that are under way, so that a later call picks each up where it was.

use std::fs::{self};
use std::io;
use std::path::{Path, PathBuf};

use ganger_sandbox::make_private_folder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::job::Job;

/// Where the bookmarks of all batches are, with the results of those that have no `--out`.
pub(crate) fn folder(state: &Path) -> PathBuf {
    state.join("batches")
}

/// A file name that stands for any text.
pub(crate) fn digest(text: impl AsRef<[u8]>) -> String {
    Sha256::digest(text)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Those of one batch.
#[derive(Debug, Clone)]
pub(crate) struct Bookmarks(PathBuf);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Bookmark(PathBuf);

impl Bookmarks {
    pub(crate) fn of(state: &Path, batch: impl AsRef<[u8]>) -> Self {
        Self(folder(state).join(digest(batch)))
    }

    /// A job that has been edited, or moved to another project, is another job.
    pub(crate) fn for_job(&self, job: &Job, project: &Path) -> Bookmark {
        Bookmark(self.0.join(digest(format!("{}\n{}", job.line(), project.display()))))
    }

    pub(crate) fn for_batch(&self) -> Bookmark {
        Bookmark(self.0.join("batch"))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Bookmark> + use<> {
        fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| Bookmark(entry.path()))
    }

    pub(crate) fn remove_if_empty(&self) {
        fs::remove_dir(&self.0).ok();
    }
}

impl From<PathBuf> for Bookmarks {
    fn from(folder: PathBuf) -> Self {
        Self(folder)
    }
}

impl Bookmark {
    /// One that a crash has cut short is as good as none.
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok()
    }

    pub(crate) fn write(&self, note: &impl Serialize) -> io::Result<()> {
        self.0.parent().map(make_private_folder).transpose()?;
        fs::write(&self.0, serde_json::to_vec(note)?)
    }

    pub(crate) fn remove(&self) {
        fs::remove_file(&self.0).ok();
    }
}
