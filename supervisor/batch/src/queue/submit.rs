//! Hands a batch's jobs to the queue, and records the replies.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use ganger_engine::graph;
use ganger_protocol::settings::Settings;
use ganger_protocol::usage::Usage;
use ganger_protocol::value::Schema;
use ganger_protocol::verdict::{Judgement, Reason};
use ganger_runtime::Order;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::post::{Inbox, ticket_of};
use super::{Parcel, Queue, Reply, Share};
use crate::bookmarks::{Bookmark, Bookmarks};
use crate::error::at;
use crate::job::Job;
use crate::result::Report;
use crate::runner::cancelled;
use crate::{Batch, Error, Watcher};

/// Jobs handed out at once, unless `jobs` is set or there is a budget to share among them.
const WIDTH: usize = 256;
/// Time for the nodes to notice that their jobs are withdrawn, and to reply.
const LINGER: Duration = Duration::from_secs(6);

/// Makes a job complete in itself, since a node has neither the submitter's flags nor its files.
pub(crate) fn prepare(job: &mut Job, flags: &Settings) -> Result<(), String> {
    let mut flags = Settings { jobs: None, keep_for: None, keep_size: None, ..flags.clone() };
    (flags.max_tokens, flags.max_cost, flags.max_time) = (None, None, None);
    if job.is_command() {
        (flags.race, flags.output_schema) = (None, None);
    }
    job.settings = flags.overlaid(&job.settings);
    if job.settings.base_url.is_some() {
        return Err("with --queue, each node chooses its own endpoint; take out `base-url`".into());
    }
    for layer in job.layers() {
        if let Some(Schema::File(path)) = &layer.output_schema {
            let json = ganger_runtime::read_schema(path);
            let json = json.map_err(|why| format!("`output-schema` {path:?}: {why}"))?;
            layer.output_schema = Some(Schema::Inline(json));
        }
    }
    match job.order(None) {
        Order::Run { plan, .. } => {
            graph::validate(&plan.tasks, &HashMap::new()).map_err(|why| why.to_string())
        }
        _ => Ok(()),
    }
}

/// What the bookmark of a job in the queue holds.
#[derive(Serialize, Deserialize)]
struct Ticket {
    number: u64,
    share: Share,
    /// Whether the server is known to have the job.
    sent: bool,
    /// Under the job's earlier tickets.
    losses: u32,
    wasted: Usage,
}

struct Submitter<'a, W> {
    batch: &'a mut Batch,
    watcher: W,
    queue: &'a Queue,
    bookmarks: Bookmarks,
    /// The same for every call with the same file of results.
    name: u64,
    call: u64,
    /// What has not been spent. The shares of the jobs that are out are still in it.
    budget: Share,
    out: HashMap<u64, (Job, Ticket)>,
}

impl Batch {
    /// Once `cancel` ends, the jobs are withdrawn, and their nodes cancel them.
    pub async fn submit(
        &mut self,
        queue: &Queue,
        cancel: impl Future,
        watcher: impl Watcher,
    ) -> Result<(), Error> {
        let state = &self.machine.runtime.host().state;
        let bookmarks = Bookmarks::of(state, format!("queue {}", self.log.path.display()));
        let name = bookmarks.for_batch().read().unwrap_or_else(|| fastrand::u64(..));
        if !queue.knows(name).await {
            bookmarks.all().for_each(|bookmark| bookmark.remove());
        }
        bookmarks.for_batch().write(&name).map_err(at(state))?;
        let inbox = queue.reply_inbox(name).await?;
        let interruption = self.interruption(cancel);
        let mut submitter = Submitter {
            budget: Share::of(&self.machine.flags).less(self.tally.usage),
            call: fastrand::u64(..),
            out: HashMap::new(),
            batch: self,
            bookmarks,
            watcher,
            queue,
            name,
        };
        tokio::select! {
            worked = submitter.work(&inbox) => worked?,
            why = interruption => submitter.batch.tally.halt = Some(why),
        }
        timeout(3 * LINGER, submitter.wind_up(&inbox)).await.unwrap_or(Ok(()))
    }
}

impl<W: Watcher> Submitter<'_, W> {
    /// Returns when no job is out, or those that are should be withdrawn.
    async fn work(&mut self, inbox: &Inbox) -> Result<(), Error> {
        let adopted = self.adopt().await?;
        let mut jobs = self.batch.jobs()?;
        loop {
            while self.batch.tally.halt.is_none()
                && self.out.len() < self.width()
                && let Some(job) = jobs.next().transpose()?
            {
                if self.batch.is_pending(&job) && !adopted.contains(&job.id.to_string()) {
                    self.hand_out(job, 0, Usage::default()).await?;
                }
            }
            // When the budget is spent, the jobs that hold a share of it may still finish.
            let halt = self.batch.tally.halt.as_ref();
            if self.out.is_empty() || halt.is_some_and(|why| why.reason != Reason::Budget) {
                return Ok(());
            }
            self.collect(inbox).await?;
        }
    }

    fn width(&self) -> usize {
        let machine = &self.batch.machine;
        match machine.settings.jobs.is_some() || Share::of(&machine.flags).is_at_stake() {
            true => machine.width() as usize,
            false => WIDTH,
        }
    }

    /// Takes over the tickets of an earlier call that was killed. Gives the ids of their jobs.
    async fn adopt(&mut self) -> Result<HashSet<String>, Error> {
        let mut left: HashMap<Bookmark, Ticket> =
            self.bookmarks.all().filter_map(|mark| Some((mark.clone(), mark.read()?))).collect();
        let (mut adopted, mut jobs) = (HashSet::new(), self.batch.jobs()?);
        while !left.is_empty()
            && let Some(job) = jobs.next().transpose()?
        {
            if self.batch.is_pending(&job)
                && let Some(ticket) = left.remove(&self.bookmark(&job))
            {
                adopted.insert(job.id.to_string());
                self.charge(ticket.wasted);
                self.send(job, ticket).await?;
            }
        }
        for (bookmark, ticket) in left {
            self.queue.withdraw(ticket.number).await?;
            bookmark.remove();
        }
        Ok(adopted)
    }

    async fn hand_out(&mut self, job: Job, losses: u32, wasted: Usage) -> Result<(), Error> {
        let held = self.out.values().map(|(_, ticket)| ticket.share.worst_case()).sum();
        let unended = self.batch.tally.jobs - self.batch.tally.ended();
        let parts = self.width().min(unended).saturating_sub(self.out.len()).max(1);
        let share = self.budget.less(held).part(parts, &job.settings);
        let share = if job.is_command() { share.emptied() } else { share };
        self.send(job, Ticket { number: fastrand::u64(..), share, sent: false, losses, wasted })
            .await
    }

    /// The ticket is written down first, so that no job is ever out without one.
    async fn send(&mut self, job: Job, ticket: Ticket) -> Result<(), Error> {
        let Ticket { number, share, sent, losses, .. } = ticket;
        let line = job.without_meta().line();
        self.out.insert(number, (job, ticket));
        if !sent {
            self.note(number, false)?;
            let (batch, call) = (self.name, self.call);
            let parcel = Parcel { batch, call, ticket: number, share, losses, job: line };
            self.queue.send_job(&parcel).await?;
            self.note(number, true)?;
        }
        Ok(())
    }

    fn note(&self, number: u64, sent: bool) -> Result<(), Error> {
        let (job, ticket) = &self.out[&number];
        let written = self.bookmark(job).write(&Ticket { sent, ..*ticket });
        written.map_err(at(&self.batch.machine.runtime.host().state))
    }

    /// Waits for one reply. The server keeps it until it has been dealt with.
    async fn collect(&mut self, inbox: &Inbox) -> Result<(), Error> {
        let message = inbox.next().await?;
        let number = ticket_of(&message).unwrap_or_default();
        if self.out.contains_key(&number) {
            let garbled = || Reply::Refused("its reply makes no sense; is it up to date?".into());
            let reply = self.queue.read(&message).await?.unwrap_or_else(garbled);
            self.settle(number, reply).await?;
        }
        message.ack().await.ok();
        self.queue.discard_parts(number).await;
        Ok(())
    }

    async fn settle(&mut self, number: u64, reply: Reply) -> Result<(), Error> {
        let Some((job, mut ticket)) = self.out.remove(&number) else { return Ok(()) };
        let wasted = match reply {
            Reply::Ended(report) => return self.record(&job, &ticket, *report),
            Reply::Refused(why) => {
                let why = Judgement::failed(Reason::SetupFailed, format!("a node refused: {why}"));
                return self.record(&job, &ticket, Report::unstarted(&job, why));
            }
            Reply::Returned(spent) => spent,
            Reply::Lost => {
                ticket.losses += 1;
                ticket.share.worst_case()
            }
        };
        self.charge(wasted);
        ticket.wasted += wasted;
        match self.batch.tally.halt {
            None => self.hand_out(job, ticket.losses, ticket.wasted).await,
            Some(_) => self.record(&job, &ticket, Report::unstarted(&job, cancelled())),
        }
    }

    fn record(&mut self, job: &Job, ticket: &Ticket, mut report: Report) -> Result<(), Error> {
        (report.end.id, report.end.meta) = (job.id.clone(), job.meta.clone());
        // If the node resumed a run, its earlier sittings must count once: by an earlier line, as
        // `wasted`, or else now.
        let on_record = report.end.run.as_ref().and_then(|run| self.batch.log.spent.get(run));
        if on_record.is_none() && ticket.wasted == Usage::default() {
            report.spent = report.end.usage;
        }
        report.end.usage =
            on_record.copied().into_iter().chain([ticket.wasted, report.spent]).sum();
        self.budget = self.budget.less(report.spent);
        self.batch.record(report, &mut self.watcher)?;
        // The server is about to forget it.
        self.batch.log.sync()?;
        self.bookmark(job).remove();
        Ok(())
    }

    /// Withdraws the jobs that are still out. Those that had started reply with what they spent.
    async fn wind_up(&mut self, inbox: &Inbox) -> Result<(), Error> {
        for (&number, (job, _)) in &self.out {
            if self.queue.withdraw(number).await? {
                self.bookmark(job).remove();
            }
        }
        while !self.out.is_empty()
            && let Ok(collected) = timeout(LINGER, self.collect(inbox)).await
        {
            collected?;
        }
        self.out.values().for_each(|(job, _)| self.bookmark(job).remove());
        if self.batch.tally.open() == 0 {
            self.queue.close_reply_inbox(self.name).await;
            self.bookmarks.for_batch().remove();
            self.bookmarks.remove_if_empty();
        }
        Ok(())
    }

    fn charge(&mut self, usage: Usage) {
        self.budget = self.budget.less(usage);
        self.batch.tally.usage += usage;
    }

    fn bookmark(&self, job: &Job) -> Bookmark {
        self.bookmarks.for_job(job, Path::new(""))
    }
}
