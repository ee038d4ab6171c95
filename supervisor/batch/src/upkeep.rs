//! Keeps what batches leave in the state folder within `keep-for` and `keep-size`.

use std::fs;
use std::path::{Path, PathBuf};

use ganger_protocol::settings::Settings;
use ganger_runtime::Runtime;
use ganger_store::Standing;
use ganger_store::prune::{self, Limits};

use crate::bookmarks::{self, Bookmarks};
use crate::clones;
use crate::runner::Started;

/// It does its work at most once an hour. What cannot be deleted now is tried again then.
pub(crate) async fn tidy(runtime: &Runtime, settings: &Settings) {
    if !prune::take_turn(&runtime.host().state) {
        return;
    }
    let limits = Limits { age: settings.keep_for(), size: settings.keep_size().0 };
    let runtime = runtime.clone();
    let work = move || {
        sweep(&runtime, limits);
        prune::prune(runtime.store(), limits).ok();
    };
    tokio::task::spawn_blocking(work).await.ok();
}

/// Deletes clones that nobody has used, and gives up batches that nobody has gone on with.
fn sweep(runtime: &Runtime, limits: Limits) {
    let state = &runtime.host().state;
    // What a running batch is using must outlast even a `keep-for` of zero.
    let age = limits.age.max(std::time::Duration::from_hours(7 * 24));
    let is_old = |path: &PathBuf| {
        let modified = path.metadata().and_then(|found| found.modified());
        modified.is_ok_and(|time| time.elapsed().is_ok_and(|idle| idle > age))
    };
    for batch in entries(&bookmarks::folder(state)).filter(is_old) {
        let started = Bookmarks::from(batch.clone()).all().filter_map(|it| it.read::<Started>());
        for run in started.filter_map(|started| started.find(runtime)) {
            run.set_standing(Standing::Empty).ok();
        }
        fs::remove_dir_all(&batch).or_else(|_| fs::remove_file(&batch)).ok();
    }
    for clone in entries(&clones::folder(state)).flat_map(|repo| entries(&repo)).filter(is_old) {
        clones::discard(&clone).ok();
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
