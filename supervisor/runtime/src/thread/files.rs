//! What a thread's turns did to the project's files, and taking that back.

use ganger_protocol::value::Tier;
use ganger_protocol::wording::some_of;
use ganger_store::{RunDir, Standing};
use ganger_workspace::{Options, Snapshot, Timeline, Workspace};

use super::Thread;
use super::log::said;
use crate::kept::applied;
use crate::{Applied, Error};

impl Thread {
    /// The patch of the latest turn that changed files and has not been undone.
    pub async fn diff(&self) -> Result<Vec<u8>, Error> {
        self.beside(|thread| {
            for run in thread.runs_with_work()? {
                let patch = thread.0.runtime.kept(&run)?.diff(None)?;
                if !patch.is_empty() {
                    return Ok(patch);
                }
            }
            Ok(Vec::new())
        })
        .await
    }

    /// Takes back the latest turn whose changes are in the project, and keeps the edits made since.
    pub async fn undo(&self) -> Result<Applied, Error> {
        self.refuse_if_busy()?;
        let undone = self.beside(|thread| {
            for run in thread.runs_with_work()? {
                match thread.0.runtime.kept(&run)?.undo() {
                    Err(Error::Workspace(ganger_workspace::Error::NothingToUndo)) => {}
                    undone => return undone,
                }
            }
            Err(Error::NoTurnToUndo)
        });
        self.tell_of(undone.await?, "I took back the latest changes to")
    }

    pub async fn snapshot(&self, label: &str) -> Result<Snapshot, Error> {
        let label = label.to_owned();
        self.beside(move |thread| Ok(thread.timeline()?.take(&label)?)).await
    }

    /// The project's snapshots, of all its threads, oldest first.
    pub async fn snapshots(&self) -> Result<Vec<Snapshot>, Error> {
        self.beside(|thread| Ok(thread.timeline()?.list())).await
    }

    /// Puts the files back as a snapshot has them, after taking one of how they are.
    pub async fn restore(&self, number: u64) -> Result<Applied, Error> {
        self.refuse_if_busy()?;
        let restored = self.beside(move |thread| applied(thread.timeline()?.restore(number)?));
        self.tell_of(restored.await?, "I went back to an earlier state of")
    }

    /// Deletes the project's snapshots. Turns can still be undone.
    pub async fn clean_snapshots(&self) -> Result<(), Error> {
        self.refuse_if_busy()?;
        self.beside(|thread| Ok(thread.timeline()?.clean()?)).await
    }

    /// Newest first.
    fn runs_with_work(&self) -> Result<impl Iterator<Item = RunDir>, Error> {
        let runs = self.run_dirs()?.into_iter().rev();
        Ok(runs.filter(|run| matches!(run.standing(), Standing::Landed | Standing::Kept)))
    }

    fn tell_of(&self, applied: Applied, what: &str) -> Result<Applied, Error> {
        if !applied.paths.is_empty() {
            self.0.log.append(&[said(format!("{what} {}.", some_of(&applied.paths)))])?;
        }
        Ok(applied)
    }

    fn timeline(&self) -> Result<Timeline, Error> {
        let (host, project) = (&self.0.runtime.host, &self.0.project);
        let shared = self.0.runtime.store.project(project).path().join("shared");
        let workspace = Workspace::open(Options {
            project: project.clone(),
            home: host.home.clone(),
            dir: shared.clone(),
            shared,
            // No view is opened.
            tier: Tier::Off,
            unhide: Vec::new(),
            env: host.env.clone(),
            nursery: self.0.runtime.nursery.clone(),
        });
        Ok(workspace?.timeline()?)
    }

    /// Work on files blocks, so it runs beside the event loop.
    pub(super) async fn beside<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let thread = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&thread)).await;
        done.expect("the workspace does not panic")
    }
}
