//! What a path holds, before and after.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Deref;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::disk::Time;
use crate::handles::Id;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Node {
    Absent,
    Dir {
        mode: u32,
    },
    Link(Key),
    File(Blob),
    /// A file of the project that can be recognised, but of which no copy was kept.
    Unsaved {
        size: u64,
        modified: Time,
    },
    /// Something that equals nothing, so that it is never overwritten.
    Unknown,
}

/// A file in the store. Its content and mode never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Blob {
    pub id: Id,
    pub mode: u32,
    pub size: u64,
}

impl Node {
    /// For a folder that has to exist because something is put in it.
    pub(crate) const PARENT: Self = Self::Dir { mode: 0o755 };

    pub(crate) fn is_dir(&self) -> bool {
        matches!(self, Self::Dir { .. })
    }

    pub(crate) fn exists(&self) -> bool {
        *self != Self::Absent
    }

    /// Whether it is a file or a link, which is all that patches and lists of changes speak of.
    pub(crate) fn is_leaf(&self) -> bool {
        self.exists() && !self.is_dir()
    }

    pub(crate) fn blob(&self) -> Option<Blob> {
        match self {
            Self::File(blob) => Some(*blob),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Change,
    /// `depth` counts the names in the topmost ignored path, by which it is reported.
    Ignored {
        depth: usize,
    },
    Git,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub before: Node,
    pub after: Node,
    pub kind: Kind,
}

impl Entry {
    /// This entry and a later one for the same path, as one.
    pub(crate) fn then(&self, later: &Self) -> Self {
        let kind = if self.kind == Kind::Change { self.kind } else { later.kind };
        Self { before: self.before.clone(), after: later.after.clone(), kind }
    }
}

/// Entries by path. A folder comes right before all that is in it.
pub(crate) type Delta = BTreeMap<Key, Entry>;

/// Lays `later` over `delta`.
pub(crate) fn compose(delta: &mut Delta, later: Delta) {
    for (path, entry) in later {
        let entry = delta.get(&path).map(|earlier| earlier.then(&entry)).unwrap_or(entry);
        delta.insert(path, entry);
    }
}

/// The folders above `path`, nearest first, without the top one.
pub(crate) fn parents(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|parent| parent.file_name().is_some())
}

/// A path that can be a key in JSON, whatever its bytes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub(crate) struct Key(pub PathBuf);

/// No path holds a NUL, so one at the start can say that each letter stands for a byte.
const BYTES: char = '\0';

impl From<Key> for String {
    fn from(Key(path): Key) -> Self {
        path.into_os_string().into_string().unwrap_or_else(|odd| {
            [BYTES].into_iter().chain(odd.into_vec().into_iter().map(char::from)).collect()
        })
    }
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        Self(match text.strip_prefix(BYTES) {
            Some(bytes) => OsString::from_vec(bytes.chars().map(|c| c as u8).collect()).into(),
            None => text.into(),
        })
    }
}

impl From<&Path> for Key {
    fn from(path: &Path) -> Self {
        Self(path.into())
    }
}

impl Deref for Key {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl std::borrow::Borrow<Path> for Key {
    fn borrow(&self) -> &Path {
        self
    }
}
