//! Limits that several runs share, as the jobs of a batch do.

use std::sync::Arc;

use ganger_models::Budget;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Clone)]
pub struct Pool {
    pub(crate) budget: Budget,
    seats: Arc<Semaphore>,
    jobs: u32,
}

impl Pool {
    /// At most `jobs` workers run at once, and each run's budget lies inside `budget`.
    pub fn new(jobs: u32, budget: Budget) -> Self {
        Self { budget, seats: Arc::new(Semaphore::new(jobs as usize)), jobs }
    }

    /// The same seats, under another budget.
    #[must_use]
    pub fn with_budget(&self, budget: Budget) -> Self {
        Self { budget, ..self.clone() }
    }

    /// A race that is wider than the pool runs alone.
    pub(crate) async fn seat(&self, workers: u32) -> OwnedSemaphorePermit {
        let seats = self.seats.clone().acquire_many_owned(workers.min(self.jobs));
        seats.await.expect("a pool is never closed")
    }
}
