//! Reads a dead view back as a record. All that a view holds is hostile.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::base::Base;
use super::classify::{Fate, Rules, Subject, Zone};
use super::findings::Findings;
use super::manifest::Manifest;
use super::overlay;
use super::stack::Stack;
use crate::disk::Outlast;
use crate::folder::{Folder, Meta};
use crate::globs::Globs;
use crate::handles::{Id, ViewId};
use crate::parallel;
use crate::project::snapshot::Snapshot;
use crate::workspace::Workspace;

#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Changes(&'a Globs),
    Setup,
}

/// Returns the record of all that differs from the view's base, if anything does.
pub(super) fn seal(
    workspace: &Workspace,
    view: &ViewId,
    stack: &Stack<'_>,
    snapshot: &Snapshot,
    purpose: Purpose<'_>,
) -> io::Result<Option<Id>> {
    let copy = view.copy.map(|number| workspace.copy(number));
    let writes = if let Purpose::Changes(writes) = purpose { Some(writes) } else { None };
    let base = Base { workspace, snapshot, opened: view.opened };
    let findings = Findings::new(base, stack, purpose, copy.as_ref());
    let manifest = copy.as_ref().map(|copy| copy.manifest()).transpose()?;
    let sealer = Sealer { stack, rules: Rules { stack, writes }, manifest, findings: &findings };
    for (number, area) in workspace.project.areas.iter().enumerate() {
        let upper = || overlay::upper(&workspace.view_folder(view.id), number);
        let top = copy.as_ref().map_or_else(upper, |copy| copy.of(&area.at));
        let folder = Folder::open(&top)?;
        if Meta::of(&folder)?.mode & 0o700 != 0o700 {
            rustix::fs::chmod(&top, 0o700.into())?;
        }
        sealer.folder(area.top, Some(&folder), Place::default())?;
    }
    let (record, outlast) = match purpose {
        Purpose::Setup => (findings.into_setup(view), Outlast::Process),
        Purpose::Changes(_) if findings.is_empty() => return Ok(view.start.record),
        Purpose::Changes(_) => (findings.into_changes(view)?, Outlast::PowerCut),
    };
    Ok(workspace.store.commit(view.id, record, outlast)?.0)
}

/// What the folders above say of a path.
#[derive(Clone, Copy, Default)]
struct Place {
    zone: Zone,
    /// In an overlay, a folder above was made anew, so nothing of the old one shows through.
    replaced: bool,
}

struct Sealer<'a> {
    stack: &'a Stack<'a>,
    rules: Rules<'a>,
    /// Only a copy has one. An overlay's upper layer holds nothing but what was touched.
    manifest: Option<Manifest>,
    findings: &'a Findings<'a>,
}

impl Sealer<'_> {
    /// Compares the folder at `dir`. The view has none there if `written` is `None`.
    fn folder(&self, dir: &Path, written: Option<&Folder>, mut place: Place) -> io::Result<()> {
        let mut names =
            BTreeSet::from_iter(written.map(Folder::names).transpose()?.unwrap_or_default());
        let may_lack_names = match (written, &self.manifest) {
            (None, _) => true,
            (Some(folder), Some(manifest)) => !manifest.is_untouched(dir, &Meta::of(folder)?),
            (Some(folder), None) => {
                place.replaced = place.replaced || overlay::is_opaque(folder)?;
                place.replaced
            }
        };
        if may_lack_names && self.stack.find(dir)?.is_dir() {
            let shown = self.stack.children(dir)?.into_keys();
            names.extend(shown.filter(|name| self.was_shown(&dir.join(name))));
        }
        parallel::each(&names, |name| self.visit(&dir.join(name), written, name, place))
    }

    fn was_shown(&self, path: &Path) -> bool {
        let in_copy = self.manifest.as_ref().is_none_or(|manifest| manifest.has(path));
        in_copy && !self.stack.mask.0.contains_key(path)
    }

    fn is_untouched(&self, path: &Path, meta: &Meta) -> bool {
        self.manifest.as_ref().is_some_and(|manifest| manifest.is_untouched(path, meta))
    }

    fn visit(
        &self,
        path: &Path,
        parent: Option<&Folder>,
        name: &OsString,
        mut place: Place,
    ) -> io::Result<()> {
        let name = Path::new(name);
        let meta = parent.map(|it| it.stat(name)).transpose()?.flatten();
        let written = parent.zip(meta.filter(|meta| !overlay::is_whiteout(meta)));
        let untouched = written.is_some_and(|(_, meta)| self.is_untouched(path, &meta));
        let folder = match written {
            Some((parent, meta)) if meta.is_dir() => Some(enter(parent, name, &meta)?),
            _ if untouched => return Ok(()),
            _ => None,
        };
        let before = self.stack.find(path)?;
        let subject =
            Subject { path, before: &before, folder: folder.as_ref(), is_gone: written.is_none() };
        let fate = self.rules.fate(&subject, &mut place.zone);
        match fate {
            Fate::Dropped => return Ok(()),
            Fate::Behind(depth) => {
                if !untouched || self.is_touched_within(path, folder.as_ref())? {
                    self.findings.leave_behind(&PathBuf::from_iter(path.iter().take(depth)));
                }
                return Ok(());
            }
            Fate::Kept(_) | Fate::PartlyBehind => {}
        }
        if folder.is_some() || before.is_dir() {
            self.folder(path, folder.as_ref(), place)?;
        }
        match fate {
            Fate::Kept(kind) if !(untouched || (folder.is_some() && before.is_dir())) => {
                self.findings.add(path, kind, &before, written)
            }
            _ => Ok(()),
        }
    }

    fn is_touched_within(&self, dir: &Path, folder: Option<&Folder>) -> io::Result<bool> {
        let Some(folder) = folder else { return Ok(false) };
        for name in folder.names()? {
            let (path, name) = (dir.join(&name), Path::new(&name));
            let Some(meta) = folder.stat(name)?.filter(|meta| self.is_untouched(&path, meta))
            else {
                return Ok(true);
            };
            if meta.is_dir() && self.is_touched_within(&path, Some(&folder.descend(name)?))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn enter(parent: &Folder, name: &Path, meta: &Meta) -> io::Result<Folder> {
    if meta.mode & 0o700 != 0o700 {
        parent.set_mode(name, meta.mode | 0o700)?;
    }
    parent.descend(name)
}
