//! Shows a tree to a sandbox, and takes the view down again.

mod base;
mod caches;
mod classify;
mod copy;
mod fence;
mod findings;
mod in_place;
mod manifest;
mod overlay;
mod pool;
mod repoint;
mod seal;
mod stack;
mod update;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{fs, io};

use ganger_protocol::value::Tier;
use ganger_sandbox::View;
use parking_lot::Mutex;

use self::caches::Caches;
pub use self::fence::Fence;
use self::seal::Purpose;
use self::stack::{Mask, Stack};
use crate::disk::{self, Time};
use crate::error::{Error, Result, step};
use crate::globs::Globs;
use crate::handles::{ChangeSet, Id, Setup, Start, Tree, ViewId};
use crate::project::snapshot::Snapshot;
use crate::project::survey::Survey;
use crate::workspace::{Workspace, resolve};

/// What the views of one process share.
#[derive(Debug, Default)]
pub(crate) struct Views {
    survey: Mutex<Option<(Arc<Survey>, Instant)>>,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
    /// Each open view holds a clone.
    open: Arc<()>,
    freshened: Mutex<Option<Instant>>,
    /// The overlay layers that this process has built, each with the tree below it. Those of an
    /// earlier process may not have reached the disk.
    layers: Mutex<HashMap<PathBuf, Tree>>,
    setups: Mutex<Vec<Setup>>,
    /// By the record that sealing their view made.
    caches: Mutex<HashMap<Id, Caches>>,
    boot: OnceLock<Option<Id>>,
}

/// A view that a sandbox may use. Dropping it leaves its files for [`Workspace::recover`].
#[derive(Debug)]
pub struct OpenView {
    id: ViewId,
    mounts: View,
    mask: Mask,
    snapshot: Arc<Snapshot>,
    fence: Option<Arc<Fence>>,
    _open: Arc<()>,
}

impl OpenView {
    pub fn id(&self) -> ViewId {
        self.id
    }

    pub fn mounts(&self) -> View {
        self.mounts.clone()
    }

    /// Only a view in place has one.
    pub fn fence(&self) -> Option<Arc<Fence>> {
        self.fence.clone()
    }

    #[cfg(test)]
    pub(crate) fn wait_for_snapshot(&self) {
        self.snapshot.finish();
    }
}

impl Workspace {
    /// Opens a private view. `unhide` names secret files and neighbours that this one may show.
    pub fn view(&self, start: Start, unhide: &[PathBuf]) -> Result<OpenView> {
        step("open a view of the project", || {
            let id = Id::new();
            self.open_view(id, start, unhide).inspect_err(|_| {
                let _ = disk::remove_tree(&self.view_folder(id));
            })
        })
    }

    /// Lets relative paths lead from the view to these places outside the project, too.
    pub fn link_neighbours(&self, view: &OpenView, allowed: &[PathBuf]) -> Result<()> {
        let link = |number| self.copy(number).link_neighbours(allowed);
        step("open a view of the project", || view.id.copy.map_or(Ok(()), link))
    }

    /// Reads what was written in the view, whose processes must all be dead. The result includes
    /// the view's carry, and is on disk by the time this returns.
    pub fn seal(&self, view: OpenView, writes: &Globs) -> Result<ChangeSet> {
        let record =
            self.read_view(&view.id, &view.mask, &view.snapshot, Purpose::Changes(writes))?;
        let base = view.id.start.base;
        if record == Some(view.id.id) {
            let _ = self.shelve_caches(&view);
        }
        self.discard(view);
        Ok(ChangeSet { base, record })
    }

    /// Keeps all that `setup` wrote, on top of the view's own setup, for later views to show.
    pub fn seal_setup(&self, view: OpenView) -> Result<Setup> {
        self.read_view(&view.id, &view.mask, &view.snapshot, Purpose::Setup)?;
        let setup = Setup(view.id.id);
        self.views.setups.lock().push(setup);
        self.discard(view);
        Ok(setup)
    }

    /// Throws the view away, in the background.
    pub fn discard(&self, view: OpenView) {
        Arc::into_inner(view.snapshot).inspect(Snapshot::delete);
        self.remove_view(&view.id);
    }

    /// Seals a view that a killed supervisor left open, or finds the result if it was sealed.
    /// There is none after a reboot, since what a view holds is not synced.
    pub fn recover(&self, view: &ViewId, writes: &Globs) -> Result<Option<ChangeSet>> {
        let record = if self.store.has_record(view.id) {
            Some(view.id)
        } else if view.in_place.is_some()
            || (view.boot.is_some()
                && view.boot == self.boot()
                && self.view_folder(view.id).exists())
        {
            let view =
                ViewId { setup: view.setup.filter(|it| self.store.has_record(it.0)), ..*view };
            let snapshot = Snapshot::reopen(&self.project, &self.scratch(), view.snapshot);
            let mask = self.mask(&self.survey(), &[]);
            self.read_view(&view, &mask, &snapshot, Purpose::Changes(writes))?
        } else {
            return Ok(None);
        };
        self.remove_view(view);
        Ok(Some(ChangeSet { base: view.start.base, record }))
    }

    fn open_view(&self, id: Id, start: Start, unhide: &[PathBuf]) -> io::Result<OpenView> {
        let open = self.views.open.clone();
        let carried = match start.carry {
            Some(carry) => self.carry_onto(start.tree, carry)?,
            None => ChangeSet { base: start.tree, record: None },
        };
        self.freshen(carried)?;
        let folder = self.view_folder(id);
        disk::make_private(&folder.join("scratch"))?;
        let survey = self.survey();
        let mask = self.mask(&survey, unhide);
        let opened = Time::now();
        let snapshot = self.snapshot(opened);
        let (setup, boot) = (start.setup, self.boot());
        let mut id = ViewId {
            id,
            start: carried,
            setup,
            opened,
            boot,
            snapshot: snapshot.id,
            copy: None,
            in_place: None,
        };
        let stack = Stack::new(self, &id, &mask)?;
        let readable = self.project.alternates();
        let mut cwd = self.options.project.clone();
        let mounts = if self.options.tier == Tier::Namespaces && !survey.needs_copy {
            self.overlays(&id, &stack)?
        } else {
            let copy = self.claim_copy(&folder)?;
            copy.bring_up_to_date(&stack)?;
            copy.link_neighbours(&[unhide, &readable].concat())?;
            id.copy = Some(copy.number);
            cwd = copy.seen_at(&cwd);
            copy.mounts()
        };
        let _ = self.inherit_caches(&id, &stack);
        let scratch = folder.join("scratch");
        let mounts = View { cwd, mounts, readable, scratch, ..View::default() };
        Ok(OpenView { id, mounts, mask, snapshot, fence: None, _open: open })
    }

    fn read_view(
        &self,
        view: &ViewId,
        mask: &Mask,
        snapshot: &Snapshot,
        purpose: Purpose<'_>,
    ) -> Result<Option<Id>> {
        if let Some(number) = view.in_place {
            return step("list the turn's changes", || self.seal_in_place(view, number, mask));
        }
        let stack = Stack::new(self, view, mask);
        stack
            .and_then(|stack| seal::seal(self, view, &stack, snapshot, purpose))
            .map_err(|cause| Error::Seal { view: self.view_folder(view.id), cause })
    }

    fn view_folder(&self, id: Id) -> PathBuf {
        self.options.dir.join(format!("view-{id}"))
    }

    /// This frees the view's copy at once, and no half-deleted view can be recovered.
    fn remove_view(&self, view: &ViewId) {
        self.throw_away(&self.view_folder(view.id));
    }

    pub(crate) fn tidy_views(&self) {
        self.views.layers.lock().clear();
        self.views.caches.lock().clear();
        self.views.snapshot.lock().take().inspect(|snapshot| snapshot.delete());
        for Setup(id) in self.views.setups.lock().drain(..).rev() {
            let _ = self.store.forget(id);
        }
        self.trim_pool();
    }

    /// The user may have built since these files were written, and a check would then pass on a
    /// stale binary. Other open views must not see times move, and a long chain must stay linear.
    fn freshen(&self, start: ChangeSet) -> io::Result<()> {
        const PAUSE_PER_FILE: Duration = Duration::from_micros(100);
        let state = self.store.state(start.tree())?;
        let mut last = self.views.freshened.lock();
        let pause = PAUSE_PER_FILE.mul_f64(state.files.size().saturating_sub(200) as f64);
        let alone = Arc::strong_count(&self.views.open) <= 2;
        if alone && last.is_none_or(|last| last.elapsed() >= pause) {
            *last = Some(Instant::now());
            self.store.freshen(state.files.values())
        } else if start.record.is_some() {
            self.store.freshen(state.record.entries.values())
        } else {
            Ok(())
        }
    }

    fn snapshot(&self, now: Time) -> Arc<Snapshot> {
        let mut current = self.views.snapshot.lock();
        current.take_if(|it| it.is_stale()).and_then(Arc::into_inner).inspect(Snapshot::delete);
        current.get_or_insert_with(|| Snapshot::begin(&self.project, &self.scratch(), now)).clone()
    }

    /// The project's symbolic links, relative to it.
    pub fn links(&self) -> Vec<String> {
        self.survey().links.iter().map(|link| self.project.shown(link)).collect()
    }

    /// Taken again as the run goes on, for secrets that appear, but in a small share of the time.
    fn survey(&self) -> Arc<Survey> {
        let mut current = self.views.survey.lock();
        current.take_if(|(_, until)| *until < Instant::now());
        let (survey, _) = current.get_or_insert_with(|| {
            let begun = Instant::now();
            let survey = Arc::new(Survey::take(&self.project));
            (survey, Instant::now() + begun.elapsed() * 30)
        });
        survey.clone()
    }

    fn mask(&self, survey: &Survey, unhide: &[PathBuf]) -> Mask {
        let unhide =
            unhide.iter().chain(&self.options.unhide).map(|it| self.options.project.join(it));
        let unhide: BTreeSet<_> = unhide.flat_map(|path| [resolve(&path), path]).collect();
        // A folder above the project is allowed for what else it holds.
        let is_allowed = |path: &Path| {
            let path = self.project.absolute(path);
            let mut named = path.ancestors().take_while(|it| !self.options.project.starts_with(it));
            named.any(|it| unhide.contains(it))
        };
        Mask::new(&self.project, survey, is_allowed)
    }

    fn boot(&self) -> Option<Id> {
        *self.views.boot.get_or_init(|| {
            let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
            id.replace('-', "").get(..16)?.to_owned().try_into().ok()
        })
    }
}
