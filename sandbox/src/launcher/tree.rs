//! The processes below the keeper. Orphans are given to it, so none can leave this tree.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::fs::DirEntryExt;

use parking_lot::Mutex;

/// A parent can die while its child's ancestry is being traced, and then the trace starts again.
const TRACES: usize = 3;

/// Processes known to be someone else's, so that a search reads only those that are new. The inode
/// of a folder in `/proc` tells a process from a later one with the same id.
static STRANGERS: Mutex<BTreeMap<i32, u64>> = Mutex::new(BTreeMap::new());

/// Calls `visit` on each as soon as it is found. Not every kernel lists a process's children, so
/// this goes through all of `/proc`.
pub(super) fn for_each(mut visit: impl FnMut(i32)) {
    let mut strangers = STRANGERS.lock();
    let known = std::mem::take(&mut *strangers);
    let mut own = HashSet::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else {
            continue;
        };
        let seen = |pid| own.contains(&pid).then_some(true).or(strangers.get(&pid).map(|_| false));
        match if known.get(&pid) == Some(&entry.ino()) { Some(false) } else { trace(pid, seen) } {
            Some(true) => {
                visit(pid);
                own.insert(pid);
            }
            Some(false) => drop(strangers.insert(pid, entry.ino())),
            None => {}
        }
    }
}

pub(super) fn all() -> Vec<i32> {
    let mut all = Vec::new();
    for_each(|pid| all.push(pid));
    all
}

/// Whether a process or thread is in the tree; `None` if it does not exist.
pub(super) fn contains(id: i32) -> Option<bool> {
    trace(id, |_| None)
}

/// Follows parents up to the keeper, to the top, or to one that has been `seen`.
fn trace(id: i32, seen: impl Fn(i32) -> Option<bool>) -> Option<bool> {
    let keeper = std::process::id().cast_signed();
    (0..TRACES).find_map(|_| {
        let mut id = id;
        loop {
            id = status_field(id, "PPid:")? as i32;
            if id == keeper || id == 0 {
                return Some(id == keeper);
            }
            if let Some(inside) = seen(id) {
                return Some(inside);
            }
        }
    })
}

pub(super) fn status_field(id: i32, name: &str) -> Option<u64> {
    sum_of_fields(&format!("/proc/{id}/status"), &[name])
}

/// Adds up the numbers on some `Name: 123` lines of a file in `/proc`.
pub(super) fn sum_of_fields(path: &str, names: &[&str]) -> Option<u64> {
    let bytes = fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let values =
        text.lines().filter_map(|line| names.iter().find_map(|name| line.strip_prefix(name)));
    values
        .filter_map(|value| value.split_whitespace().next()?.parse().ok())
        .reduce(|a: u64, b| a + b)
}
