//! Work on many files at once. A call that waits for the disk, as `fsync` and `unlink` do, takes no
//! longer beside others.

use std::io;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

const THREADS: usize = 8;
/// Fewer items start no thread.
const WORTH_THREADS: usize = 16;
/// Walks are recursive, and a thread that waits for one folder takes up another.
const STACK: usize = 16 << 20;

static POOL: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(THREADS).stack_size(STACK).build().ok());

/// Calls `work` for each item, in any order, until one fails.
pub(crate) fn each<T: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> io::Result<()> + Send + Sync,
) -> io::Result<()> {
    let items = Vec::from_iter(items);
    if (items.len() >= WORTH_THREADS || rayon::current_thread_index().is_some())
        && let Some(pool) = &*POOL
    {
        return pool.install(|| items.into_par_iter().try_for_each(work));
    }
    items.into_iter().try_for_each(work)
}
