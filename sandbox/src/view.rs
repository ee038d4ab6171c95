//! What a confined program sees of the project.

use std::path::PathBuf;

/// The project as one sandbox sees it. Every path is absolute and holds no symbolic link.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct View {
    /// Where the program starts, as the program will see it.
    pub cwd: PathBuf,
    /// The writable places. One may lie inside another; their order does not matter.
    pub mounts: Vec<Mount>,
    /// Read-only places, such as the rest of a repository.
    pub readable: Vec<PathBuf>,
    /// Files and folders, under a mount's `at` or under `readable`, whose content must stay secret.
    /// Without namespaces nothing can be hidden inside a mount, so leave these out of a copy.
    pub hidden: Vec<PathBuf>,
    /// Read-only places inside a mount, such as `.git/hooks` when working in place. Only
    /// namespaces can enforce these.
    pub frozen: Vec<PathBuf>,
    /// Files inside a mount that show this text instead, read-only. Likewise.
    pub covered: Vec<(PathBuf, String)>,
    /// An existing folder on disk, for the private home, temporary files and caches. It serves
    /// one sandbox at a time, and whoever made it deletes it.
    pub scratch: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mount {
    /// Read-only `layers`, top first, with every write going to `upper`. Needs namespaces.
    ///
    /// `upper` and `work` exist, on one file system. The overlay is mounted with `userxattr` and
    /// `volatile`, so `work` serves once and nothing in `upper` is synced.
    Overlay { at: PathBuf, layers: Vec<PathBuf>, upper: PathBuf, work: PathBuf },
    /// A copy, or the project itself. Without namespaces it is used at `source`, and the original
    /// at `at` cannot be read.
    Bind { at: PathBuf, source: PathBuf },
}
