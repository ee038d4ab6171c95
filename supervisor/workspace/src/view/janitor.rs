//! Deletes folders while the run goes on.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::{SendError, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use crate::disk::remove_tree;
use crate::workspace::lock;

/// Past this many, whoever adds a folder waits, so that they cannot pile up on the disk.
const BACKLOG: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Janitor(Mutex<Option<(SyncSender<PathBuf>, JoinHandle<()>)>>);

impl Janitor {
    pub(super) fn delete(&self, folder: PathBuf) {
        let mut running = lock(&self.0);
        if running.is_none() {
            let (sender, folders) = sync_channel(BACKLOG);
            let thread = thread::Builder::new().spawn(|| folders.into_iter().for_each(delete));
            *running = thread.ok().map(|thread| (sender, thread));
        }
        match &*running {
            Some((sender, _)) => sender.send(folder).unwrap_or_else(|SendError(it)| delete(it)),
            None => delete(folder),
        }
    }

    pub(super) fn finish(&self) {
        if let Some((sender, thread)) = lock(&self.0).take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        self.finish();
    }
}

/// What cannot be deleted now goes when the run is pruned.
fn delete(folder: PathBuf) {
    let _ = remove_tree(&folder);
}
