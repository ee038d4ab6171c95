//! What all parts of one run share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ganger_models::{Budget, Fault};
use ganger_protocol::settings::Settings;
use ganger_sandbox::Sandbox;
use ganger_store::RunDir;
use ganger_workspace::{OpenView, Start, Tree, Workspace};
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use crate::error::Setback;
use crate::halt::Halt;
use crate::journal::Recorder;
use crate::operator::Desk;
use crate::resolve::{Resolver, Walls};
use crate::setup::{Base, Setups};
use crate::steering::Steering;
use crate::thread::Turn;
use crate::{Order, Pool, Runtime};

pub(crate) struct Site {
    pub(crate) runtime: Runtime,
    pub(crate) dir: RunDir,
    pub(crate) order: Order,
    pub(crate) resolver: Resolver,
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) budget: Budget,
    pub(crate) pool: Option<Pool>,
    pub(crate) turn: Option<Arc<Turn>>,
    pub(crate) desk: Option<Arc<Desk>>,
    /// The last fault of a model that ended an attempt.
    pub(crate) fault: Mutex<Option<Fault>>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) halt: Halt,
    pub(crate) steering: Steering,
    pub(crate) setups: Setups,
    /// The project with the changes of every accepted task. Held while one is merged.
    pub(crate) trunk: tokio::sync::Mutex<Base>,
    /// Held by a task that is mending a conflict, so that two do not undo each other's mending.
    pub(crate) mending: tokio::sync::Mutex<()>,
    /// The checks that have passed, by command and tree, and the walls within which they did.
    pub(crate) passed: Mutex<HashMap<(String, Tree), Vec<Walls>>>,
}

impl Site {
    pub(crate) fn settings(&self) -> &Settings {
        &self.resolver.settings
    }

    pub(crate) fn project(&self) -> &Path {
        &self.resolver.project
    }

    /// The conversation that led to the run, for an agent that does not share its transcript.
    pub(crate) fn story(&self) -> &str {
        self.turn.as_ref().map_or("", |turn| turn.story())
    }

    /// Waits for room among the workers of other runs. It is taken until the result is dropped.
    pub(crate) async fn seat(
        &self,
        workers: usize,
    ) -> Result<Option<OwnedSemaphorePermit>, Setback> {
        let Some(pool) = &self.pool else { return Ok(None) };
        tokio::select! {
            biased;
            why = self.halt.interrupted() => Err(Setback(why)),
            seat = pool.seat(workers as u32) => Ok(Some(seat)),
        }
    }

    /// Work on files blocks, so it runs beside the event loop.
    pub(crate) async fn files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace) -> Result<T, ganger_workspace::Error> + Send + 'static,
    ) -> Result<T, Setback> {
        let workspace = self.workspace.clone();
        let done = tokio::task::spawn_blocking(move || work(&workspace)).await;
        Ok(done.expect("the workspace does not panic")?)
    }

    pub(crate) async fn view(&self, start: Start, walls: &Walls) -> Result<OpenView, Setback> {
        let [unhide, writable]: [Vec<PathBuf>; 2] = [walls.read.clone(), walls.write.clone()];
        self.files(move |workspace| {
            let view = workspace.view(start, &unhide)?;
            workspace.link_neighbours(&view, &writable).map(|()| view)
        })
        .await
    }
}
