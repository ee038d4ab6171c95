//! What a view shows before anything is written in it: the project, under what setup made, under
//! the tree, under the mask.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::disk::read_small;
use crate::error::if_found;
use crate::folder::Meta;
use crate::handles::ViewId;
use crate::node::{Node, parents};
use crate::project::survey::Survey;
use crate::project::{Project, relative, secrets};
use crate::record::State;
use crate::workspace::Workspace;

/// The paths that a view must not show, each with the text to show instead, if any.
#[derive(Debug, Default)]
pub(super) struct Mask(pub BTreeMap<PathBuf, Option<String>>);

impl Mask {
    pub(super) fn new(
        project: &Project,
        survey: &Survey,
        is_allowed: impl Fn(&Path) -> bool,
    ) -> Self {
        let folders = survey.git_folders.iter().flat_map(|it| project.git_folders(it));
        let configs = folders.flat_map(|it| [it.join("config"), it.join("config.worktree")]);
        let redacted = configs.filter_map(|path| {
            let clean = secrets::without_credentials(&read_small(project.file(&path)))?;
            Some((path, Some(clean)))
        });
        let hidden = survey.secrets.iter().map(|path| (path.clone(), None));
        let mut mask: BTreeMap<_, _> = hidden.chain(redacted).collect();
        let mut hidden_folder = None;
        mask.retain(|path, _| {
            let inside = hidden_folder.as_ref().is_some_and(|folder| path.starts_with(folder));
            let keep = !inside && !is_allowed(path);
            if keep {
                hidden_folder = Some(path.clone());
            }
            keep
        });
        Self(mask)
    }

    /// The project's files and folders that are not shown at all.
    pub(super) fn hidden(&self) -> Vec<PathBuf> {
        let hidden = self.0.iter().filter(|(path, instead)| instead.is_none() && !path.has_root());
        hidden.map(|(path, _)| path.clone()).collect()
    }
}

impl Workspace {
    /// What a view that opened now would hide.
    pub(crate) fn hidden(&self) -> Vec<PathBuf> {
        self.mask(&self.survey(), &[]).hidden()
    }
}

#[derive(Debug, Clone)]
pub(super) enum Found {
    Absent,
    Tree(Node),
    Setup(Node),
    Project(Meta),
}

impl Found {
    pub(super) fn dir_mode(&self) -> Option<u32> {
        match self {
            Self::Tree(Node::Dir { mode }) | Self::Setup(Node::Dir { mode }) => Some(*mode),
            Self::Project(meta) if meta.is_dir() => Some(meta.mode),
            _ => None,
        }
    }

    pub(super) fn is_dir(&self) -> bool {
        self.dir_mode().is_some()
    }

    pub(super) fn exists(&self) -> bool {
        !matches!(self, Self::Absent | Self::Tree(Node::Absent) | Self::Setup(Node::Absent))
    }
}

pub(super) struct Stack<'a> {
    pub project: &'a Project,
    pub mask: &'a Mask,
    pub tree: Arc<State>,
    pub setup: Arc<State>,
}

impl<'a> Stack<'a> {
    pub(super) fn new(workspace: &'a Workspace, view: &ViewId, mask: &'a Mask) -> io::Result<Self> {
        let tree = workspace.store.state(view.start.tree())?;
        let setup = workspace.store.state(view.setup_tree())?;
        Ok(Self { project: &workspace.project, mask, tree, setup })
    }

    /// What is at `path`, below the mask.
    pub(super) fn find(&self, path: &Path) -> io::Result<Found> {
        if let Some(node) = decided(&self.tree, path) {
            return Ok(Found::Tree(node));
        }
        if let Some(node) = decided(&self.setup, path) {
            return Ok(Found::Setup(node));
        }
        Ok(self.project.stat(path)?.map_or(Found::Absent, Found::Project))
    }

    /// What is in `dir`, below the mask. What the user cannot read is left out.
    pub(super) fn children(&self, dir: &Path) -> io::Result<BTreeMap<OsString, Found>> {
        let mut children = BTreeMap::new();
        let folder = self.project.descend(dir).and_then(|folder| Ok((folder.names()?, folder)));
        let denied = |error: &io::Error| error.kind() == io::ErrorKind::PermissionDenied;
        if !folder.as_ref().is_err_and(denied)
            && let Some((names, folder)) = if_found(folder)?
        {
            for name in names {
                let meta = folder.stat(name.as_ref()).ok().flatten();
                children.extend(meta.map(|meta| (name, Found::Project(meta))));
            }
        }
        let layers = [(&self.setup, Found::Setup as fn(_) -> _), (&self.tree, Found::Tree)];
        for (state, found) in layers {
            for (path, entry) in state.within(dir) {
                let mut names = relative(path, dir).iter();
                let Some(name) = names.next().filter(|name| *name != "/") else { continue };
                if names.next().is_none() {
                    children.insert(name.into(), found(entry.after.clone()));
                } else if entry.after.exists() {
                    // The user may have deleted a folder in which the layer has files.
                    children.entry(name.into()).or_insert(found(Node::PARENT));
                }
            }
        }
        children.retain(|_, found| found.exists());
        Ok(children)
    }
}

/// What `state` says of `path`, unless it leaves that to the layers below.
pub(super) fn decided(state: &State, path: &Path) -> Option<Node> {
    if is_covered(state, path) {
        return Some(Node::Absent);
    }
    state.files.get(path).map(|entry| entry.after.clone())
}

/// Whether `state` has deleted or replaced a folder above `path`.
pub(super) fn is_covered(state: &State, path: &Path) -> bool {
    parents(path).any(|parent| state.files.get(parent).is_some_and(|it| !it.after.is_dir()))
}
