//! What the caller asks for.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use ganger_protocol::settings::Settings;
use serde::{Deserialize, Serialize};

use crate::{Door, Nursery, View};

/// The machine and its user.
#[derive(Debug, Clone, Default)]
pub struct Host {
    pub nursery: Nursery,
    pub home: PathBuf,
    /// The user's whole environment. Only known, harmless variables are passed on.
    pub env: BTreeMap<String, String>,
    /// Folders that no sandbox may see, whatever else it is allowed.
    pub private: Vec<PathBuf>,
    /// A folder in which to remember what was learnt about the machine. Made when needed.
    pub state: PathBuf,
    /// Use no Landlock feature newer than this, as on an older kernel.
    pub landlock_abi: Option<u8>,
}

/// One program and its walls.
#[derive(Debug, Clone)]
pub struct Spec {
    pub program: Program,
    pub view: View,
    /// Those that do not exist are skipped.
    pub allow_read: Vec<PathBuf>,
    pub allow_write: Vec<PathBuf>,
    /// Added last, over the variables that the sandbox passes on or sets.
    pub env: Vec<(String, String)>,
    pub doors: Vec<Door>,
    /// A door leads to hosts from which packages may be downloaded, so caches must be writable.
    pub online: bool,
    pub limits: Limits,
    pub stdio: Stdio,
}

impl Spec {
    /// Nothing more allowed, the default limits, and captured output.
    pub fn new(program: Program, view: View) -> Self {
        Self {
            program,
            view,
            allow_read: Vec::new(),
            allow_write: Vec::new(),
            env: Vec::new(),
            doors: Vec::new(),
            online: false,
            limits: Limits::from(&Settings::default()),
            stdio: Stdio::Captured,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Program {
    /// The function given to [`launcher`](crate::launcher). Its children cannot reach its memory or
    /// its descriptors.
    Worker,
    /// A program, looked up on the sandbox's `PATH`, and its arguments.
    Command(Vec<OsString>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stdio {
    /// Three pipes.
    Link,
    /// No input, and one pipe for output and errors together.
    Captured,
    /// The supervisor's own, which may be a terminal.
    Inherited,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Bytes of memory; `None` is three quarters of the machine's.
    pub memory: Option<u64>,
    pub processes: u64,
    /// Bytes written to the view, the private home and temporary files.
    pub disk: u64,
}

impl From<&Settings> for Limits {
    fn from(settings: &Settings) -> Self {
        Self {
            memory: settings.max_memory.map(|bytes| bytes.0),
            processes: settings.max_processes().0,
            disk: settings.max_disk().0,
        }
    }
}
