//! What an attempt installed or built, moved into the view in which it tries again. No other view
//! sees it, and if it is lost on the way the attempt only has to make it again.

use std::io;
use std::path::{Path, PathBuf};

use super::stack::Stack;
use super::{OpenView, overlay};
use crate::disk;
use crate::folder::Folder;
use crate::handles::{ChangeSet, Id, Setup, Tree, ViewId};
use crate::node::{Key, parents};
use crate::workspace::Workspace;

/// The folders that a sealed view left behind. Each is kept under its number.
#[derive(Debug)]
pub(super) struct Caches {
    paths: Vec<Key>,
    /// They fit only on the same setup, and a copy's only at the same path.
    fit: (Option<Setup>, Option<usize>),
}

impl Workspace {
    /// Call this once no attempt will go on from these changes.
    pub fn forget_caches(&self, changes: &ChangeSet) {
        if let Some(id) = changes.record.filter(|id| self.views.caches.lock().remove(id).is_some())
        {
            self.throw_away(&self.shelf(id));
        }
    }

    /// The view has been sealed, and has a record of its own.
    pub(super) fn shelve_caches(
        &self,
        OpenView { id: view, mask, .. }: &OpenView,
    ) -> io::Result<()> {
        let state = self.store.state(Tree(Some(view.id)))?;
        let left_behind = state.record.left_behind.iter();
        let mut paths =
            Vec::from_iter(left_behind.filter(|it| it.starts_with(&self.project.prefix)).cloned());
        if paths.is_empty() {
            return Ok(());
        }
        let (written, stack) = (self.written_in(view)?, Stack::new(self, view, mask)?);
        // What a copy has of the user's stays in it, or the next view would have to copy it again.
        let is_own =
            |path: &Path| view.copy.is_none() || stack.find(path).is_ok_and(|it| !it.exists());
        paths.retain(|path| written.descend(path).is_ok() && is_own(path));
        disk::make_private(&self.shelf(view.id))?;
        let shelf = Folder::open(&self.shelf(view.id))?;
        for (number, path) in paths.iter().enumerate() {
            move_folder(&written, path, &shelf, number.to_string().as_ref())?;
        }
        self.views.caches.lock().insert(view.id, Caches { paths, fit: (view.setup, view.copy) });
        Ok(())
    }

    /// Gives a new view the caches of the attempt whose changes it carries.
    pub(super) fn inherit_caches(&self, view: &ViewId, stack: &Stack<'_>) -> io::Result<()> {
        let Some(carried) = view.start.record else { return Ok(()) };
        // Work that was merged onto a newer tree has a new record.
        let mut records = [carried].into_iter().chain(stack.tree.record.includes);
        let found = records.find_map(|id| self.views.caches.lock().remove_entry(&id));
        let Some((id, Caches { paths, fit })) = found else { return Ok(()) };
        if fit == (view.setup, view.copy) {
            let (shelf, written) = (Folder::open(&self.shelf(id))?, self.written_in(view)?);
            for (number, path) in paths.iter().enumerate() {
                if make_way(&written, stack, path)? {
                    move_folder(&shelf, number.to_string().as_ref(), &written, path)?;
                }
            }
        }
        self.throw_away(&self.shelf(id));
        Ok(())
    }

    fn shelf(&self, record: Id) -> PathBuf {
        self.scratch().join(format!("caches-{record}"))
    }

    /// The folder that takes what is written in the view's root.
    fn written_in(&self, view: &ViewId) -> io::Result<Folder> {
        Folder::open(&match view.copy {
            Some(number) => self.copy(number).of(&self.project.root().at),
            None => overlay::upper(&self.view_folder(view.id), 0),
        })
    }
}

/// Makes the folders above `path`, unless a cache there would cover any of the tree's work.
fn make_way(written: &Folder, stack: &Stack<'_>, path: &Path) -> io::Result<bool> {
    if stack.tree.files.contains_key(path) || stack.tree.within(path).next().is_some() {
        return Ok(false);
    }
    for dir in Vec::from_iter(parents(path)).into_iter().rev() {
        let Some(mode) = stack.find(dir)?.dir_mode() else { return Ok(false) };
        if !written.has(dir) {
            written.make_dir(dir, mode)?;
        }
    }
    Ok(true)
}

fn move_folder(from: &Folder, path: &Path, to: &Folder, place: &Path) -> io::Result<()> {
    from.with(path, |old, name| {
        to.with(place, |new, place| rustix::fs::renameat(old, name, new, place))
    })
}
