//! The one project that a server works on.

use ganger_protocol::plan::TaskId;
use ganger_runtime::{Applied, Context, Runtime, remote};
use ganger_store::{RunDir, StoreError};

use crate::{Error, Overview};

#[derive(Clone)]
pub struct Service {
    pub runtime: Runtime,
    /// What the server was started with. No request goes beyond it.
    pub context: Context,
}

impl Service {
    /// Newest first.
    pub(crate) fn runs(&self) -> Result<Vec<RunDir>, Error> {
        let mut runs = self.runtime.store().project(&self.context.project).runs()?;
        runs.reverse();
        Ok(runs)
    }

    pub(crate) fn overviews(&self, limit: usize) -> Result<Vec<Overview>, Error> {
        Ok(self.runs()?.iter().filter_map(|run| Overview::of(run).ok()).take(limit).collect())
    }

    /// The store finds a run in any project, but a server's key is good for one.
    pub(crate) fn run(&self, id: &str) -> Result<RunDir, Error> {
        let (store, project) = (self.runtime.store(), &self.context.project);
        match store.find(project, Some(id)) {
            Ok(run) if run.path().starts_with(store.project(project).path()) => Ok(run),
            Ok(_) | Err(StoreError::NoSuchRun(_)) => Err(Error::NoSuch("run", id.into())),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) async fn diff(&self, id: &str, task: Option<TaskId>) -> Result<Vec<u8>, Error> {
        self.with_run(id, move |runtime, run| Ok(runtime.kept(run)?.diff(task.as_ref())?)).await
    }

    pub(crate) async fn apply(&self, id: &str, task: Option<TaskId>) -> Result<Applied, Error> {
        self.with_run(id, move |runtime, run| Ok(runtime.kept(run)?.apply(task.as_ref(), false)?))
            .await
    }

    /// Returns once the run has taken the request, which may be before it has ended.
    pub(crate) async fn cancel(&self, id: &str) -> Result<(), Error> {
        self.with_run(id, |_, run| Ok(remote::cancel(run)?)).await
    }

    /// Does what blocks beside the event loop.
    pub(crate) async fn with_run<T: Send + 'static>(
        &self,
        id: &str,
        work: impl FnOnce(&Runtime, &RunDir) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (runtime, run) = (self.runtime.clone(), self.run(id)?);
        let done = tokio::task::spawn_blocking(move || work(&runtime, &run)).await;
        done.expect("reading a run does not panic")
    }
}
