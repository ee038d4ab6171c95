use std::io;
use std::path::{Path, PathBuf};

/// What stops a whole batch. What goes wrong with one job is that job's result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("line {number}: {cause}")]
    Line { number: usize, cause: String },
    #[error("there are no jobs; write one JSON object a line")]
    NoJobs,
    #[error("{0}")]
    Flags(String),
    #[error("{0}")]
    Queue(String),
    #[error("{}: {cause}", .path.display())]
    File { path: PathBuf, cause: io::Error },
}

pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause }
}
