//! Runs a batch on this machine.

use std::pin::pin;
use std::sync::Arc;

use ganger_models::Budget;
use ganger_protocol::settings::Settings;
use ganger_runtime::Pool;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::runner::Runner;
use crate::{Batch, Error, Watcher};

impl Batch {
    /// Once `cancel` ends, the running jobs are cancelled and no more are started.
    pub async fn run(
        &mut self,
        cancel: impl Future,
        mut watcher: impl Watcher,
    ) -> Result<(), Error> {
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
}
