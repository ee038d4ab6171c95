//! A conversation about one project, stored as it goes. Users know it as a session.
//!
//! Each turn is an ordinary run. ReAct turns speak in the thread's own transcript; any other run
//! is told the story so far, and its result is added when it ends.

mod files;
mod log;
mod recall;
mod turn;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use ganger_protocol::event::{Kind, Mode};
use ganger_protocol::value::Review;
use ganger_protocol::verdict::{Judgement, Reason, Verdict};
use ganger_store::{RunDir, Standing};
pub use ganger_workspace::Snapshot;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::log::{Log, Note};
pub use self::recall::{Listing, Past, Room};
pub(crate) use self::turn::{Cue, Turn};
use crate::attempt::Dock;
use crate::{Context, Error, Observer, Order, Run, Runtime, admission};

/// What users say when they want a run that was cut short to go on.
const GO_ON: [&str; 3] = ["continue", "go on", "继续"];

/// Clones are the same thread. One process at a time has it open.
#[derive(Clone)]
pub struct Thread(Arc<Shared>);

/// Leads to a thread for as long as something else keeps it open.
pub struct WeakThread(Weak<Shared>);

struct Shared {
    runtime: Runtime,
    project: PathBuf,
    footing: Footing,
    log: Log,
    dock: Dock,
    latest: Mutex<Weak<Turn>>,
}

struct LastRun {
    dir: RunDir,
    mode: Mode,
    /// `None` if it was killed.
    end: Option<Judgement>,
}

/// Where ReAct turns work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Footing {
    /// In the project itself. Where the sandbox cannot do that, in a view that lands however the
    /// turn ends.
    InPlace,
    /// In a view that lands if the turn succeeds, like any run.
    Views,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    React,
    Plan,
    Team,
}

impl Thread {
    /// Nothing is stored until something is said. `project` is canonical.
    pub fn new(runtime: &Runtime, project: &Path, footing: Footing) -> Self {
        Self::with_log(
            runtime,
            project,
            footing,
            Log::new(runtime.store.project(project).new_thread()),
        )
    }

    /// With no `id`, the project's latest. It takes no longer for a long thread.
    pub fn open(
        runtime: &Runtime,
        project: &Path,
        id: Option<&str>,
        footing: Footing,
    ) -> Result<Self, Error> {
        let log = Log::open(runtime.store.project(project).find_thread(id)?)?;
        Ok(Self::with_log(runtime, project, footing, log))
    }

    fn with_log(runtime: &Runtime, project: &Path, footing: Footing, log: Log) -> Self {
        let (runtime, project, dock) =
            (runtime.clone(), project.into(), Dock::new(log.file.scratch()));
        Self(Arc::new(Shared { runtime, project, footing, log, dock, latest: Mutex::default() }))
    }

    pub fn id(&self) -> &str {
        self.0.log.file.id()
    }

    pub fn downgrade(&self) -> WeakThread {
        WeakThread(Arc::downgrade(&self.0))
    }

    /// Whether a turn with this text would go on with the last run, and not start one.
    pub fn would_resume(&self, text: &str) -> Result<bool, Error> {
        Ok(self.last_run()?.is_some_and(|last| last.is_resumed_by(text)))
    }

    /// One at a time. Each turn may bring other settings, such as another model.
    pub async fn turn(
        &self,
        text: &str,
        style: Style,
        mut context: Context,
        observer: impl Observer,
    ) -> Result<Run, Error> {
        self.refuse_if_busy()?;
        let (runtime, observer) = (&self.0.runtime, Box::new(observer));
        let cue = Some(Cue { thread: self.clone(), words: Some((text.into(), style)) });
        match self.last_run()? {
            Some(last) if last.is_resumed_by(text) => {
                return admission::resume(runtime, &last.dir, context, observer, cue).await;
            }
            // Opening a killed turn's work seals it, so that this turn's is not taken for its.
            Some(LastRun { dir, end: None, .. }) => {
                self.beside(move |thread| drop(thread.0.runtime.kept(&dir))).await;
            }
            _ => {}
        }
        if (style, self.0.footing) == (Style::React, Footing::InPlace) {
            // The user is watching, and has installed what the project needs.
            context.settings.review.get_or_insert(Review::Never);
            if context.settings.check.is_none() && context.flags.check.is_none() {
                (context.settings.setup, context.flags.setup) = (None, None);
            }
        }
        let order = match style {
            Style::React => Order::Ask(text.into()),
            Style::Plan | Style::Team => {
                Order::Plan { goal: text.into(), team: style == Style::Team }
            }
        };
        admission::start(runtime, order, context, observer, cue).await
    }

    /// Goes on with a run, whose result joins this thread. With no id, the latest plan or team run.
    pub async fn resume(
        &self,
        run: Option<&str>,
        context: Context,
        observer: impl Observer,
    ) -> Result<Run, Error> {
        let Shared { runtime, project, .. } = &*self.0;
        let planned = self.runs()?.into_iter().rfind(|(_, mode)| *mode != Mode::Ask);
        let dir = runtime.store.find(project, run.or(planned.as_ref().map(|(id, _)| &**id)))?;
        if !dir.path().starts_with(runtime.store.project(project).path()) {
            return Err(Error::OtherProject(dir.id().into()));
        }
        let cue = Cue { thread: self.clone(), words: None };
        admission::resume(runtime, &dir, context, Box::new(observer), Some(cue)).await
    }

    /// The ports on which background commands listen, inside the sandbox.
    pub fn ports(&self) -> Vec<u16> {
        self.0.dock.ports()
    }

    /// Joins one of those to this machine's loopback, under the same number if that is free.
    pub async fn open_port(&self, port: u16) -> Result<SocketAddr, Error> {
        self.0.dock.open_port(port).await.map_err(|cause| Error::Port { port, cause })
    }

    /// Ends the background commands, and returns when they are dead. Dropping the thread ends them too.
    pub async fn close(&self) {
        self.0.dock.close().await;
    }

    /// The runs of its turns that have not been pruned, oldest first. A resumed one comes again.
    pub fn run_dirs(&self) -> Result<Vec<RunDir>, Error> {
        Ok(self.runs()?.iter().filter_map(|(id, _)| self.run_dir(id)).collect())
    }

    /// Oldest first.
    fn runs(&self) -> Result<Vec<(Arc<str>, Mode)>, Error> {
        let starts = self.0.log.all(&[log::RUN_START])?.into_iter().filter_map(|note| {
            let Note::Event { event } = note else { return None };
            let Kind::RunStart(start) = event.kind else { return None };
            Some((event.run, start.mode))
        });
        Ok(starts.collect())
    }

    /// `None` if it has been pruned.
    fn run_dir(&self, id: &str) -> Option<RunDir> {
        self.0.runtime.store.find(&self.0.project, Some(id)).ok()
    }

    fn last_run(&self) -> Result<Option<LastRun>, Error> {
        let Some((id, mode)) = self.runs()?.pop() else { return Ok(None) };
        let Some(dir) = self.run_dir(&id) else { return Ok(None) };
        let end = dir.last_event()?.and_then(|event| match event.kind {
            Kind::RunEnd(end) => Some(end.judgement),
            _ => None,
        });
        Ok(Some(LastRun { dir, mode, end }))
    }

    fn refuse_if_busy(&self) -> Result<(), Error> {
        let latest = self.0.latest.lock().upgrade();
        if latest.is_some_and(|turn| !turn.is_over()) { Err(Error::ThreadBusy) } else { Ok(()) }
    }
}

impl WeakThread {
    pub fn upgrade(&self) -> Option<Thread> {
        self.0.upgrade().map(Thread)
    }
}

impl LastRun {
    fn is_resumed_by(&self, text: &str) -> bool {
        let words = text.trim().trim_end_matches(['.', '!', '。', '！']).to_lowercase();
        GO_ON.contains(&&*words) && self.was_cut_short()
    }

    /// Whether it stopped before it was judged, with work that a new turn would not take up.
    fn was_cut_short(&self) -> bool {
        let unjudged = self.end.as_ref().is_none_or(|end| {
            matches!(end.verdict, Verdict::Paused | Verdict::Cancelled)
                || matches!(end.reason, Reason::StopReason | Reason::NoPlan)
        });
        match self.dir.standing() {
            Standing::Kept => unjudged,
            Standing::Empty => unjudged && self.mode != Mode::Ask,
            Standing::Landed | Standing::Undone => false,
        }
    }
}
