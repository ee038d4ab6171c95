//! The short way in, for a program that embeds ganger.

use ganger_protocol::event::{Event, Kind};
use ganger_protocol::plan::Plan;
use ganger_store::{Lines, RunDir};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Context, Control, Error, Host, Order, Outcome, Runtime};

/// Workers for one project. An error from any of its methods is a refusal: nothing was started.
#[derive(Clone)]
pub struct Crew {
    pub runtime: Runtime,
    pub context: Context,
}

impl Crew {
    pub fn new(host: Host, context: Context) -> Self {
        Self { runtime: Runtime::new(host), context }
    }

    /// One agent, one task.
    pub async fn ask(&self, prompt: impl Into<String>) -> Result<Running, Error> {
        self.start(Order::Ask(prompt.into())).await
    }

    /// A model plans the goal as tasks, and workers do them.
    pub async fn plan(&self, goal: impl Into<String>) -> Result<Running, Error> {
        self.start(Order::Plan { goal: goal.into(), team: false }).await
    }

    /// Like [`Self::plan`], with a reviewer on every task.
    pub async fn team(&self, goal: impl Into<String>) -> Result<Running, Error> {
        self.start(Order::Plan { goal: goal.into(), team: true }).await
    }

    /// Runs a plan of the caller's own.
    pub async fn run(&self, title: impl Into<String>, plan: Plan) -> Result<Running, Error> {
        self.start(Order::Run { plan: plan.into(), title: title.into() }).await
    }

    async fn start(&self, order: Order) -> Result<Running, Error> {
        let (bell, news) = watch::channel(false);
        let ring = move |event: &Event, _: &str| {
            bell.send_replace(matches!(event.kind, Kind::RunEnd(_)));
        };
        let run = self.runtime.start(order, self.context.clone(), ring).await?;
        let (dir, control, wanted) = (run.dir().clone(), run.control(), CancellationToken::new());
        let lines = dir.lines()?;
        let outcome = tokio::spawn(run.finish_or_cancel(wanted.clone().cancelled_owned()));
        Ok(Running { dir, control, lines, news, outcome, _wanted: wanted.drop_guard() })
    }
}

/// A run that goes on whether or not its events are read. Dropping this cancels it.
pub struct Running {
    pub dir: RunDir,
    /// For cancelling and steering, from any thread.
    pub control: Control,
    lines: Lines,
    /// Changes with each event, and says whether that was the last.
    news: watch::Receiver<bool>,
    outcome: JoinHandle<Outcome>,
    _wanted: DropGuard,
}

impl Running {
    /// Every event in order, and `None` after `run_end`. They are read from the journal, so those
    /// that wait take no memory. Cancel-safe.
    pub async fn next_event(&mut self) -> Result<Option<Event>, Error> {
        loop {
            let has_ended = *self.news.borrow_and_update();
            let event = self.lines.next_event()?;
            if event.is_some() || has_ended || self.news.changed().await.is_err() {
                return Ok(event);
            }
        }
    }

    pub async fn finish(self) -> Outcome {
        self.outcome.await.expect("a run does not panic")
    }
}
