//! Loading and storing whole files, so that no write lands on content that the model has not seen.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::str::Utf8Error;

use encoding_rs::{Encoding, UTF_8};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::project::Place;
use super::{Failure, Outcome, fail};

pub(super) const MAX_MEGABYTES: u64 = 128;

pub(super) struct Content {
    pub(super) bytes: Vec<u8>,
    /// The file goes on past [`MAX_MEGABYTES`], where `bytes` ends.
    pub(super) partial: bool,
    permissions: Permissions,
}

impl Content {
    pub(super) fn is_utf8(&self) -> bool {
        let cut_short = |error: Utf8Error| self.partial && error.error_len().is_none();
        str::from_utf8(&self.bytes).err().is_none_or(cut_short)
    }

    /// As in UTF-16 and in binary files, where not even ASCII stands for itself.
    pub(super) fn is_opaque(&self) -> bool {
        let is_utf16 = Encoding::for_bom(&self.bytes).is_some_and(|(it, _)| it != UTF_8);
        is_utf16 || is_binary(&self.bytes)
    }
}

pub(super) fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(8192)].contains(&0)
}

/// The SHA-256 of a file's content.
pub(super) type Version = [u8; 32];
type Digests = BTreeMap<PathBuf, Version>;

#[derive(Default)]
pub(super) struct Files {
    /// Each file as this worker last read or wrote it.
    known: Mutex<Digests>,
}

impl Files {
    /// The file counts as seen only if `show` succeeds.
    pub(super) fn read(
        &self,
        place: &Place,
        show: impl FnOnce(&Content, Version) -> Outcome,
    ) -> Outcome {
        let content = load(&place.path).map_err(|error| place.failure(error))?;
        let version = digest(&content.bytes);
        show(&content, version).inspect(|_| self.remember(place, version))
    }

    /// The content that a write would replace, if there is any.
    pub(super) fn before_write(&self, place: &Place) -> Result<Option<Content>, Failure> {
        let content = match load(&place.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            loaded => loaded.map_err(|error| place.failure(error))?,
        };
        let name = place.name;
        if self.known.lock().get(&place.path).is_some_and(|known| *known != digest(&content.bytes))
        {
            return fail(format!("{name} has changed since you last saw it. Read it again first."));
        }
        if content.permissions.readonly() {
            return fail(format!("{name} is marked read-only."));
        }
        Ok(Some(content))
    }

    pub(super) fn write(
        &self,
        place: &Place,
        old: Option<&Content>,
        bytes: &[u8],
    ) -> Result<(), Failure> {
        // An unchanged file keeps its time, so that nothing is rebuilt for it.
        if old.is_none_or(|old| old.partial || old.bytes != bytes) {
            let permissions = old.map(|old| old.permissions.clone());
            store(&place.path, bytes, permissions).map_err(|error| place.failure(error))?;
        }
        self.remember(place, digest(bytes));
        Ok(())
    }

    fn remember(&self, place: &Place, version: Version) {
        self.known.lock().insert(place.path.clone(), version);
    }
}

/// Writes a new file, and never replaces one.
pub(super) fn create(place: &Place, bytes: &[u8], mode: u32) -> Result<(), Failure> {
    let persist = |draft: NamedTempFile| Ok(draft.persist_noclobber(&place.path)?);
    match draft(&place.path, bytes, mode).and_then(persist) {
        Ok(_) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            fail(format!("{} exists already, and is left as it is.", place.name))
        }
        Err(error) => Err(place.failure(error)),
    }
}

fn digest(bytes: &[u8]) -> Version {
    Sha256::digest(bytes).into()
}

pub(super) fn load(path: &Path) -> io::Result<Content> {
    // The type comes first, because opening a FIFO blocks.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        let kind = if metadata.is_dir() { "a folder" } else { "not a regular file" };
        return Err(io::Error::other(format!("this is {kind}")));
    }
    let limit = MAX_MEGABYTES << 20;
    let mut bytes = Vec::with_capacity(metadata.len().min(limit) as usize);
    fs::File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(Content { bytes, partial: metadata.len() > limit, permissions: metadata.permissions() })
}

/// Leaves the file wholly old or wholly new, whenever this process dies.
fn store(path: &Path, bytes: &[u8], permissions: Option<Permissions>) -> io::Result<()> {
    let draft = draft(path, bytes, 0o666)?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    draft.persist(path)?;
    Ok(())
}

/// A file beside `path`, with `mode` less the umask.
fn draft(path: &Path, bytes: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mode = Permissions::from_mode(mode);
    let mut draft = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    draft.write_all(bytes)?;
    Ok(draft)
}
