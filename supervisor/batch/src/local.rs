//! Runs a batch on this machine.

use std::pin::pin;
use std::sync::Arc;

use ganger_models::Budget;
use ganger_protocol::event::Kind;
use ganger_protocol::settings::Settings;
use ganger_protocol::usage::Usage;
use ganger_runtime::Pool;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::runner::{Runner, Started};
use crate::{Batch, Error, Watcher};

impl Batch {
    /// Once `cancel` ends, the running jobs are cancelled and no more are started.
    pub async fn run(
        &mut self,
        cancel: impl Future,
        mut watcher: impl Watcher,
    ) -> Result<(), Error> {
        self.tally.usage += self.unrecorded_usage();
        let Settings { max_tokens, max_cost, .. } = self.machine.flags;
        let budget =
            Budget::new(max_tokens.map(|it| it.0), max_cost.map(|it| it.0), self.tally.usage, None);
        let width = self.machine.width();
        let pool = Pool::new(width, budget);
        let runner = Arc::new(Runner::new(self.machine.clone(), self.bookmarks.clone()));
        let (stop, mut interruption) = (CancellationToken::new(), pin!(self.interruption(cancel)));
        let (mut jobs, mut running) = (self.jobs()?, JoinSet::new());
        loop {
            while self.tally.halt.is_none()
                && running.len() < width as usize
                && let Some(job) = jobs.next().transpose()?
            {
                if self.is_pending(&job) {
                    let (runner, pool, stop) = (runner.clone(), pool.clone(), stop.clone());
                    running.spawn(async move { runner.run(&job, pool, &stop).await });
                }
            }
            tokio::select! {
                biased;
                why = &mut interruption, if !stop.is_cancelled() => {
                    self.tally.halt = Some(why);
                    stop.cancel();
                }
                ended = running.join_next() => {
                    let Some(ended) = ended else { break };
                    let (report, hold) = ended.expect("a job does not panic");
                    let is_over = report.end.is_final;
                    self.record(report, &mut watcher)?;
                    hold.release(is_over);
                }
            }
        }
        self.bookmarks.remove_if_empty();
        self.log.sync()
    }

    /// What runs have spent beyond what their results say, because an earlier call was killed.
    fn unrecorded_usage(&self) -> Usage {
        let recorded = self.reopened.values().filter_map(|it| Some((it.run.as_deref()?, it.usage)));
        let recorded: std::collections::HashMap<_, _> = recorded.collect();
        let started = self.bookmarks.all().filter_map(|bookmark| bookmark.read::<Started>());
        let mut unrecorded = Usage::default();
        for run in started.filter_map(|started| started.find(&self.machine.runtime)) {
            let known = recorded.get(run.id()).map_or(0, Usage::tokens);
            let mut so_far = 0;
            for event in run.events().into_iter().flatten().map_while(Result::ok) {
                if let Kind::ModelCall { usage, .. } = event.kind {
                    so_far += usage.tokens();
                    if so_far > known {
                        unrecorded += usage;
                    }
                }
            }
        }
        unrecorded
    }
}
