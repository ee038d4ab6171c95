//! A budget that many calls draw on at once. The arithmetic is the engine's.

use std::iter::successors;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use ganger_engine::budget::{Account, Amount, Bid, Ceiling, Decision};
use ganger_protocol::usage::Usage;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::fault::{Fault, FaultKind};

/// A run's ceilings, or a batch's.
#[derive(Clone)]
pub struct Budget(Arc<Level>, Option<Arc<Appeal>>);

type Appeal = dyn Fn() -> BoxFuture<'static, bool> + Send + Sync;

struct Level {
    account: Mutex<Account>,
    parent: Option<Budget>,
    is_share: bool,
    /// Shared with the parent, since any call under it may free what another waits for.
    settled: Arc<Notify>,
}

impl Budget {
    /// Whatever is spent from now on is also spent from `parent`.
    pub fn new(
        max_tokens: Option<u64>,
        max_cost: Option<f64>,
        already_spent: Usage,
        parent: Option<Budget>,
    ) -> Self {
        let account = Mutex::new(Account::new(max_tokens, max_cost, already_spent.into()));
        let settled = parent.as_ref().map(|parent| parent.0.settled.clone()).unwrap_or_default();
        Self(Arc::new(Level { account, parent, is_share: false, settled }), None)
    }

    /// The part of a batch's budget that one job has been handed.
    pub fn share(tokens: Option<u64>, cost: Option<f64>) -> Self {
        let account = Mutex::new(Account::new(tokens, cost, Amount::default()));
        let level = Level { account, parent: None, is_share: true, settled: Arc::default() };
        Self(Arc::new(level), None)
    }

    /// The same budget. A call that it cannot pay for awaits `appeal`, and tries again on `true`.
    #[must_use]
    pub fn with_appeal(
        self,
        appeal: impl Fn() -> BoxFuture<'static, bool> + Send + Sync + 'static,
    ) -> Self {
        Self(self.0, Some(Arc::new(appeal)))
    }

    pub fn raise(&self, tokens: u64, dollars: f64) {
        self.0.account.lock().raise(Amount::new(tokens, dollars));
        self.0.settled.notify_waiters();
    }

    /// Holds the bid's worst case, and returns the output limit that this pays for.
    pub(crate) async fn reserve(&self, bid: &Bid) -> Result<u64, Fault> {
        loop {
            let settled = self.0.settled.notified();
            match self.try_reserve(bid) {
                Decision::Grant(output) => return Ok(output),
                Decision::Wait => settled.await,
                Decision::Exhausted(ceiling) => match &self.1 {
                    Some(appeal) if appeal().await => {}
                    _ => return Err(self.exhausted(bid, ceiling)),
                },
            }
        }
    }

    pub(crate) fn settle(&self, worst: Amount, used: Amount) {
        self.accounts().for_each(|account| account.lock().settle(worst, used));
        self.0.settled.notify_waiters();
    }

    pub(crate) fn try_reserve(&self, bid: &Bid) -> Decision {
        let mut accounts: Vec<_> = self.accounts().map(Mutex::lock).collect();
        let decisions = accounts.iter().map(|account| account.decide(bid));
        let decision = decisions.fold(Decision::Grant(bid.most), Decision::min);
        if let Decision::Grant(output) = decision {
            accounts.iter_mut().for_each(|account| account.hold(bid.worst(output)));
        }
        decision
    }

    fn accounts(&self) -> impl Iterator<Item = &Mutex<Account>> {
        successors(Some(self), |budget| budget.0.parent.as_ref()).map(|budget| &budget.0.account)
    }

    /// Names the ceiling that is in the way, and how it is raised.
    fn exhausted(&self, bid: &Bid, ceiling: Ceiling) -> Fault {
        let setting = match ceiling {
            Ceiling::Tokens => "max-tokens",
            Ceiling::Cost => "max-cost",
        };
        let is_own = self.0.account.lock().decide(bid) == Decision::Exhausted(ceiling);
        let what = match &self.0.parent {
            Some(_) if is_own => {
                format!("this job's own {setting}; raise it in the job's line or in config.toml")
            }
            Some(batch) if batch.0.is_share => {
                format!("this job's share of {setting}; lower --jobs or raise --{setting} to go on")
            }
            _ => format!("{setting}; raise --{setting} to go on"),
        };
        Fault::new(FaultKind::Budget, format!("another model call could pass {what}"))
    }
}
