//! What a copy held when it was last brought up to date.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use crate::folder::Meta;

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// No program can set a file's change time, so this differs once the file has been touched.
pub(super) fn fingerprint(meta: &Meta) -> u64 {
    hash((meta.signature(), meta.changed))
}

/// For the hash of each path that was copied, the fingerprints of the copy and of its source.
#[derive(Debug, Default)]
pub(super) struct Manifest(HashMap<u64, [u64; 2]>);

impl Manifest {
    pub(super) fn has(&self, path: &Path) -> bool {
        self.0.contains_key(&hash(path))
    }

    /// For a folder, this speaks of the names in it.
    pub(super) fn is_untouched(&self, path: &Path, meta: &Meta) -> bool {
        self.get(path).is_some_and(|[copy, _]| copy == fingerprint(meta))
    }

    pub(super) fn get(&self, path: &Path) -> Option<[u64; 2]> {
        self.0.get(&hash(path)).copied()
    }

    pub(super) fn insert(&mut self, path: &Path, fingerprints: [u64; 2]) {
        self.0.insert(hash(path), fingerprints);
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let words = self.0.iter().flat_map(|(path, [copy, source])| [path, copy, source]);
        words.flat_map(|word| word.to_le_bytes()).collect()
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Self {
        let words: Vec<_> = bytes.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it)).collect();
        Self(
            words
                .as_chunks()
                .0
                .iter()
                .map(|&[path, copy, source]| (path, [copy, source]))
                .collect(),
        )
    }
}
