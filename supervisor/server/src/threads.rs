//! The threads that a server has open. An open one is this process's alone, so each closes when its
//! last turn or follower ends.

use std::collections::HashMap;
use std::sync::Arc;

use ganger_runtime::thread::{Footing, Thread, WeakThread};
use ganger_store::{RunDir, StoreError};
use parking_lot::Mutex;

use crate::{Error, Service};

/// Oldest first.
type Runs = Arc<Mutex<Vec<RunDir>>>;

#[derive(Default)]
pub(crate) struct Threads {
    in_use: Mutex<HashMap<String, (WeakThread, Runs)>>,
    /// Those that have had no turn, and so could not be opened again.
    unstored: Mutex<HashMap<String, Thread>>,
}

pub(crate) struct Open {
    pub(crate) thread: Thread,
    pub(crate) runs: Runs,
}

impl Threads {
    /// Gives its id.
    pub(crate) fn create(&self, service: &Service) -> String {
        let thread = Thread::new(&service.runtime, &service.context.project, Footing::Views);
        let Open { thread, .. } = self.share(thread, Vec::new());
        let id = thread.id().to_owned();
        self.unstored.lock().insert(id.clone(), thread);
        id
    }

    pub(crate) fn open(&self, service: &Service, id: &str) -> Result<Open, Error> {
        if let Some((thread, runs)) = self.in_use.lock().get(id)
            && let Some(thread) = thread.upgrade()
        {
            return Ok(Open { thread, runs: runs.clone() });
        }
        let Service { runtime, context } = service;
        let thread = match Thread::open(runtime, &context.project, Some(id), Footing::Views) {
            Err(ganger_runtime::Error::Store(StoreError::NoSuchThread(_))) => {
                return Err(Error::NoSuch("thread", id.into()));
            }
            thread => thread?,
        };
        let runs = thread.run_dirs()?;
        Ok(self.share(thread, runs))
    }

    pub(crate) fn add_turn(&self, open: &Open, run: RunDir) {
        open.runs.lock().push(run);
        self.unstored.lock().remove(open.thread.id());
    }

    fn share(&self, thread: Thread, runs: Vec<RunDir>) -> Open {
        let (runs, mut in_use) = (Arc::new(Mutex::new(runs)), self.in_use.lock());
        in_use.retain(|_, (thread, _)| thread.upgrade().is_some());
        in_use.insert(thread.id().into(), (thread.downgrade(), runs.clone()));
        Open { thread, runs }
    }
}
