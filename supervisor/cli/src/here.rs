//! Where a command runs: the user's folders and environment, and the project.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use ganger_protocol::event::{Event, Kind, RunStart};
use ganger_runtime::{Host, Runtime};
use ganger_store::RunDir;
use jiff::Timestamp;

use crate::args::WhichRun;
use crate::error::{Error, Result};

#[derive(Clone)]
pub(crate) struct Here {
    pub(crate) runtime: Runtime,
    /// Canonical.
    pub(crate) project: PathBuf,
    /// Where the command was typed.
    pub(crate) cwd: PathBuf,
}

impl Here {
    pub(crate) fn find(runtime: Runtime, project: Option<&Path>) -> Result<Self> {
        let cwd = cwd()?;
        let named = project.unwrap_or(&cwd);
        // With `/.`, a file is refused as no folder.
        let project = named.join(".").canonicalize().map_err(Error::at(named.display()))?;
        Ok(Self { runtime, project, cwd })
    }

    pub(crate) fn host(&self) -> &Host {
        self.runtime.host()
    }

    pub(crate) fn run(&self, which: &WhichRun) -> Result<RunDir> {
        Ok(self.runtime.store().find(&self.project, which.id.as_deref())?)
    }

    /// Oldest first.
    pub(crate) fn runs(&self) -> Result<Vec<RunDir>> {
        Ok(self.runtime.store().project(&self.project).runs()?)
    }
}

/// How and when a run began.
pub(crate) fn start_of(run: &RunDir) -> Result<(RunStart, Timestamp)> {
    match run.events()?.next().transpose()? {
        Some(Event { kind: Kind::RunStart(start), time, .. }) => Ok((start, time)),
        _ => Err(Error::refused(format_args!("run {} never began", run.id()))),
    }
}

fn cwd() -> Result<PathBuf> {
    env::current_dir().map_err(Error::at("the working directory"))
}

/// For this user and this environment.
pub(crate) fn runtime() -> Result<Runtime> {
    let cwd = cwd()?;
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let env: BTreeMap<_, _> = env::vars_os().filter_map(text).collect();
    let home = env::home_dir().filter(|home| home.is_absolute());
    let home = home.ok_or_else(|| Error::refused("there is no home folder: set HOME"))?;
    let folder = |variable: &str, usual: &str| {
        if let Some(own) = env.get("GANGER_HOME").filter(|own| !own.is_empty()) {
            return cwd.join(own);
        }
        // The XDG specification has a relative path ignored.
        let named = env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        named.unwrap_or_else(|| home.join(usual)).join("ganger")
    };
    Ok(Runtime::new(Host {
        binary: env::current_exe().map_err(Error::at("cannot find ganger's own binary"))?,
        state: folder("XDG_STATE_HOME", ".local/state"),
        config: folder("XDG_CONFIG_HOME", ".config"),
        home,
        env,
    }))
}
