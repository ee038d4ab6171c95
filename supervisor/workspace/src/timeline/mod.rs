//! Snapshots of the project's files, kept outside it, for work that is done in place.
//!
//! The log holds the newest state in full, and for each snapshot how it differs from the one
//! before. So only what changed is copied, and any earlier state is the newest one, run backwards.

mod spares;
mod walk;

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::spares::Spares;
use self::walk::Files;
use crate::disk::{self, Outlast};
use crate::error::{At, Error, Result, if_found, step};
use crate::folder::Meta;
use crate::landing::Landed;
use crate::node::{Delta, Node, compose};
use crate::store::Store;
use crate::workspace::{Options, Workspace};

/// When there are this many, the older half goes.
const MOST_SNAPSHOTS: usize = 400;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub number: u64,
    pub time: Timestamp,
    pub label: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Log {
    /// The number of the newest snapshot. None is used twice.
    count: u64,
    files: Files,
    #[serde(default)]
    spares: Spares,
    steps: Vec<(Snapshot, Delta)>,
}

/// A project's snapshots. Whoever else wants them waits until this is dropped.
pub struct Timeline {
    /// Its store holds their content.
    pub(crate) workspace: Workspace,
    log: Log,
    _lock: File,
}

impl Workspace {
    pub fn timeline(&self) -> Result<Timeline> {
        step("open the project's snapshots", || Timeline::open(self))
    }
}

impl Timeline {
    pub(crate) fn open(of: &Workspace) -> io::Result<Self> {
        let dir = of.options.shared.with_file_name("snapshots");
        disk::make_private(&dir)?;
        let lock = File::open(&dir).and_then(disk::lock).at(&dir)?;
        let workspace = Workspace {
            store: Store::new(dir.join("kept")),
            options: Options { dir, ..of.options.clone() },
            project: of.project.clone(),
            views: Default::default(),
        };
        let mut timeline = Self { workspace, log: Log::default(), _lock: lock };
        timeline.log = if_found(disk::read_json(&timeline.log_path()))?.unwrap_or_default();
        Ok(timeline)
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<Snapshot> {
        self.log.steps.iter().map(|(snapshot, _)| snapshot.clone()).collect()
    }

    pub fn take(&mut self, label: &str) -> Result<Snapshot> {
        step("take a snapshot", || {
            let (delta, set_aside) = self.catch_up()?;
            let outdated = self.log.spares.renew(&self.workspace, set_aside)?;
            let snapshot = self.add(label, delta)?;
            outdated.nodes().try_for_each(|node| self.workspace.store.drop_new(node))?;
            Ok(snapshot)
        })
    }

    /// The state that is lost by this becomes a snapshot too.
    pub fn restore(&mut self, number: u64) -> Result<Landed> {
        self.since(number).ok_or(Error::NoSuchSnapshot(number))?;
        self.take(&format!("before restoring {number}"))?;
        let delta = self.since(number).ok_or(Error::NoSuchSnapshot(number))?;
        step("restore a snapshot, so all is as it was", || self.workspace.take_back(delta))
    }

    pub fn clean(&mut self) -> Result<()> {
        self.log = Log { count: self.log.count, ..Log::default() };
        step("delete the snapshots", || self.save().and_then(|()| self.sweep()))
    }

    /// All that has changed since a snapshot, of which another is taken if that is anything.
    pub(crate) fn changes_since(&mut self, number: u64) -> io::Result<Delta> {
        let (delta, _) = self.catch_up()?;
        if !delta.is_empty() {
            self.add(&format!("after the turn that followed {number}"), delta)?;
        }
        Ok(self.since(number).unwrap_or_default())
    }

    fn catch_up(&mut self) -> io::Result<(Delta, Vec<(PathBuf, Meta)>)> {
        let (mut delta, set_aside) = self.log.files.catch_up(&self.workspace)?;
        delta.append(&mut self.log.spares.deletions(&self.workspace.project));
        Ok((delta, set_aside))
    }

    fn since(&self, number: u64) -> Option<Delta> {
        let start = self.log.steps.iter().position(|(snapshot, _)| snapshot.number == number)?;
        let mut all = Delta::new();
        self.log.steps[start + 1..].iter().for_each(|(_, delta)| compose(&mut all, delta.clone()));
        Some(all)
    }

    fn add(&mut self, label: &str, mut delta: Delta) -> io::Result<Snapshot> {
        if self.workspace.store.sync(&delta)? {
            self.workspace.store.sync_names()?;
        }
        let log = &mut self.log;
        if log.steps.is_empty() {
            // There is no state before the first to go back to.
            delta.clear();
        }
        log.count += 1;
        let snapshot = Snapshot { number: log.count, time: Timestamp::now(), label: label.into() };
        log.steps.push((snapshot.clone(), delta));
        let is_full = log.steps.len() >= MOST_SNAPSHOTS;
        if is_full {
            log.steps.drain(..MOST_SNAPSHOTS / 2);
        }
        self.save()?;
        if is_full {
            self.sweep()?;
        }
        Ok(snapshot)
    }

    fn save(&self) -> io::Result<()> {
        disk::write_json(&self.log_path(), &self.log, Outlast::PowerCut)
    }

    /// Deletes the content that no snapshot has any more.
    fn sweep(&self) -> io::Result<()> {
        let entries = self.log.steps.iter().flat_map(|(_, delta)| delta.values());
        let nodes = entries.flat_map(|entry| [&entry.before, &entry.after]);
        let blobs = nodes
            .chain(self.log.files.nodes())
            .chain(self.log.spares.nodes())
            .filter_map(Node::blob);
        self.workspace.store.keep_only(&blobs.map(|blob| blob.id).collect::<HashSet<_>>())
    }

    fn log_path(&self) -> PathBuf {
        self.workspace.options.dir.join("log.json")
    }
}
