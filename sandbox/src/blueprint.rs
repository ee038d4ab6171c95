//! What the supervisor and the launcher say to each other.

use std::ffi::OsString;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ganger_protocol::value::Tier;
use serde::{Deserialize, Serialize};

use crate::probe::Probe;
use crate::{Address, Exit, Limits, Program, SetupError};

/// The one argument of the nursery's process.
pub(crate) const LAUNCH: &str = "--keep-sandbox";

/// What the nursery is to fork. Comes with the new process's channel.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Role {
    Launcher(Tier),
    /// It is sent an [`AnyPath`] for each folder to delete.
    Janitor,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    /// Comes with descriptors: a file that holds the [`Blueprint`], the program's three streams,
    /// and a channel for each door.
    Start,
    Stop {
        grace: Duration,
    },
    /// Sample the limits no more, until the next order.
    Rest,
    /// This and the next come with a channel for the answer.
    Census,
    Dial {
        port: u16,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Report {
    /// Comes with a descriptor of the launcher's process.
    Born,
    Failed(SetupError),
    Started,
    /// Every process is dead.
    Ended(Exit),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Blueprint {
    pub entry: Entry,
    pub cwd: AnyPath,
    pub env: Vec<(OsString, OsString)>,
    pub home: AnyPath,
    /// Parents come before their children, and the innermost place decides.
    pub places: Vec<Place>,
    pub scratch: AnyPath,
    /// The folders, besides `scratch`, that count against the disk limit.
    pub metered: Vec<AnyPath>,
    pub doors: Vec<Address>,
    pub limits: Limits,
    /// The soft limit that the supervisor had before it raised its own.
    pub open_files: u64,
    pub landlock_abi: u8,
    /// The program shares the supervisor's terminal, and so its process group.
    pub terminal: bool,
}

impl Blueprint {
    /// Landlock keeps signals inside from this version on.
    pub(crate) fn landlock_scopes_signals(&self) -> bool {
        self.landlock_abi >= 6
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Entry {
    Program(Program),
    Probe(Probe),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub path: AnyPath,
    pub kind: Kind,
    /// It lies in a place that shows real files, where nothing may be created to mount it on.
    pub nested: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Read,
    Write {
        source: AnyPath,
    },
    Overlay {
        layers: Vec<AnyPath>,
        upper: AnyPath,
        work: AnyPath,
    },
    /// The user's files, with writes kept private.
    Cache(Storage),
    /// A writable folder that starts empty.
    Private(Storage),
    Hidden,
    /// A file with this content in place of the user's.
    Text(String),
    Link(AnyPath),
    /// What is there already, made read-only.
    Frozen,
    /// What is there already, made impossible to rename.
    Pinned,
    Device {
        source: AnyPath,
    },
    Proc,
    Terminals,
    Door,
}

impl Kind {
    pub(crate) fn shows_real_files(&self) -> bool {
        use Kind::{Cache, Frozen, Overlay, Pinned, Read, Write};
        matches!(self, Read | Write { .. } | Overlay { .. } | Cache(_) | Frozen | Pinned)
    }

    pub(crate) fn conceals(&self) -> bool {
        matches!(self, Self::Hidden | Self::Text(_) | Self::Private(_))
    }
}

/// Memory is much quicker to set up and to throw away; disk is for what may grow large.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Storage {
    Memory,
    Disk,
}

/// A path that can be serialised even if it is not UTF-8.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AnyPath(OsString);

impl<P: Into<PathBuf>> From<P> for AnyPath {
    fn from(path: P) -> Self {
        Self(path.into().into())
    }
}

impl Deref for AnyPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        Path::new(&self.0)
    }
}
