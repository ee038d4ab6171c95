//! Finding and creating the runs of a project.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use ganger_sandbox::make_private_folder;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::error::{StoreError, at};
use crate::run::RunDir;

const PRIVATE: u32 = 0o700;

#[derive(Debug, Clone)]
pub struct Store {
    projects: PathBuf,
    suffix: &'static str,
}

impl Store {
    pub fn new(state: &Path) -> Self {
        Self { projects: state.join("projects"), suffix: "" }
    }

    /// The same store, with each project's runs in a folder apart. They are found by id and pruned
    /// like others, but none is a project's latest.
    #[must_use]
    pub fn for_jobs(&self) -> Self {
        Self { suffix: "-jobs", ..self.clone() }
    }

    /// `path` is the project's canonical path.
    pub fn project(&self, path: &Path) -> Project {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // The name is for people. It ends up in mount options, so it is kept plain.
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
        let digest = Sha256::digest(path.as_os_str().as_bytes());
        let hash: String = digest[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        Project { dir: self.projects.join(format!("{name}-{hash}{}", self.suffix)) }
    }

    pub fn projects(&self) -> Result<Vec<Project>, StoreError> {
        Ok(children(&self.projects)?.into_iter().map(|dir| Project { dir }).collect())
    }

    /// The run with this id, in any project; with none, the latest run of `project`.
    pub fn find(&self, project: &Path, id: Option<&str>) -> Result<RunDir, StoreError> {
        let here = self.project(project);
        let Some(id) = id else {
            let latest = here.runs()?.into_iter().rfind(RunDir::has_started);
            return latest.ok_or_else(|| StoreError::NoRuns(project.into()));
        };
        let plain = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let everywhere = [here].into_iter().chain(self.projects()?);
        everywhere
            .map(|project| RunDir::new(project.dir.join("runs").join(id)))
            .find(|run| plain && run.has_started())
            .ok_or_else(|| StoreError::NoSuchRun(id.to_owned()))
    }
}

#[derive(Debug, Clone)]
pub struct Project {
    dir: PathBuf,
}

impl Project {
    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// The folder of its code index, which goes when its last run does.
    pub fn index(&self) -> PathBuf {
        self.dir.join("shared/index")
    }

    /// Oldest first.
    pub fn runs(&self) -> Result<Vec<RunDir>, StoreError> {
        Ok(children(&self.dir.join("runs"))?.into_iter().map(RunDir::new).collect())
    }

    pub fn create_run(&self) -> Result<RunDir, StoreError> {
        let runs = self.dir.join("runs");
        make_private_folder(&runs).map_err(at(&runs))?;
        loop {
            let dir = runs.join(new_id());
            match DirBuilder::new().mode(PRIVATE).create(&dir) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => return created.map_err(at(&dir)).map(|()| RunDir::new(dir)),
            }
        }
    }
}

/// Ids are the time in UTC, down to the microsecond, so that they sort by age.
pub(crate) fn new_id() -> String {
    let now = Timestamp::now();
    format!("{}-{:05x}", now.strftime("%Y%m%d-%H%M%S"), now.subsec_microsecond())
}

/// The sorted entries of a folder that may not exist yet.
pub(crate) fn children(dir: &Path) -> Result<Vec<PathBuf>, StoreError> {
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(at(dir))?,
    };
    let paths = entries.map(|entry| entry.map(|entry| entry.path()));
    let mut paths = paths.collect::<Result<Vec<_>, _>>().map_err(at(dir))?;
    paths.sort();
    Ok(paths)
}
