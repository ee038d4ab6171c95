//! A view that is the project itself. Snapshots stand in for its upper layer.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use ganger_protocol::value::Tier;
use ganger_sandbox::{Mount, View};

use super::OpenView;
use super::fence::Fence;
use super::stack::Mask;
use crate::disk::{Outlast, Time};
use crate::error::{Result, step};
use crate::git::notes;
use crate::handles::{ChangeSet, Id, Start, Tree, ViewId};
use crate::landing::Landed;
use crate::node::compose;
use crate::project::secrets;
use crate::project::snapshot::Snapshot;
use crate::record::Record;
use crate::timeline::Timeline;
use crate::workspace::Workspace;

impl Workspace {
    /// Takes a snapshot, and opens the project itself to a sandbox, whose `scratch` the caller
    /// chooses. Where the walls would not hold, it opens an ordinary view.
    pub fn view_in_place(&self, start: Start, unhide: &[PathBuf], label: &str) -> Result<OpenView> {
        let number = self.timeline()?.take(label)?.number;
        let carried = start.carry.unwrap_or(ChangeSet { base: start.tree, record: None });
        let has_landed = carried.tree() == Tree::default() || self.has_landed(&carried.tree())?;
        if self.options.tier != Tier::Namespaces || !has_landed {
            return self.view(start, unhide);
        }
        let view = step("open the project to the sandbox", || {
            self.open_in_place(carried, unhide, number)
        })?;
        view.map_or_else(|| self.view(start, unhide), Ok)
    }

    /// Takes back all that was done since a view in place was opened. `None` for another view.
    pub fn rewind(&self, view: &ViewId) -> Result<Option<Landed>> {
        view.in_place.map(|number| self.timeline()?.restore(number)).transpose()
    }

    fn open_in_place(
        &self,
        start: ChangeSet,
        unhide: &[PathBuf],
        number: u64,
    ) -> io::Result<Option<OpenView>> {
        let (project, cwd, survey) = (&self.project, &self.options.project, self.survey());
        let mask = self.mask(&survey, unhide);
        let Some(fence) = Fence::put_up(project, &survey, &mask)? else { return Ok(None) };
        let writable = [cwd].into_iter().chain(project.repository.as_ref().map(|it| &it.common));
        let mut readable = project.alternates();
        readable.push(project.root().at.clone());
        let mounts = View {
            cwd: cwd.clone(),
            mounts: writable.map(|at| Mount::Bind { at: at.clone(), source: at.clone() }).collect(),
            readable,
            hidden: fence.hidden.clone(),
            frozen: fence.frozen.clone(),
            covered: fence.covered.clone(),
            scratch: PathBuf::new(),
        };
        let id = Id::new();
        let snapshot = Arc::new(Snapshot::reopen(project, &self.scratch(), id));
        let id = ViewId {
            id,
            start,
            setup: None,
            opened: Time::now(),
            boot: None,
            snapshot: id,
            copy: None,
            in_place: Some(number),
        };
        let (fence, open) = (Some(Arc::new(fence)), self.views.open.clone());
        Ok(Some(OpenView { id, mounts, mask, snapshot, fence, _open: open }))
    }

    /// Returns the record of all that has changed since snapshot `number`, if anything has.
    pub(super) fn seal_in_place(
        &self,
        view: &ViewId,
        number: u64,
        mask: &Mask,
    ) -> io::Result<Option<Id>> {
        let notes = self.untrack_secrets(mask)?;
        let mut timeline = Timeline::open(self)?;
        let mut changes = timeline.changes_since(number)?;
        changes.retain(|_, entry| entry.before != entry.after);
        if changes.is_empty() {
            return Ok(view.start.record);
        }
        for node in changes.values().flat_map(|entry| [&entry.before, &entry.after]) {
            self.store.adopt(&timeline.workspace.store, node)?;
        }
        let mut entries = self.store.state(Tree(view.start.record))?.record.entries.clone();
        compose(&mut entries, changes);
        let (parent, includes) = (view.start.base, view.start.record);
        let record = Record { parent, includes, entries: entries.clone(), ..Record::default() };
        // The ledger comes first, since a view that has its record is not sealed again.
        self.store.sync(&entries)?;
        self.count_as_landed(Tree(Some(view.id)), entries, notes)?;
        Ok(self.store.commit(view.id, record, Outlast::PowerCut)?.0)
    }

    /// A secret is hidden only while git does not track it, so an agent must not be able to add it.
    fn untrack_secrets(&self, mask: &Mask) -> io::Result<Vec<String>> {
        let mut added = mask.hidden();
        let untracked = secrets::untracked(&self.project, added.clone());
        added.retain(|path| !untracked.contains(path));
        if !added.is_empty() {
            let remove = ["rm", "-rfq", "--cached", "--ignore-unmatch", "--"];
            self.project.git.command(remove).args(&added).run()?;
        }
        Ok(added.iter().map(|path| notes::unstaged(&self.project.shown(path))).collect())
    }
}
