//! Turns one job into a run, and the run into a report.

mod notes;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ganger_protocol::settings::Settings;
use ganger_protocol::verdict::{Judgement, Reason, Verdict};
use ganger_runtime::{Context, Order, Outcome, Pool, Run, Runtime};
use ganger_store::{RunDir, Standing};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use self::notes::Notes;
use crate::bookmarks::{Bookmark, Bookmarks};
use crate::clones::{self, Clones};
use crate::job::Job;
use crate::result::Report;
use crate::upkeep;

/// Reads a project's settings under the given flags, and applies the trust rule.
pub trait Projects: Fn(&Path, &Settings) -> Result<Context, String> + Send + Sync {}

impl<F: Fn(&Path, &Settings) -> Result<Context, String> + Send + Sync> Projects for F {}

/// Where jobs run.
#[derive(Clone)]
pub struct Machine {
    pub runtime: Runtime,
    /// The project of a job that names none. Canonical.
    pub project: PathBuf,
    pub projects: Arc<dyn Projects>,
    /// The command line's settings, with absolute paths.
    pub flags: Settings,
    /// The user's own settings, the flags included, with nothing of any project's.
    pub settings: Settings,
}

impl Machine {
    /// How many workers run at once.
    pub(crate) fn width(&self) -> u32 {
        self.settings.jobs().0.try_into().unwrap_or(u32::MAX)
    }

    /// Refuses what would keep the job from starting. No repository is cloned for this.
    pub(crate) async fn vet(&self, job: &Job) -> Result<(), String> {
        let project = match &job.repo {
            Some(_) => clones::folder(&self.runtime.host().state),
            None => self.folder(job)?,
        };
        if self.runtime.host().home.starts_with(&project) {
            return Err(format!(
                "{project:?} is too wide for a project; name one with -C or `cwd`"
            ));
        }
        let (order, context) = self.order(job, &project)?;
        self.runtime.vet(order, context).await.map_err(|error| error.to_string())
    }

    pub(crate) fn folder(&self, job: &Job) -> Result<PathBuf, String> {
        job.cwd.as_ref().map_or(Ok(self.project.clone()), |cwd| real_folder(&self.project, cwd))
    }

    /// A job's own keys win over the flags, and a budget among the flags is not the job's.
    fn order(&self, job: &Job, project: &Path) -> Result<(Order, Context), String> {
        let (max_tokens, max_cost, max_time) = (None, None, None);
        let flags = Settings { max_tokens, max_cost, max_time, ..self.flags.clone() };
        let mut context = (self.projects)(project, &flags.overlaid(&job.settings))?;
        (context.flags.apply, context.settings.branch) = (Some(false), None);
        let settings = context.settings.overlaid(&context.flags);
        if self.flags.max_cost.is_some() {
            // A ceiling that is spelt out makes the run refuse a model whose price is unknown.
            context.flags.max_cost = Some(settings.max_cost());
        }
        Ok((job.order(settings.check), context))
    }
}

pub(crate) fn real_folder(from: &Path, cwd: &Path) -> Result<PathBuf, String> {
    // With `/.`, a file is refused as no folder.
    from.join(cwd).join(".").canonicalize().map_err(|why| format!("`cwd` {cwd:?}: {why}"))
}

/// What a job's bookmark holds.
#[derive(Serialize, Deserialize)]
pub(crate) struct Started {
    project: PathBuf,
    run: String,
}

impl Started {
    pub(crate) fn find(&self, runtime: &Runtime) -> Option<RunDir> {
        runtime.store().for_jobs().find(&self.project, Some(&self.run)).ok()
    }
}

/// Keeps a job's run from being pruned until its result is safe.
#[derive(Default)]
pub(crate) struct Hold(Option<(RunDir, Bookmark)>);

impl Hold {
    /// Unless the job is over, a later call resumes the run if it is still there.
    pub(crate) fn release(self, is_over: bool) {
        let Some((run, bookmark)) = self.0 else { return };
        run.set_standing(Standing::Empty).ok();
        if is_over {
            bookmark.remove();
        }
    }
}

/// Runs the jobs of one batch.
pub(crate) struct Runner {
    machine: Machine,
    runtime: Runtime,
    clones: Clones,
    bookmarks: Bookmarks,
}

impl Runner {
    pub(crate) fn new(machine: Machine, bookmarks: Bookmarks) -> Self {
        let (runtime, clones) = (machine.runtime.for_jobs(), Clones::new(machine.runtime.host()));
        Self { machine, runtime, clones, bookmarks }
    }

    pub(crate) async fn run(
        &self,
        job: &Job,
        pool: Pool,
        cancel: &CancellationToken,
    ) -> (Report, Hold) {
        upkeep::tidy(&self.runtime, &self.machine.settings).await;
        let why = match self.try_run(job, pool, cancel).await {
            Ok(ran) => return ran,
            Err(_) if cancel.is_cancelled() => cancelled(),
            Err(why) => Judgement::failed(Reason::SetupFailed, why),
        };
        (Report::unstarted(job, why), Hold(None))
    }

    async fn try_run(
        &self,
        job: &Job,
        pool: Pool,
        cancel: &CancellationToken,
    ) -> Result<(Report, Hold), String> {
        let project = cancel.run_until_cancelled(self.project(job)).await.ok_or("cancelled")??;
        let (order, context) = self.machine.order(job, &project)?;
        let settings = context.settings.overlaid(&context.flags);
        let require_verified = settings.require_verified();
        let bookmark = self.bookmarks.for_job(&job.with_check(settings.check), &project);
        let notes = Notes::default();
        // A job that goes on has the present settings, like the jobs beside it.
        let context = Context { pool: Some(pool), replaces_kept_settings: true, ..context };
        let resumed = self.resume(&bookmark, &context, &notes).await;
        notes.forget_spending();
        let (dir, outcome) = match resumed {
            Some(Resumed::Succeeded(dir, outcome)) => (dir, *outcome),
            Some(Resumed::Going(run)) => finish(*run, cancel).await,
            None => {
                let run = self.runtime.start(order, context, notes.observer()).await;
                let run = run.map_err(|error| error.to_string())?;
                // Without it, the worst that can happen is that the job starts afresh.
                bookmark.write(&Started { project, run: run.dir().id().into() }).ok();
                finish(run, cancel).await
            }
        };
        let mut report = notes.report(job, dir.id(), outcome);
        report.end.ok &= report.end.verdict == Verdict::Verified || !require_verified;
        if !report.end.changed.is_empty() {
            self.add_patch(&mut report, &dir).await;
        }
        Ok((report, Hold(Some((dir, bookmark)))))
    }

    async fn project(&self, job: &Job) -> Result<PathBuf, String> {
        let Some(repo) = &job.repo else { return self.machine.folder(job) };
        let checkout = self.clones.checkout(repo, job.reference.as_deref().unwrap_or("HEAD")).await;
        let checkout = checkout.map_err(|why| format!("cannot clone the `repo`: {why}"))?;
        let Some(cwd) = &job.cwd else { return Ok(checkout) };
        let folder = real_folder(&checkout, cwd).ok().filter(|it| it.starts_with(&checkout));
        folder.ok_or_else(|| format!("`cwd` {cwd:?} is not a folder inside the `repo`"))
    }

    /// `None` if there is no run to go on with.
    async fn resume(&self, mark: &Bookmark, context: &Context, notes: &Notes) -> Option<Resumed> {
        let dir = mark.read::<Started>()?.find(&self.runtime)?;
        match self.runtime.resume(&dir, context.clone(), notes.observer()).await {
            Ok(run) => Some(Resumed::Going(run.into())),
            Err(ganger_runtime::Error::Succeeded(_)) => {
                let outcome = notes.replay(&dir)?;
                Some(Resumed::Succeeded(dir, outcome.into()))
            }
            Err(_) => None,
        }
    }

    async fn add_patch(&self, Report { end, .. }: &mut Report, dir: &RunDir) {
        let (runtime, dir) = (self.runtime.clone(), dir.clone());
        let patch = tokio::task::spawn_blocking(move || runtime.kept(&dir)?.diff(None)).await;
        let patch = patch.expect("the workspace does not panic").map_err(|why| why.to_string());
        // Content that is not UTF-8 comes in git's own encoding for binary files.
        match patch.and_then(|patch| String::from_utf8(patch).map_err(|why| why.to_string())) {
            Ok(patch) => end.patch = patch,
            Err(why) => {
                (end.verdict, end.reason, end.message) =
                    (Verdict::Failed, Reason::SystemError, why);
                (end.ok, end.is_final) = (false, false);
            }
        }
    }
}

enum Resumed {
    Going(Box<Run>),
    /// The last call died between the end of the run and the recording of its result.
    Succeeded(RunDir, Box<Outcome>),
}

async fn finish(run: Run, cancel: &CancellationToken) -> (RunDir, Outcome) {
    let (dir, control) = (run.dir().clone(), run.control());
    let mut finish = Box::pin(run.finish());
    if let Some(outcome) = cancel.run_until_cancelled(&mut finish).await {
        return (dir, outcome);
    }
    control.cancel();
    (dir, finish.await)
}

pub(crate) fn cancelled() -> Judgement {
    Judgement::new(Verdict::Cancelled, Reason::Interrupted, "the batch was cancelled")
}
