//! A batch that has been checked: the jobs that remain, and the record of those that have ended.

use std::collections::HashMap;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use futures_util::future::OptionFuture;
use ganger_protocol::settings::Settings;
use ganger_protocol::usage::Usage;
use ganger_protocol::verdict::{Judgement, Reason, Verdict};
use ganger_runtime::Runtime;
use ganger_sandbox::make_private_folder;

use crate::bookmarks::{self, Bookmarks};
use crate::error::at;
use crate::file::{self, Spool};
use crate::job::{Job, refuse_landing};
use crate::log::Log;
use crate::result::Report;
use crate::runner::{Started, cancelled};
use crate::{Error, Machine, Shard, Tally, clones, queue};

/// What the user asks of a jobs file.
pub struct Request<'a> {
    /// Where the file's relative paths start from.
    pub folder: &'a Path,
    /// Makes the paths in a job's settings absolute.
    pub anchor: &'a (dyn Fn(&mut Settings) + Sync),
    /// With none, results are kept in a file of the batch's own.
    pub out: Option<&'a Path>,
    pub shard: Option<Shard>,
    pub retry_failed: bool,
    pub venue: Venue,
}

/// Where the jobs are to run, which decides what can be checked beforehand.
#[derive(Debug, Clone, Copy)]
pub enum Venue {
    Here,
    Queue,
}

/// Called with each result's line, newline included, once it is on record. It must not block.
pub trait Watcher: FnMut(&str, &Tally) {}

impl<F: FnMut(&str, &Tally)> Watcher for F {}

pub struct Batch {
    pub(crate) machine: Machine,
    pub(crate) bookmarks: Bookmarks,
    pub(crate) log: Log,
    pub(crate) tally: Tally,
    /// The jobs that are to be run, each with the number of its line.
    pending: HashMap<String, usize>,
    spool: Spool,
}

impl Batch {
    /// An error is a refusal: nothing was started or spent.
    pub async fn open(
        source: impl Read,
        request: Request<'_>,
        machine: Machine,
    ) -> Result<Self, Error> {
        refuse_landing(&machine.flags).map_err(|why| Error::Flags(why.into()))?;
        let state = &machine.runtime.host().state;
        let folder = bookmarks::folder(state);
        let spool = make_private_folder(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        let spool = Spool(spool.map_err(at(&folder))?);
        let mut pending = check(source, &request, &machine, &spool).await?;

        let out = request.out.map_or_else(|| own_file(&folder), Path::to_owned);
        let (log, past) = Log::open(&out)?;
        let bookmarks = Bookmarks::of(state, log.path.as_os_str().as_encoded_bytes());
        let mut spent = log.spent.clone();
        spent.extend(unfinished_runs(&bookmarks, &machine.runtime));
        let usage = spent.into_values().sum();
        let mut tally = Tally { jobs: pending.len(), usage, ..Tally::default() };
        for (id, past) in past {
            let has_ended = past.is_final && (past.ok || !request.retry_failed);
            if has_ended && pending.remove(&id).is_some() {
                tally.skip(&past);
            }
        }
        Ok(Self { machine, bookmarks, log, tally, pending, spool })
    }

    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    /// The file that holds the results.
    pub fn results(&self) -> &Path {
        &self.log.path
    }

    /// Every job of the batch. Ask [`Self::is_pending`] of each.
    pub(crate) fn jobs(&self) -> Result<impl Iterator<Item = Result<Job, Error>> + use<>, Error> {
        self.spool.jobs().map_err(at(&self.machine.runtime.host().state))
    }

    pub(crate) fn is_pending(&self, job: &Job) -> bool {
        self.pending.contains_key(&job.id.to_string())
    }

    pub(crate) fn record(
        &mut self,
        mut report: Report,
        watcher: &mut impl Watcher,
    ) -> Result<(), Error> {
        let end = &mut report.end;
        if let (Verdict::Cancelled, Some(halt)) = (end.verdict, &self.tally.halt)
            && halt.verdict == Verdict::Paused
        {
            (end.verdict, end.reason, end.message) =
                (halt.verdict, halt.reason, halt.message.clone());
        }
        let line = serde_json::to_string(end).expect("a result is JSON") + "\n";
        self.log.append(&line)?;
        self.tally.add(end);
        self.tally.usage += report.spent;
        self.tally.halt = self.tally.halt.take().or(report.halt);
        watcher(&line, &self.tally);
        Ok(())
    }

    /// Ends, with the reason, when the running jobs are to be stopped.
    pub(crate) fn interruption<F: Future>(
        &self,
        cancel: F,
    ) -> impl Future<Output = Judgement> + use<F> {
        let time_up = self.machine.flags.max_time.map(tokio::time::sleep);
        async move {
            tokio::select! {
                _ = cancel => cancelled(),
                Some(()) = OptionFuture::from(time_up) => {
                    Judgement::new(Verdict::Paused, Reason::Budget, "the batch's `max-time` ran out")
                }
            }
        }
    }
}

/// What each has spent. After a crash, that is more than its job's last line says.
fn unfinished_runs(bookmarks: &Bookmarks, runtime: &Runtime) -> HashMap<String, Usage> {
    let runs = bookmarks.all().filter_map(|bookmark| bookmark.read::<Started>()?.find(runtime));
    runs.filter_map(|run| Some((run.id().to_owned(), Runtime::spent(&run).ok()?))).collect()
}

fn own_file(folder: &Path) -> PathBuf {
    folder.join(format!("{:016x}.jsonl", fastrand::u64(..)))
}

/// Checks every job, and spools those of the shard. Gives their ids and line numbers.
async fn check(
    source: impl Read,
    request: &Request<'_>,
    machine: &Machine,
    spool: &Spool,
) -> Result<HashMap<String, usize>, Error> {
    let (state, mut spooled) = (&machine.runtime.host().state, BufWriter::new(&spool.0));
    let (mut ours, mut others) = (HashMap::new(), HashMap::new());
    for job in file::jobs(source) {
        let (number, mut job) = job?;
        let refusal = |cause| Error::Line { number, cause };
        let is_ours = request.shard.is_none_or(|shard| shard.holds(&job.id));
        let seen = if is_ours { &mut ours } else { &mut others };
        if let Some(first) = seen.insert(job.id.to_string(), number) {
            return Err(refusal(format!("the id `{}` is also that of line {first}", job.id)));
        }
        job.layers().for_each(request.anchor);
        if let Some(repo) = &job.repo {
            clones::vet(repo, job.reference.as_deref()).map_err(refusal)?;
        }
        // Another shard's folders and keys may be on another machine.
        if is_ours {
            match request.venue {
                Venue::Here => {
                    locate(&mut job, request.folder, &machine.runtime.host().home);
                    machine.vet(&job).await.map_err(refusal)?;
                }
                Venue::Queue => queue::prepare(&mut job, &machine.flags).map_err(refusal)?,
            }
            writeln!(spooled, "{}", job.line()).map_err(at(state))?;
        }
    }
    spooled.flush().map_err(at(state))?;
    if ours.is_empty() && others.is_empty() { Err(Error::NoJobs) } else { Ok(ours) }
}

/// Makes the path of the job's project absolute.
fn locate(job: &mut Job, folder: &Path, home: &Path) {
    let absolute = |path: &Path| match path.strip_prefix("~") {
        Ok(in_home) => home.join(in_home),
        Err(_) => folder.join(path),
    };
    match &mut job.repo {
        Some(repo) if clones::is_path(repo) => {
            *repo = absolute(repo.as_ref()).display().to_string()
        }
        Some(_) => {}
        None => job.cwd = job.cwd.as_deref().map(absolute),
    }
}
