use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use ganger_protocol::value::Tier;
use ganger_sandbox::Nursery;

use crate::disk::{self, remove_tree};
use crate::error::{At, Error, Result, step};
use crate::handles::Id;
use crate::project::Project;
use crate::store::Store;
use crate::view::Views;

#[derive(Debug, Clone)]
pub struct Options {
    pub project: PathBuf,
    pub home: PathBuf,
    /// This run's own folder.
    pub dir: PathBuf,
    /// This project's folder, which its runs share: the landing lock and the pool of copies.
    pub shared: PathBuf,
    pub tier: Tier,
    /// Secret files that every view may show.
    pub unhide: Vec<PathBuf>,
    /// The environment in which to run git.
    pub env: BTreeMap<String, String>,
    /// Its janitor deletes the views that are done with.
    pub nursery: Nursery,
}

/// One run's views, trees and landings.
#[derive(Debug)]
pub struct Workspace {
    pub(crate) options: Options,
    pub(crate) project: Arc<Project>,
    pub(crate) store: Store,
    pub(crate) views: Views,
}

impl Workspace {
    /// Opens a new run's workspace or an old one's. If a crash cut a landing in this project short,
    /// that is first finished or rolled back.
    pub fn open(mut options: Options) -> Result<Self> {
        options.project =
            step("open the project", || options.project.canonicalize().at(&options.project))?;
        for path in [&mut options.home, &mut options.dir, &mut options.shared] {
            *path = resolve(path);
        }
        if options.home.starts_with(&options.project) || options.project.parent().is_none() {
            return Err(Error::TooWide(options.project));
        }
        if let Some(state) =
            [&options.dir, &options.shared].iter().find(|dir| dir.starts_with(&options.project))
        {
            return Err(Error::StateInProject(state.to_path_buf()));
        }
        let project = Arc::new(step("open the project", || Project::open(&options))?);
        let store = Store::new(options.dir.join("kept"));
        let workspace = Self { options, project, store, views: Views::default() };
        step("clear up after a landing that was cut short", || workspace.recover_landing())?;
        Ok(workspace)
    }

    /// Deletes all that only a running run needs. Trees, change sets and views that were never
    /// sealed are kept.
    pub fn tidy(&self) {
        self.tidy_views();
        self.throw_away(&self.scratch());
        if fs::read_dir(&self.options.dir).is_ok_and(|mut entries| entries.next().is_none()) {
            self.throw_away(&self.options.dir);
        }
    }

    /// The folder's name is free at once, and its files are deleted in the background.
    pub(crate) fn throw_away(&self, folder: &Path) {
        let trash = self.options.dir.with_extension(format!("{}.trash", Id::new()));
        if fs::rename(folder, &trash).is_ok() {
            self.options.nursery.discard(&trash);
        }
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.options.dir.join("scratch")
    }

    /// Calls `work` with an empty folder, which is deleted afterwards.
    pub(crate) fn with_scratch<T>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let folder = self.scratch().join(Id::new().to_string());
        disk::make_private(&folder)?;
        let result = work(&folder);
        let _ = remove_tree(&folder);
        result
    }
}

/// The path without links, as far as it exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if parent.as_os_str().is_empty() => {
            resolve(".".as_ref()).join(name)
        }
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.into(),
    })
}
