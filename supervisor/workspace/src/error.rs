use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{} cannot be the project, since workers would read all of your home folder; \
         go to the project's own folder, or name it with -C",
        .0.display()
    )]
    TooWide(PathBuf),
    #[error(
        "ganger's state ({}) is inside the project; set GANGER_HOME to a folder outside it",
        .0.display()
    )]
    StateInProject(PathBuf),
    #[error("`{glob}` is not a usable glob: {why}")]
    Glob { glob: String, why: String },
    #[error("cannot land on the branch `{name}`: {why}")]
    Branch { name: String, why: String },
    #[error("there is nothing to undo: this run has not landed, or has been taken back already")]
    NothingToUndo,
    #[error("there is no snapshot {0}")]
    NoSuchSnapshot(u64),
    #[error("could not read an attempt's changes: {cause}; its files are kept in {}", view.display())]
    Seal { view: PathBuf, cause: io::Error },
    #[error("could not {step}: {cause}")]
    Io { step: &'static str, cause: io::Error },
}

/// Runs `work`, and names the step if it fails.
pub(crate) fn step<T>(step: &'static str, work: impl FnOnce() -> io::Result<T>) -> Result<T> {
    work().map_err(|cause| Error::Io { step, cause })
}

pub(crate) trait At<T> {
    /// Names the path in the error.
    fn at(self, path: &Path) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for std::result::Result<T, E> {
    fn at(self, path: &Path) -> io::Result<T> {
        self.map_err(|error| {
            let error = error.into();
            io::Error::new(error.kind(), format!("{path:?}: {error}"))
        })
    }
}

/// Turns "there is no such file" into `None`.
pub(crate) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}
