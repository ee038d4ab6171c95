//! Carries out runs: plans, schedules, confines, judges, merges and lands. This is the SDK.
//!
//! It never prints and never reads the environment. Give it a [`Host`], then an [`Order`] with its
//! [`Context`], and watch the events.

mod admission;
pub mod agents;
mod attempt;
mod board;
mod check;
mod conduct;
mod consult;
mod crew;
mod error;
mod excess;
mod finale;
mod halt;
mod journal;
mod kept;
mod landing;
mod operator;
mod order;
pub mod pipeline;
mod pool;
pub mod remote;
mod resolve;
mod run;
mod setup;
mod site;
mod steering;
mod task;
pub mod thread;

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

use ganger_models::Gateway;
use ganger_protocol::event::Event;
use ganger_protocol::usage::Usage;
use ganger_protocol::value::SandboxChoice;
use ganger_sandbox::{Nursery, Sandbox, SetupError};
use ganger_store::{RunDir, Store};
use tokio::sync::Mutex;

pub use crate::crew::{Crew, Running};
pub use crate::error::Error;
pub use crate::excess::excess;
pub use crate::kept::{Applied, Kept};
pub use crate::operator::{
    Access, Approval, Intercom, Operator, Oversight, PlanReview, Reply, Request,
};
pub use crate::order::{Context, Host, Order};
pub use crate::pool::Pool;
pub use crate::resolve::read_schema;
pub use crate::run::{Control, Outcome, Run};

/// Called with each event of a run and its line of JSON, newline included. It must not block.
pub trait Observer: Fn(&Event, &str) + Send + Sync + 'static {}

impl<F: Fn(&Event, &str) + Send + Sync + 'static> Observer for F {}

/// What the runs of one process share.
#[derive(Clone)]
pub struct Runtime {
    host: Arc<Host>,
    store: Store,
    gateway: Gateway,
    nursery: Nursery,
    /// Each is tried once.
    sandboxes: Arc<Mutex<HashMap<SandboxChoice, Arc<Sandbox>>>>,
}

impl Runtime {
    pub fn new(host: Host) -> Self {
        Self {
            store: Store::new(&host.state),
            gateway: Gateway::new(&host.env),
            nursery: Nursery::new(host.binary.clone()),
            sandboxes: Arc::default(),
            host: Arc::new(host),
        }
    }

    /// Starts the process that makes sandboxes, so that it is ready by the time that one is needed.
    pub fn warm_up(&self) {
        self.nursery.warm_up();
    }

    /// The same runtime, whose runs are never taken for a project's latest.
    #[must_use]
    pub fn for_jobs(&self) -> Self {
        Self { store: self.store.for_jobs(), ..self.clone() }
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn gateway(&self) -> &Gateway {
        &self.gateway
    }

    /// What the sandbox needs to know of this machine.
    pub fn sandbox_host(&self) -> ganger_sandbox::Host {
        let Host { state, config, home, env, .. } = &*self.host;
        ganger_sandbox::Host {
            nursery: self.nursery.clone(),
            home: home.clone(),
            env: env.clone(),
            private: vec![state.clone(), config.clone()],
            state: state.join("sandbox"),
            landlock_abi: env.get("GANGER_LANDLOCK_ABI").and_then(|abi| abi.parse().ok()),
        }
    }

    pub async fn sandbox(&self, choice: SandboxChoice) -> Result<Arc<Sandbox>, SetupError> {
        Ok(match self.sandboxes.lock().await.entry(choice) {
            Entry::Occupied(tried) => tried.get().clone(),
            Entry::Vacant(slot) => {
                slot.insert(Sandbox::new(self.sandbox_host(), choice).await?.into()).clone()
            }
        })
    }

    /// Whether [`Self::start`] would refuse the order. Nothing is stored.
    pub async fn vet(&self, order: Order, context: Context) -> Result<(), Error> {
        admission::vet(self, order, context).await
    }

    /// An error is a refusal: nothing was started, spent or stored.
    pub async fn start(
        &self,
        order: Order,
        context: Context,
        observer: impl Observer,
    ) -> Result<Run, Error> {
        admission::start(self, order, context, Box::new(observer), None).await
    }

    /// Goes on with a run that did not succeed. It keeps its own settings, under `context.flags`.
    /// `context.project` must be the run's project.
    pub async fn resume(
        &self,
        dir: &RunDir,
        context: Context,
        observer: impl Observer,
    ) -> Result<Run, Error> {
        admission::resume(self, dir, context, Box::new(observer), None).await
    }

    /// What a run has spent, with the worst case of the calls that a crash left unsettled.
    pub fn spent(dir: &RunDir) -> Result<Usage, Error> {
        Ok(journal::History::read(dir)?.spent())
    }

    /// The work that a run holds. This blocks.
    pub fn kept(&self, dir: &RunDir) -> Result<Kept, Error> {
        Kept::open(self, dir)
    }
}
