//! The runs that a server carries out in its own process. Each gets its end before the server goes.

use std::io;

use ganger_runtime::{Outcome, Run};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

#[derive(Clone, Default)]
pub(crate) struct InFlight {
    runs: TaskTracker,
    stopping: CancellationToken,
}

impl InFlight {
    /// The run is cancelled when `unwanted` comes, or the server stops.
    pub(crate) fn finish<F: Future>(
        &self,
        run: Run,
        unwanted: F,
    ) -> impl Future<Output = Outcome> + use<F> {
        let cancelled = self.stopping.clone().run_until_cancelled_owned(unwanted);
        self.runs.track_future(run.finish_or_cancel(cancelled))
    }

    /// Serves until `stop`, and then waits for the runs that it has cancelled.
    pub(crate) async fn serve_until(
        &self,
        stop: impl Future,
        serving: impl Future<Output = io::Result<()>>,
    ) -> io::Result<()> {
        let served = tokio::select! {
            served = serving => served,
            _ = stop => Ok(()),
        };
        self.stopping.cancel();
        self.runs.close();
        self.runs.wait().await;
        served
    }
}
