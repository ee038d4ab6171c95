//! Deleting runs: on request, and by age and size. Work that has not landed is never pruned.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ganger_sandbox::remove_tree;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::error::{StoreError, at};
use crate::{Project, RunDir, Standing, Store};

const BETWEEN_PRUNINGS: Duration = Duration::from_hours(1);
const TRASH: &str = "trash";
/// Deleting mostly waits for the disk, so more threads than cores help.
const THREADS: usize = 8;

/// How long runs with no unlanded work are kept, and how many bytes they may take together.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub age: Duration,
    pub size: u64,
}

/// Whether it is time to prune. Of the callers in one hour, only the first hears that it is.
pub fn take_turn(state: &Path) -> bool {
    let stamp = state.join("pruned");
    age(&stamp).is_none_or(|age| age > BETWEEN_PRUNINGS) && File::create(stamp).is_ok()
}

/// Deletes the runs of all projects that are too old, then the oldest until the rest fit.
pub fn prune(store: &Store, limits: Limits) -> Result<(), StoreError> {
    let projects = store.projects()?;
    let mut spare = Vec::new();
    for project in &projects {
        let runs = project.runs()?.into_iter().rev().enumerate();
        spare.extend(runs.filter(|(_, run)| is_spare(run)).map(|(newer, run)| (run, newer == 0)));
    }
    spare.sort_by(|(a, _), (b, _)| b.id().cmp(a.id()));
    let (mut taken, mut doomed) = (0, Vec::new());
    for (run, is_latest) in &spare {
        let too_old = idle(run) > limits.age;
        taken += if too_old { 0 } else { size(run.path()) };
        // However large a project's latest run is, `undo` still finds it.
        if too_old || taken > limits.size && !is_latest {
            doomed.push(run);
        }
    }
    // One that was resumed meanwhile, or cannot be deleted, does not hold up the rest.
    remove(&doomed, is_spare).ok();
    for project in &projects {
        let snapshots = project.path().join("snapshots");
        if age(&snapshots).is_some_and(|age| age > limits.age) {
            discard(&snapshots, &project.path().join(TRASH)).ok();
        }
    }
    projects.iter().try_for_each(tidy)
}

/// Whether deleting the run would lose no work.
pub fn is_spare(run: &RunDir) -> bool {
    let stillborn = || !run.has_started() && idle(run) > BETWEEN_PRUNINGS;
    run.standing() != Standing::Kept || stillborn()
}

/// Deletes each run for which `wanted` still holds once nothing else can be using it. An error is
/// the first one's, and the others have been tried.
pub fn remove(runs: &[&RunDir], wanted: impl Fn(&RunDir) -> bool + Sync) -> Result<(), StoreError> {
    let Some(first) = runs.first() else { return Ok(()) };
    let pool = ThreadPoolBuilder::new().num_threads(THREADS).build();
    let pool = pool.map_err(io::Error::other).map_err(at(first.path()))?;
    let results = runs.par_iter().map(|run| remove_one(run, &wanted));
    pool.install(|| results.reduce(|| Ok(()), Result::and))
}

fn remove_one(run: &RunDir, wanted: impl Fn(&RunDir) -> bool) -> Result<(), StoreError> {
    // Claiming a run that never started makes it look new, so that one is judged first.
    let stillborn = !run.has_started() && wanted(run);
    let _claim = run.claim()?;
    if stillborn || wanted(run) {
        discard(run.path(), &run.shared().with_file_name(TRASH))?;
    }
    Ok(())
}

/// Deletes what an interrupted removal left, and what the runs shared once there are none.
pub fn tidy(project: &Project) -> Result<(), StoreError> {
    let (shared, trash) = (project.path().join("shared"), project.path().join(TRASH));
    if project.runs()?.is_empty() && shared.exists() {
        discard(&shared, &trash)?;
    }
    delete(&trash).map_err(at(&trash))
}

/// The folder is moved first, so that it is never seen half deleted.
fn discard(folder: &Path, trash: &Path) -> Result<(), StoreError> {
    let moved = trash.join(folder.file_name().unwrap_or_default());
    let discarded = delete(&moved)
        .and_then(|()| fs::create_dir_all(trash))
        .and_then(|()| fs::rename(folder, &moved))
        .and_then(|()| delete(&moved));
    discarded.map_err(at(folder))
}

fn delete(folder: &Path) -> io::Result<()> {
    // Under `remove`, the threads share the files of a large run too.
    if rayon::current_thread_index().is_some() {
        let mut files = Vec::new();
        walk(folder, |path, found| files.extend(found.is_file().then(|| path.to_owned())));
        files.par_iter().for_each(|file| drop(fs::remove_file(file)));
    }
    remove_tree(folder)
}

/// The bytes that a folder takes on disk.
pub fn size(folder: &Path) -> u64 {
    let mut bytes = 0;
    walk(folder, |_, found| bytes += found.blocks() * 512);
    bytes
}

/// Visits a folder before its entries, and follows no link.
fn walk(root: &Path, mut visit: impl FnMut(&Path, &fs::Metadata)) {
    let mut ahead: Vec<PathBuf> = vec![root.to_owned()];
    while let Some(path) = ahead.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        visit(&path, &found);
        if found.is_dir() {
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            ahead.extend(entries.map(|entry| entry.path()));
        }
    }
}

/// The time since a run last ended, landed or was undone.
fn idle(run: &RunDir) -> Duration {
    age(&run.path().join("standing")).or_else(|| age(run.path())).unwrap_or_default()
}

fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;
    use std::time::SystemTime;

    use super::*;

    const DAY: Duration = Duration::from_hours(24);
    const MEGABYTE: u64 = 1 << 20;

    fn run(project: &Project, standing: Standing, days_old: u32) -> RunDir {
        let run = project.create_run().unwrap();
        let bulk: Vec<u8> = (0..MEGABYTE).map(|n| (n.pow(3) >> 11) as u8).chain([b'\n']).collect();
        run.claim().unwrap().append(&bulk).unwrap();
        run.set_standing(standing).unwrap();
        let then = SystemTime::now() - DAY * days_old;
        File::open(run.path().join("standing")).unwrap().set_modified(then).unwrap();
        run
    }

    fn remaining<const N: usize>(runs: &[RunDir; N]) -> [bool; N] {
        runs.each_ref().map(|run| run.path().exists())
    }

    #[test]
    fn old_runs_go_unless_they_hold_work_or_are_in_use() {
        let state = tempfile::tempdir().unwrap();
        let store = Store::new(state.path());
        let project = store.project(Path::new("/a"));
        let runs = [
            (Standing::Landed, 9),
            (Standing::Kept, 9),
            (Standing::Empty, 9),
            (Standing::Undone, 1),
        ]
        .map(|(standing, days_old)| run(&project, standing, days_old));
        let _in_use = runs[2].claim().unwrap();
        prune(&store, Limits { age: 7 * DAY, size: u64::MAX }).unwrap();
        assert_eq!(remaining(&runs), [false, true, true, true]);
    }

    #[test]
    fn past_the_size_the_oldest_go_but_never_a_projects_latest() {
        let state = tempfile::tempdir().unwrap();
        let store = Store::new(state.path());
        let runs = ["/a", "/b", "/b", "/b"]
            .map(|path| run(&store.project(Path::new(path)), Standing::Landed, 0));
        prune(&store, Limits { age: DAY, size: size(runs[0].path()) * 5 / 2 }).unwrap();
        assert_eq!(remaining(&runs), [true, false, true, true]);
    }

    #[test]
    fn a_run_goes_with_its_locked_folders_but_not_with_what_its_links_point_at() {
        let (state, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let run = run(&Store::new(state.path()).project(Path::new("/a")), Standing::Empty, 0);
        fs::write(outside.path().join("kept"), "").unwrap();
        fs::create_dir(run.work()).unwrap();
        std::os::unix::fs::symlink(outside.path(), run.work().join("link")).unwrap();
        fs::set_permissions(run.work(), Permissions::from_mode(0o000)).unwrap();
        remove(&[&run], is_spare).unwrap();
        assert_eq!((run.path().exists(), outside.path().join("kept").exists()), (false, true));
    }

    #[test]
    fn only_the_first_caller_in_an_hour_prunes() {
        let state = tempfile::tempdir().unwrap();
        assert_eq!([take_turn(state.path()), take_turn(state.path())], [true, false]);
    }
}
