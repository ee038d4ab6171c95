//! Where launchers come from.
//!
//! Starting the binary costs more than any one wall, so it is started once, and that process forks
//! a launcher for each sandbox. The supervisor cannot fork them itself, since its memory holds keys.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Mutex;

use ganger_protocol::value::Tier;
use tokio::process::Command;

use crate::blueprint::{LAUNCH, Order};
use crate::channel::{AsyncChannel, Channel};

#[derive(Debug)]
pub(crate) struct Nursery {
    binary: PathBuf,
    tier: Tier,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// To the process that forks, which exits when this closes.
    parent: Option<Channel>,
    spare: Option<AsyncChannel>,
}

impl Nursery {
    pub(crate) fn new(binary: PathBuf, tier: Tier) -> Self {
        Self { binary, tier, state: Mutex::default() }
    }

    /// Has the first launcher get ready while the caller prepares a view. If that fails,
    /// [`Self::launcher`] tries again and says why.
    pub(crate) fn warm_up(&self) {
        let spare = self.launcher().ok();
        self.state.lock().expect("no holder panics").spare = spare;
    }

    /// The channel to a launcher, which makes its namespaces while the caller draws the blueprint.
    pub(crate) fn launcher(&self) -> io::Result<AsyncChannel> {
        let mut state = self.state.lock().expect("no holder panics");
        if let Some(spare) = state.spare.take() {
            return Ok(spare);
        }
        let (near, far) = AsyncChannel::pair()?;
        let ask = |parent: &Channel| parent.send_waiting(&Order::Fork, &[far.as_fd()]);
        if state.parent.as_ref().is_none_or(|parent| ask(parent).is_err()) {
            ask(state.parent.insert(self.start_parent()?))?;
        }
        Ok(near)
    }

    fn start_parent(&self) -> io::Result<Channel> {
        let (near, far) = Channel::pair()?;
        // It runs outside the walls, so it gets no variable: LD_PRELOAD could name a worker's file.
        Command::new(&self.binary)
            .args([LAUNCH, &self.tier.to_string()])
            .env_clear()
            .stdin(far.0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(near)
    }
}
