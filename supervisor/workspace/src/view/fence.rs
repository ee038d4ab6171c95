//! What a sandbox that works in place must not read or change: secrets, and all that tells git
//! which programs to run or where else to look.
//!
//! Only what exists can be made read-only. So where git would heed a path that is missing, a
//! harmless stand-in is put there for as long as any sandbox needs it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::stack::Mask;
use crate::disk::{open_at_once, read_small};
use crate::error::At;
use crate::node::parents;
use crate::project::Project;
use crate::project::survey::Survey;

/// `commondir` leads git to another folder's config and hooks. This one leads nowhere else.
const HERE: &str = ".\n";

/// Keep it until the sandbox is dead.
#[derive(Debug, Default)]
pub struct Fence {
    pub(super) hidden: Vec<PathBuf>,
    pub(super) frozen: Vec<PathBuf>,
    pub(super) covered: Vec<(PathBuf, String)>,
    stand_ins: Vec<StandIn>,
}

/// Each user holds a shared lock, and the last one deletes it.
#[derive(Debug)]
struct StandIn {
    path: PathBuf,
    lock: File,
    /// `None` for a folder.
    text: Option<&'static str>,
}

impl Fence {
    /// `None` if a path that has to be frozen is a link, which could be replaced.
    pub(super) fn put_up(
        project: &Project,
        survey: &Survey,
        mask: &Mask,
    ) -> io::Result<Option<Self>> {
        let mut fence = Self::default();
        fence.hide(project, mask);
        let is_ours = |path: &&PathBuf| {
            path.starts_with(&project.prefix)
                && project.in_git(path).is_none()
                && !parents(path).any(|dir| project.ignores(dir, true))
        };
        let main = project.repository.iter().map(|it| (it.common.clone(), it.common.join(&it.own)));
        let nested = survey.git_folders.iter().filter(is_ours).map(|it| project.absolute(it));
        let mut repositories: Vec<_> = main.chain(nested.map(|it| (it.clone(), it))).collect();
        // The project's own `.git` is a stand-in while it has no `HEAD`.
        repositories.retain(|(common, _)| {
            common.join("objects").is_dir() || common.join("config").exists()
        });
        repositories.sort();
        repositories.dedup();
        for (common, own) in &repositories {
            fence.guard(common, own)?;
        }
        let pointers = survey.git_pointers.iter().filter(is_ours);
        fence.frozen.extend(pointers.map(|path| project.absolute(path)));
        // A new `.git` here could bring any repository on the machine into the next view.
        let dot_git = project.absolute(&project.prefix).join(".git");
        if dot_git.is_symlink() || repositories.iter().all(|(common, _)| *common != dot_git) {
            fence.freeze(dot_git, None)?;
        }
        fence.frozen.sort();
        fence.frozen.dedup();
        Ok(fence.frozen.iter().all(|path| !path.is_symlink()).then_some(fence))
    }

    fn hide(&mut self, project: &Project, mask: &Mask) {
        let mut excluded = String::new();
        for (path, instead) in &mask.0 {
            let place = project.absolute(path);
            if let Some(text) = instead {
                self.covered.push((place, text.clone()));
                continue;
            }
            // This one is secret by its folder's name, so that folder must not be renamed.
            if path.extension() == Some("json".as_ref()) && !place.is_symlink() {
                self.frozen.push(place.clone());
            }
            excluded += &format!("\n/{}", path.display());
            self.hidden.push(place);
        }
        // A hidden file looks empty, and `git add .` would add it so.
        if let Some(repository) = project.repository.as_ref().filter(|_| !excluded.is_empty()) {
            let path = repository.common.join("info/exclude");
            let rules = String::from_utf8_lossy(&read_small(File::open(&path))).into_owned();
            self.covered.push((path, rules + &excluded));
        }
    }

    /// `own` is the folder of `HEAD`, which in a linked worktree is not the `common` one.
    fn guard(&mut self, common: &Path, own: &Path) -> io::Result<()> {
        for folder in ["hooks", "info", "objects/info"].map(|name| common.join(name)) {
            // Every repository starts with these, so they may stay.
            let _ = fs::create_dir(&folder);
            self.frozen.push(folder);
        }
        self.freeze(common.join("modules"), None)?;
        let config = common.join("config");
        let text = String::from_utf8_lossy(&read_small(File::open(&config))).to_lowercase();
        self.freeze(config, Some(""))?;
        for folder in [common, own] {
            self.freeze(folder.join("commondir"), Some(HERE))?;
            if text.contains("worktreeconfig") {
                self.freeze(folder.join("config.worktree"), Some(""))?;
            }
        }
        if common == own {
            return self.freeze(common.join("worktrees"), None);
        }
        let worktrees = fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten();
        self.frozen.extend(worktrees.map(|entry| entry.path()).filter(|path| path != own));
        self.frozen.push(own.join("gitdir"));
        self.freeze(own.join("modules"), None)
    }

    fn freeze(&mut self, path: PathBuf, text: Option<&'static str>) -> io::Result<()> {
        if !path.is_symlink() {
            self.stand_ins.extend(StandIn::hold(&path, text).at(&path)?);
        }
        self.frozen.push(path);
        Ok(())
    }
}

impl StandIn {
    /// `None` where the user cannot write, and so neither can a sandbox.
    fn hold(path: &Path, text: Option<&'static str>) -> io::Result<Option<Self>> {
        use ErrorKind::{AlreadyExists, PermissionDenied, ReadOnlyFilesystem};
        let made = match text {
            Some(text) => File::create_new(path).and_then(|mut it| it.write_all(text.as_bytes())),
            None => fs::create_dir(path),
        };
        match made.as_ref().map_err(io::Error::kind) {
            Ok(()) | Err(AlreadyExists) => {}
            Err(PermissionDenied | ReadOnlyFilesystem) => return Ok(None),
            Err(_) => made?,
        }
        let lock = open_at_once(path)?;
        lock.lock_shared()?;
        // Its last user may have deleted it meanwhile.
        if lock.metadata()?.nlink() == 0 {
            return Self::hold(path, text);
        }
        Ok(Some(Self { path: path.into(), lock, text }))
    }
}

/// What the user has put there is left alone.
impl Drop for StandIn {
    fn drop(&mut self) {
        if self.lock.try_lock().is_ok() {
            let _ = match self.text {
                None => fs::remove_dir(&self.path),
                Some(text) if read_small(self.lock.try_clone()) == text.as_bytes() => {
                    fs::remove_file(&self.path)
                }
                Some(_) => Ok(()),
            };
        }
    }
}
