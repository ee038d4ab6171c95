mod progress;

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ganger_batch::{Batch, Machine, Queue, Request, Shard, Tally, Venue};
use ganger_protocol::settings::Settings;
use ganger_protocol::verdict::Verdict;
use tokio::sync::Notify;
use tokio::time::interval;

use self::progress::Progress;
use crate::args::Options;
use crate::error::{Error, Result, status};
use crate::flags::Flags;
use crate::here::Here;
use crate::signals::Stop;
use crate::{config, screen};

const FRAME: Duration = Duration::from_millis(250);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Jobs, one JSON object a line; `-` reads them from standard input
    file: PathBuf,
    /// Also append the results here, and skip the jobs that it shows as ended
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Run the jobs again that --out shows as failed
    #[arg(long, requires = "out")]
    retry_failed: bool,
    /// Run only the Ith of N parts of the jobs, counting from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Have `ganger node`s run the jobs, through a NATS server: nats://HOST:PORT or tls://HOST:PORT
    #[arg(long, value_name = "URL")]
    queue: Option<String>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub(crate) async fn run(self, here: &Here) -> Result<u8> {
        let queue = self.connect(here).await?;
        let mut batch = self.open(here).await?;
        if let Some(queue) = &queue
            && batch.tally().open() > 0
            && !queue.has_nodes().await
        {
            screen::note("waiting for a node; start one with `ganger node --queue URL`");
        }
        let mut stop = Stop::catch()?;
        let progress = RefCell::new(Progress::new(batch.tally()));
        let cancel = Notify::new();
        let watcher = |line: &str, tally: &Tally| progress.borrow_mut().result(line, tally);
        let work = async {
            match &queue {
                Some(queue) => batch.submit(queue, cancel.notified(), watcher).await,
                None => batch.run(cancel.notified(), watcher).await,
            }
        };
        let ran = tokio::select! {
            ran = Box::pin(work) => ran.map_err(Error::failed),
            error = watch(&mut stop, &cancel) => Err(error),
            never = redraw(&progress) => match never {},
        };
        let (progress, signalled) = (progress.into_inner(), stop.status());
        let delivered = tokio::select! {
            written = progress.close(batch.tally()) => written.is_ok(),
            _ = stop.impatience() => false,
        };
        self.conclude(&batch, delivered);
        ran.map(|()| signalled.unwrap_or_else(|| exit_status(batch.tally())))
    }

    async fn connect(&self, here: &Here) -> Result<Option<Queue>> {
        let Some(url) = &self.queue else { return Ok(None) };
        Queue::connect(url, &here.host().env).await.map(Some).map_err(Error::refused)
    }

    async fn open(&self, here: &Here) -> Result<Batch> {
        let (name, source): (_, Box<dyn Read>) = match self.file.display().to_string() {
            name if name == "-" => ("standard input".into(), Box::new(io::stdin())),
            name => (name.clone(), Box::new(File::open(&self.file).map_err(Error::at(name))?)),
        };
        let file = here.cwd.join(&self.file);
        // A pipe, such as `<(…)`, has no folder of its own.
        let folder = file.parent().filter(|_| file.is_file()).unwrap_or(&here.cwd);
        let request = Request {
            folder,
            anchor: &|settings| config::anchor(settings, folder, here),
            out: self.out.as_deref(),
            shard: self.shard,
            retry_failed: self.retry_failed,
            venue: if self.queue.is_some() { Venue::Queue } else { Venue::Here },
        };
        let machine = machine(here, &self.options.flags, self.options.trust)?;
        Batch::open(source, request, machine).await.map_err(|error| match error {
            ganger_batch::Error::Line { .. } | ganger_batch::Error::NoJobs => {
                Error::at(name)(error)
            }
            _ => Error::refused(error),
        })
    }

    /// Without `--out`, the batch's own file of results stays only while it is of use.
    fn conclude(&self, batch: &Batch, delivered: bool) {
        let (open, results) = (batch.tally().open(), batch.results());
        if !delivered {
            screen::note(format_args!("Not every result was read; see {}", results.display()));
        }
        match (open, &self.out) {
            (0, None) if delivered => drop(fs::remove_file(results)),
            (0, _) => {}
            (_, Some(_)) => screen::note("To go on, run the same command again."),
            (_, None) => screen::note(format_args!("To go on, add --out {}", results.display())),
        }
    }
}

/// This machine, as a place to run jobs.
pub(super) fn machine(here: &Here, flags: &Flags, trust: bool) -> Result<Machine> {
    let base = here.clone();
    let context = move |project: &Path, flags: &Settings| {
        let here = Here { project: project.to_owned(), ..base.clone() };
        let options = Options { flags: Flags(flags.clone()), trust, ..Options::default() };
        config::context(&here, &options, &Settings::default()).map_err(|error| error.message)
    };
    // A folder that is no project has no settings to add to the user's own.
    let own = context(&here.host().state.join("batches"), &flags.0).map_err(Error::refused)?;
    Ok(Machine {
        runtime: here.runtime.clone(),
        project: here.project.clone(),
        projects: Arc::new(context),
        settings: own.settings.overlaid(&own.flags),
        flags: own.flags,
    })
}

/// Asks for an orderly stop at the first signal, and ends at one that insists.
pub(super) async fn watch(stop: &mut Stop, cancel: &Notify) -> Error {
    Error { status: stop.watch(|| cancel.notify_one()).await, message: "stopped at once".into() }
}

async fn redraw(progress: &RefCell<Progress>) -> std::convert::Infallible {
    let mut frames = interval(FRAME);
    loop {
        frames.tick().await;
        progress.borrow().redraw();
    }
}

fn exit_status(tally: &Tally) -> u8 {
    let paused = tally.groups.iter().filter(|((verdict, _), _)| *verdict == Verdict::Paused);
    let paused: usize = paused.map(|(_, group)| group.count).sum();
    match &tally.halt {
        _ if tally.succeeded == tally.jobs => status::OK,
        Some(halt) if halt.verdict == Verdict::Paused => status::PAUSED,
        _ if tally.succeeded + paused == tally.jobs => status::PAUSED,
        _ => status::FAILED,
    }
}
