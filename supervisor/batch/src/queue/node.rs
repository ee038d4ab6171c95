//! Takes jobs from the queue, and runs them with this machine's keys and within its walls.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::{AckKind, Message};
use futures_util::StreamExt;
use futures_util::stream::{self, FuturesUnordered};
use ganger_models::Budget;
use ganger_protocol::usage::Usage;
use ganger_protocol::value::Dollars;
use ganger_protocol::verdict::Verdict;
use ganger_runtime::Pool;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::offer::Offer;
use super::post::Inbox;
use super::{MAX_LOSSES, Parcel, Queue, Reply};
use crate::bookmarks::Bookmarks;
use crate::job::Job;
use crate::runner::{Hold, Runner};
use crate::{Error, Machine};

/// The longest that a withdrawn job goes on.
const BETWEEN_RENEWALS: Duration = Duration::from_secs(3);
/// Time for a stopping node to give its jobs back.
const FAREWELL: Duration = Duration::from_secs(30);

pub struct Node {
    queue: Queue,
    inbox: Inbox,
    lease: Duration,
    offer: Offer,
    pool: Pool,
    stop: CancellationToken,
    /// By call, so that each fetches its repositories afresh, and once.
    runners: Mutex<HashMap<u64, Arc<Runner>>>,
}

impl Node {
    /// An error is a refusal. Each of `offers` is a folder, or the start of repositories' URLs.
    pub async fn join(
        queue: Queue,
        machine: Machine,
        offers: &[String],
        lease: Duration,
    ) -> Result<Self, Error> {
        let offer = Offer::new(machine, offers).map_err(Error::Flags)?;
        let Machine { runtime, settings, .. } = &offer.machine;
        let sandbox = runtime.sandbox(settings.sandbox()).await;
        sandbox.map_err(|why| Error::Flags(ganger_runtime::Error::from(why).to_string()))?;
        let unlimited = Budget::new(None, None, Usage::default(), None);
        Ok(Self {
            inbox: queue.job_inbox(lease).await?,
            pool: Pool::new(offer.machine.width(), unlimited),
            stop: CancellationToken::new(),
            runners: Default::default(),
            queue,
            lease,
            offer,
        })
    }

    /// Works until `stop` ends, and then gives its jobs back. `tell` hears how each job went.
    pub async fn serve(&self, stop: impl Future, tell: impl Fn(&str)) -> Result<(), Error> {
        let messages = stream::repeat(()).then(|()| self.inbox.next());
        let (mut messages, mut stop) = (pin!(messages), pin!(stop));
        let (mut running, mut held) = (FuturesUnordered::new(), HashSet::new());
        let width = self.offer.machine.width() as usize;
        let served = loop {
            let message = tokio::select! {
                _ = &mut stop => break Ok(()),
                Some(message) = messages.next(), if held.len() < width => message,
                Some(sequence) = running.next() => {
                    held.remove(&sequence);
                    if held.is_empty() {
                        self.runners.lock().clear();
                    }
                    continue;
                }
            };
            let Ok(message) = message else { break message.map(drop) };
            let Ok(info) = message.info() else { continue };
            let (sequence, losses) = (info.stream_sequence, info.delivered as u32 - 1);
            // After an outage, the server may offer a job to the node that still has it.
            if held.insert(sequence) {
                running.push(self.hold(message, sequence, losses, &tell));
            }
        };
        self.stop.cancel();
        timeout(FAREWELL, running.count()).await.ok();
        served
    }

    /// `losses` counts the nodes that had this message before.
    async fn hold(&self, message: Message, sequence: u64, losses: u32, tell: impl Fn(&str)) -> u64 {
        let cancel = self.stop.child_token();
        tokio::select! {
            never = self.keep_lease(&message, sequence, &cancel) => match never {},
            told = self.answer(&message, losses, &cancel) => {
                tell(&told.unwrap_or_else(|error| error.to_string()));
            }
        }
        sequence
    }

    async fn keep_lease(
        &self,
        job: &Message,
        sequence: u64,
        cancel: &CancellationToken,
    ) -> Infallible {
        let pause = BETWEEN_RENEWALS.min(self.lease / 4);
        loop {
            sleep(pause).await;
            job.ack_with(AckKind::Progress).await.ok();
            if timeout(pause, self.queue.is_gone(sequence)).await == Ok(true) {
                cancel.cancel();
            }
        }
    }

    /// The job leaves the queue only once its reply is stored.
    async fn answer(
        &self,
        message: &Message,
        losses: u32,
        cancel: &CancellationToken,
    ) -> Result<String, Error> {
        let Some(parcel) = self.queue.read::<Parcel>(message).await? else {
            message.ack().await.ok();
            return Ok("dropped a message that is not a job".into());
        };
        let (reply, hold) = match self.admit(&parcel, losses) {
            Ok(_) if losses > 0 && parcel.share.is_at_stake() => (Reply::Lost, Hold::default()),
            Ok(job) => self.run(job, &parcel, cancel.clone()).await,
            Err(why) => (Reply::Refused(why), Hold::default()),
        };
        self.queue.send_reply(&parcel, &reply).await?;
        hold.release(!matches!(&reply, Reply::Ended(report) if !report.end.is_final));
        message.double_ack().await.ok();
        Ok(match reply {
            Reply::Ended(report) => {
                let end = report.end;
                let run = end.run.map(|run| format!(", run {run}")).unwrap_or_default();
                format!("job {}: {} ({}){run}", end.id, end.verdict, end.reason)
            }
            Reply::Refused(why) => format!("refused a job: {why}"),
            Reply::Returned(_) => "gave a job back".into(),
            Reply::Lost => "sent a lost job back for a new share of its budget".into(),
        })
    }

    fn admit(&self, parcel: &Parcel, losses: u32) -> Result<Job, String> {
        if parcel.losses.saturating_add(losses) >= MAX_LOSSES {
            return Err(format!("{MAX_LOSSES} nodes were lost while they ran this job"));
        }
        let mut job = Job::parse(&parcel.job)?;
        self.offer.admit(&mut job).map(|()| job)
    }

    async fn run(&self, job: Job, parcel: &Parcel, cancel: CancellationToken) -> (Reply, Hold) {
        let (runner, pool) = (self.runner(parcel), self.pool.with_budget(parcel.share.budget()));
        let ran = tokio::spawn(async move { runner.run(&job, pool, &cancel).await });
        let (report, hold) = ran.await.expect("a job does not panic");
        match report.end.verdict {
            Verdict::Cancelled if self.stop.is_cancelled() => (Reply::Returned(report.spent), hold),
            _ => (Reply::Ended(report.into()), hold),
        }
    }

    fn runner(&self, parcel: &Parcel) -> Arc<Runner> {
        let mut runners = self.runners.lock();
        let runner = runners.entry(parcel.call).or_insert_with(|| {
            let mut machine = self.offer.machine.clone();
            machine.flags.max_cost = parcel.share.cost.map(Dollars);
            let bookmarks = Bookmarks::of(&machine.runtime.host().state, parcel.batch.to_string());
            Runner::new(machine, bookmarks).into()
        });
        runner.clone()
    }
}
