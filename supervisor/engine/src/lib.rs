//! The decisions of a run, as pure functions: no I/O, no clock, no async.

pub mod budget;
pub mod conclusion;
pub mod course;
pub mod graph;
pub mod scheduler;
pub mod verdict;

/// Names the first few of many things: `a, b, c and 7 more`.
pub fn some_of<T: AsRef<str>>(names: &[T]) -> String {
    const SHOWN: usize = 5;
    let shown = names.iter().take(SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
