//! Facts about the machine that are slow to learn, kept from one run to the next.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::folders::make_private_folder;

/// One fact, good for as long as what it depends on stays the same.
#[derive(Debug)]
pub(crate) struct Memo {
    file: PathBuf,
    key: u64,
}

impl Memo {
    pub(crate) fn new(folder: &Path, name: &str, depends_on: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), depends_on).hash(&mut hasher);
        Self { file: folder.join(name), key: hasher.finish() }
    }

    pub(crate) fn recall<T: DeserializeOwned>(&self) -> Option<T> {
        let (key, fact): (u64, T) = postcard::from_bytes(&fs::read(&self.file).ok()?).ok()?;
        (key == self.key).then_some(fact)
    }

    /// A fact that cannot be kept is simply learnt again.
    pub(crate) fn keep(&self, fact: &impl Serialize) {
        let write = || -> io::Result<()> {
            let folder = self.file.parent().ok_or(io::ErrorKind::NotFound)?;
            make_private_folder(folder)?;
            let mut draft = NamedTempFile::new_in(folder)?;
            draft.write_all(&postcard::to_stdvec(&(self.key, fact)).map_err(io::Error::other)?)?;
            draft.persist(&self.file)?;
            Ok(())
        };
        let _ = write();
    }

    pub(crate) fn recall_or<T: Serialize + DeserializeOwned>(
        &self,
        learn: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        self.recall().or_else(|| learn().inspect(|fact| self.keep(fact)))
    }

    pub(crate) fn forget(&self) {
        let _ = fs::remove_file(&self.file);
    }
}
