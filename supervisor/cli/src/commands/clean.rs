use bytesize::ByteSize;
use ganger_store::{RunDir, StoreError, prune};

use crate::args::WhichRun;
use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::screen::{self, text::plural};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The ids of the runs to delete [default: all of this project's]
    #[arg(value_name = "RUN")]
    ids: Vec<String>,
    /// The runs of every project
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Also those that hold work which has not landed
    #[arg(long)]
    force: bool,
    /// Only list what would be deleted
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        let store = here.runtime.store();
        let projects = if self.all {
            store.projects()?
        } else {
            [store, &store.for_jobs()].map(|store| store.project(&here.project)).into()
        };
        let mut runs = self.named(here)?;
        for project in projects.iter().filter(|_| self.ids.is_empty()) {
            runs.extend(project.runs()?.into_iter().filter(|run| !run.is_live()));
        }
        let (doomed, spared): (Vec<_>, Vec<_>) = runs.iter().partition(|run| self.may_delete(run));
        let size = ByteSize(doomed.iter().map(|run| prune::size(run.path())).sum());
        let count = plural(doomed.len(), "run");
        if self.dry_run {
            screen::print(doomed.iter().map(|run| run.id().to_owned()))?;
            screen::note(format_args!("would delete {count}, {size}"));
        } else {
            prune::remove(&doomed, |run| self.may_delete(run))?;
            projects.iter().try_for_each(prune::tidy)?;
            screen::note(format_args!("deleted {count}, {size}"));
        }
        if !spared.is_empty() {
            let spared = plural(spared.len(), "run");
            screen::note(format_args!("kept {spared} with work that has not landed; see --force"));
        }
        Ok(status::OK)
    }

    fn may_delete(&self, run: &RunDir) -> bool {
        self.force || prune::is_spare(run)
    }

    /// If any of the runs that were named cannot go, none does.
    fn named(&self, here: &Here) -> Result<Vec<RunDir>> {
        let find = |id: &String| match here.run(&WhichRun { id: Some(id.clone()) })? {
            run if run.is_live() => Err(StoreError::Live(id.clone()).into()),
            run if self.may_delete(&run) => Ok(run),
            _ => Err(Error::refused(format_args!(
                "run {id} holds work that has not landed; `ganger apply` lands it, and --force \
                 deletes it"
            ))),
        };
        let ids: std::collections::BTreeSet<_> = self.ids.iter().collect();
        ids.into_iter().map(find).collect()
    }
}
