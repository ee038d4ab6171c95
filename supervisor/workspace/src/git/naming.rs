//! The names that git gives to content.

use std::fs::File;

use sha2::{Digest, Sha256};

use crate::disk::read_small;
use crate::project::Repository;

/// A repository's hash function.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) enum Naming {
    #[default]
    Sha1,
    Sha256,
}

impl Naming {
    pub(crate) fn of(repository: &Repository) -> Self {
        let config = read_small(File::open(repository.common.join("config")));
        let is_sha256 = String::from_utf8_lossy(&config).contains("objectformat = sha256");
        if is_sha256 { Self::Sha256 } else { Self::Sha1 }
    }

    pub(crate) fn blob(self, content: &[u8]) -> String {
        let header = format!("blob {}\0", content.len());
        match self {
            Self::Sha1 => {
                let mut hash = sha1_smol::Sha1::from(header);
                hash.update(content);
                hash.digest().to_string()
            }
            Self::Sha256 => hex(Sha256::new_with_prefix(header).chain_update(content)),
        }
    }

    /// What a patch has for a file that does not exist.
    pub(crate) fn nothing(self) -> String {
        "0".repeat(self.blob(b"").len())
    }
}

pub(super) fn hex(hash: Sha256) -> String {
    hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
