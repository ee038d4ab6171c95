//! Where launchers and the janitor come from.
//!
//! Starting the binary costs more than any one wall, so it is started once, and that process forks
//! the others. The supervisor cannot fork them itself, since its memory holds keys.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, LazyLock};

use ganger_protocol::value::Tier;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use parking_lot::Mutex;
use tokio::process::Command;

use crate::blueprint::{AnyPath, LAUNCH, Role};
use crate::channel::{AsyncChannel, Channel};
use crate::folders::remove_tree;

/// The soft limit on open files as the user had it. Each sandbox costs the supervisor several
/// descriptors, so reading this raises the limit as far as it goes.
pub(crate) static OPEN_FILES: LazyLock<u64> = LazyLock::new(|| {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((1024, 1024));
    let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    soft
});

/// Its processes end by themselves once the last clone is dropped.
#[derive(Debug, Clone, Default)]
pub struct Nursery(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    binary: PathBuf,
    /// To the process that forks.
    parent: Mutex<Option<Channel>>,
    janitor: Mutex<Option<Channel>>,
}

impl Nursery {
    /// `binary` is a program whose `main` begins with [`launcher`](crate::launcher).
    pub fn new(binary: PathBuf) -> Self {
        Self(Arc::new(Shared { binary, ..Shared::default() }))
    }

    /// Starts the binary ahead of need. If that fails, the first sandbox tries again and says why.
    pub fn warm_up(&self) {
        let mut parent = self.0.parent.lock();
        *parent = parent.take().or_else(|| self.start_parent().ok());
    }

    /// Has a folder deleted by a process that goes on after this one has exited. Nothing may use
    /// its name again. This waits if a few hundred are pending, so they cannot pile up on the disk.
    pub fn discard(&self, folder: &Path) {
        let mut janitor = self.0.janitor.lock();
        *janitor = janitor.take().or_else(|| {
            let (near, far) = Channel::pair().ok()?;
            fork(self.0.parent.lock().as_ref()?, Role::Janitor, &far).ok().map(|()| near)
        });
        janitor.take_if(|janitor| janitor.send_waiting(&AnyPath::from(folder), &[]).is_err());
        if janitor.is_none() {
            let _ = remove_tree(folder);
        }
    }

    pub(crate) fn binary(&self) -> &Path {
        &self.0.binary
    }

    /// The channel to a launcher, which makes its namespaces while the caller draws the blueprint.
    pub(crate) fn launcher(&self, tier: Tier) -> io::Result<AsyncChannel> {
        let (near, far) = AsyncChannel::pair()?;
        let ask = |parent: &Channel| fork(parent, Role::Launcher(tier), &far);
        let mut parent = self.0.parent.lock();
        if parent.as_ref().is_none_or(|parent| ask(parent).is_err()) {
            ask(parent.insert(self.start_parent()?))?;
        }
        Ok(near)
    }

    fn start_parent(&self) -> io::Result<Channel> {
        LazyLock::force(&OPEN_FILES);
        let (near, far) = Channel::pair()?;
        // It runs outside the walls, so it gets no variable: LD_PRELOAD could name a worker's file.
        Command::new(&self.0.binary)
            .arg(LAUNCH)
            .env_clear()
            .stdin(far.0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(near)
    }
}

fn fork(parent: &Channel, role: Role, channel: &Channel) -> io::Result<()> {
    parent.send_waiting(&role, &[channel.as_fd()])
}
