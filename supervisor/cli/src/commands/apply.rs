use ganger_protocol::plan::TaskId;
use ganger_runtime::Applied;
use ganger_runtime::Error::{Conflict, Unresolved};

use crate::args::WhichRun;
use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::screen::{self, text::first_of};

const LISTED_PATHS: usize = 20;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: WhichRun,
    /// Only this task's changes, accepted or not
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Land a conflict too, with markers
    #[arg(long)]
    merge: bool,
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        let kept = here.runtime.kept(&here.run(&self.which)?)?;
        match kept.apply(self.task.as_deref().map(TaskId::from).as_ref(), self.merge) {
            Err(conflict @ (Conflict(_) | Unresolved(_))) if !self.merge => {
                Err(Error::failed(format_args!("{conflict}; --merge lands it with markers")))
            }
            applied => report("landed", &applied?),
        }
    }
}

/// A conflict is a failure, as it is for `git merge`: a script must not go on over it.
pub(super) fn report(done: &str, applied: &Applied) -> Result<u8> {
    remarks(done, applied).iter().for_each(screen::note);
    let is_clean = applied.marked.is_empty() && applied.left_out.is_empty();
    Ok(if is_clean { status::OK } else { status::FAILED })
}

pub(crate) fn remarks(done: &str, applied: &Applied) -> Vec<String> {
    let paths = match first_of(&applied.paths, LISTED_PATHS) {
        paths if paths.is_empty() => "no file had to change".to_owned(),
        paths => format!("{done}: {paths}"),
    };
    let marked = (!applied.marked.is_empty())
        .then(|| format!("resolve the conflict markers in {}", applied.marked.join(", ")));
    let left_out = applied.left_out.iter().map(|path| {
        format!(
            "{path} conflicts and cannot hold markers, so yours stays; to get the run's, take back \
             your change and apply again"
        )
    });
    [paths].into_iter().chain(applied.notes.clone()).chain(left_out).chain(marked).collect()
}
