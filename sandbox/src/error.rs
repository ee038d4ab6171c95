//! Why a sandbox did not start, and what to do about it.

use std::path::Path;
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};

/// The message holds the cause too, so it can be shown alone.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{step}: {cause}")]
pub struct SetupError {
    pub step: Step,
    #[serde(with = "portable")]
    pub cause: io::Error,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Choose,
    Launch,
    Namespaces,
    Mount(String),
    Allow(String),
    Scratch,
    Door(String),
    Landlock,
    Seccomp,
    Trial,
    Enter(String),
    /// The walls stand, but this program could not be run inside them.
    Run(String),
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Choose => write!(f, "no sandbox works on this machine"),
            Self::Launch => write!(f, "cannot start the sandbox"),
            Self::Namespaces => write!(f, "cannot set up the sandbox's namespaces"),
            Self::Mount(path) => write!(f, "cannot mount {path} in the sandbox"),
            Self::Allow(path) => write!(f, "cannot open {path} to the sandbox"),
            Self::Scratch => write!(f, "cannot make the sandbox's private folders"),
            Self::Door(address) => write!(f, "cannot listen on {address} in the sandbox"),
            Self::Landlock => write!(f, "cannot confine the sandbox with Landlock"),
            Self::Seccomp => write!(f, "cannot filter the sandbox's system calls"),
            Self::Trial => write!(f, "ordinary work fails in the sandbox"),
            Self::Enter(path) => write!(f, "cannot enter {path} in the sandbox"),
            Self::Run(program) => write!(f, "cannot run `{program}`"),
        }
    }
}

impl SetupError {
    /// If the program is at fault and not the sandbox, the status that a shell would give: 127 when
    /// it was not found, 126 when it cannot be executed.
    pub fn program_status(&self) -> Option<i32> {
        let status = if self.cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
        matches!(self.step, Step::Run(_)).then_some(status)
    }

    pub fn hint(&self) -> Option<&'static str> {
        use libc::{EACCES, EBUSY, EMFILE, ENOENT, ENOSPC, EPERM, EROFS};
        match (&self.step, self.cause.raw_os_error()) {
            (_, Some(EMFILE)) => Some("lower --jobs, or raise the hard limit on open files"),
            (Step::Choose, _)
            | (Step::Namespaces, Some(EPERM | EACCES | ENOSPC))
            | (Step::Mount(_), Some(EPERM)) => Some(how_to_allow_namespaces()),
            (Step::Landlock, _) => {
                Some("the landlock tier needs Linux 6.2 or later, with `landlock` in its lsm= list")
            }
            (Step::Seccomp, Some(EBUSY)) => Some(
                "WSL2 or an outer sandbox already holds the one seccomp listener that the \
                 landlock tier needs; use --sandbox namespaces",
            ),
            (Step::Scratch, Some(EACCES | ENOENT | EROFS)) => {
                Some("set GANGER_HOME to a folder that you can write")
            }
            (Step::Allow(_), Some(ENOENT)) => Some("create it, or take it out of allow-write"),
            (Step::Run(_), Some(ENOENT | EACCES)) => Some(
                "check its name and mode; a program outside the project and PATH needs --allow-read",
            ),
            _ => None,
        }
    }
}

fn how_to_allow_namespaces() -> &'static str {
    let apparmor = fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    if ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists()) {
        "start the container with `--security-opt seccomp=unconfined --security-opt \
         apparmor=unconfined --security-opt systempaths=unconfined` and keep GANGER_HOME on a \
         volume; if the container is itself throwaway, --sandbox off also works"
    } else if apparmor.is_ok_and(|value| value.starts_with(b"1")) {
        "kernel.apparmor_restrict_unprivileged_userns is on: install the .deb, or follow the first \
         lines of ganger.apparmor (in the archive's share/ganger, or the source's sandbox folder)"
    } else {
        "the namespaces tier needs Linux 5.15 or later, with the sysctls user.max_user_namespaces \
         and (where it exists) kernel.unprivileged_userns_clone above 0"
    }
}

/// Names the step in which an error happened.
pub(crate) trait During<T>: Sized {
    fn during_with(self, step: impl FnOnce() -> Step) -> Result<T, SetupError>;

    fn during(self, step: Step) -> Result<T, SetupError> {
        self.during_with(|| step)
    }

    fn during_at(self, step: fn(String) -> Step, path: &Path) -> Result<T, SetupError> {
        self.during_with(|| step(path.display().to_string()))
    }
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during_with(self, step: impl FnOnce() -> Step) -> Result<T, SetupError> {
        self.map_err(|cause| SetupError { step: step(), cause: cause.into() })
    }
}

/// An `io::Error` crosses from the launcher as its number, or else as its text.
mod portable {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use std::io::Error;

    pub(super) fn serialize<S: Serializer>(error: &Error, to: S) -> Result<S::Ok, S::Error> {
        error.raw_os_error().ok_or_else(|| error.to_string()).serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Error, D::Error> {
        let error = Result::<i32, String>::deserialize(from)?;
        Ok(error.map_or_else(Error::other, Error::from_raw_os_error))
    }
}
