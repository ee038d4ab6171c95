//! Takes a run from its start to an exit status.

use std::io::ErrorKind;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ganger_mcp::Servers;
use ganger_protocol::event::Event;
use ganger_protocol::settings::Settings;
use ganger_protocol::verdict::Verdict;
use ganger_runtime::thread::{Style, Thread};
use ganger_runtime::{Context, Observer, Order, Outcome, Run};
use ganger_store::RunDir;
use ganger_store::prune::{self, Limits};
use parking_lot::Mutex;
use tokio::time::{MissedTickBehavior, interval};

use crate::args::Options;
use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::signals::Stop;
use crate::watch::{Stage, Watcher};
use crate::{config, mcp};

const FRAME: Duration = Duration::from_millis(80);

/// Carries out an order, and says how it went.
pub(crate) async fn order(order: Order, options: &Options, here: &Here) -> Result<u8> {
    start(order, options, here).await?.close().await
}

pub(crate) async fn start(order: Order, options: &Options, here: &Here) -> Result<Ended> {
    let context = match &order {
        Order::Run { plan, .. } => config::context(here, options, &plan.settings)?,
        _ => config::context(here, options, &Settings::default())?,
    };
    let stage = if matches!(order, Order::Exec(_)) { Stage::Command } else { Stage::Ganger };
    let driver = Driver::new(options.json, stage, &context)?;
    let run = here.runtime.start(order, context, driver.observer()).await?;
    driver.drive(run, here).await
}

/// Adds one agent's turn to a session.
pub(crate) async fn turn(
    thread: &Thread,
    text: &str,
    options: &Options,
    here: &Here,
) -> Result<u8> {
    let context = config::context(here, options, &Settings::default())?;
    let driver = Driver::new(options.json, Stage::Ganger, &context)?;
    let run = thread.turn(text, Style::React, context, driver.observer()).await?;
    driver.drive(run, here).await?.close().await
}

pub(crate) async fn resume(
    run: &RunDir,
    context: Context,
    (json, stage): (bool, Stage),
    here: &Here,
) -> Result<u8> {
    let driver = Driver::new(json, stage, &context)?;
    let run = here.runtime.resume(run, context, driver.observer()).await?;
    driver.drive(run, here).await?.close().await
}

struct Driver {
    watcher: Arc<Mutex<Option<Watcher>>>,
    stop: Stop,
    keep: Limits,
    servers: Option<Arc<Servers>>,
}

/// A run that has ended, and has yet to say so.
pub(crate) struct Ended {
    pub(crate) outcome: Outcome,
    was_to_land: bool,
    status: u8,
    driver: Driver,
    pruning: Option<JoinHandle<()>>,
}

impl Driver {
    fn new(json: bool, stage: Stage, context: &Context) -> Result<Self> {
        Ok(Self {
            stop: Stop::catch()?,
            watcher: Arc::new(Mutex::new(Some(Watcher::new(json, stage)?))),
            keep: limits(context),
            servers: mcp::servers(context),
        })
    }

    fn observer(&self) -> impl Observer {
        let watcher = self.watcher.clone();
        move |event: &Event, json: &str| {
            watcher.lock().iter_mut().for_each(|watcher| watcher.observe(event, json));
        }
    }

    async fn drive(mut self, run: Run, here: &Here) -> Result<Ended> {
        let pruning = prune_meanwhile(here, self.keep);
        let (control, require_verified) = (run.control(), run.settings().require_verified());
        let was_to_land = run.settings().apply();
        let live = self.watcher.lock().as_ref().is_some_and(Watcher::is_live);
        let mut frames = interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut finish = Box::pin(run.finish());
        let outcome = loop {
            tokio::select! {
                outcome = &mut finish => break outcome,
                _ = frames.tick(), if live => self.watcher.lock().iter().for_each(Watcher::redraw),
                status = self.stop.watch(|| control.cancel()) => {
                    let message = "stopped at once; `ganger resume` goes on".into();
                    return Err(Error { status, message });
                }
            }
        };
        mcp::stop(self.servers.take()).await;
        let status = self.status(&outcome, require_verified);
        Ok(Ended { outcome, was_to_land, status, driver: self, pruning })
    }

    fn status(&self, outcome: &Outcome, require_verified: bool) -> u8 {
        match (outcome.end.judgement.verdict, outcome.status) {
            (Verdict::Cancelled, _) => self.stop.status().unwrap_or(status::TERMINATED),
            (Verdict::Paused, _) => status::PAUSED,
            (_, Some(own @ 1..)) => u8::try_from(own).unwrap_or(status::FAILED),
            (Verdict::Unverified, _) if require_verified && outcome.plan.is_none() => {
                status::FAILED
            }
            (Verdict::Verified | Verdict::Unverified, _) => status::OK,
            (Verdict::Failed | Verdict::Skipped, _) => status::FAILED,
        }
    }
}

impl Ended {
    pub(crate) async fn close(self) -> Result<u8> {
        let Self { outcome, was_to_land, status, mut driver, pruning } = self;
        let Some(watcher) = driver.watcher.lock().take() else { return Ok(status) };
        let written = tokio::select! {
            written = watcher.close(&outcome, was_to_land) => written,
            status = driver.stop.impatience() => return Ok(status),
        };
        if let Some(pruning) = pruning.filter(|_| driver.stop.status().is_none()) {
            pruning.join().ok();
        }
        match written {
            // A reader that left did not want the rest. One that is short of it must be told.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::failed(format_args!(
                    "the run is {}, but its output could not be written: {error}; `ganger show` has it",
                    outcome.end.judgement.verdict
                )))
            }
            _ => Ok(status),
        }
    }
}

/// Not a plan's: these limits reach the runs of every project.
pub(crate) fn limits(context: &Context) -> Limits {
    let settings = context.settings.overlaid(&context.flags);
    Limits { age: settings.keep_for(), size: settings.keep_size().0 }
}

pub(crate) fn prune_meanwhile(here: &Here, keep: Limits) -> Option<JoinHandle<()>> {
    let store = here.runtime.store().clone();
    // What cannot be pruned now is tried again in an hour.
    let prune = move || drop(prune::prune(&store, keep));
    prune::take_turn(&here.host().state).then(|| thread::spawn(prune))
}
