use std::io;
use std::path::{Path, PathBuf};

use ganger_protocol::event::FORMAT;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("line {line} of {} is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, line: usize, cause: serde_json::Error },
    #[error("{} has format {format}, and this ganger reads up to {FORMAT}; upgrade ganger", path.display())]
    Newer { path: PathBuf, format: u32 },
    #[error(
        "run {0} is still going; follow it with `ganger show --follow`, or stop it with `ganger cancel`"
    )]
    Live(String),
    #[error("there is no run `{0}`; `ganger runs` lists them")]
    NoSuchRun(String),
    #[error("there are no runs in {} yet; -C names another folder", .0.display())]
    NoRuns(PathBuf),
    #[error("session {0} is open in another ganger; leave it there first")]
    ThreadOpen(String),
    #[error("this project has no session `{0}`; `/sessions` in the terminal lists them")]
    NoSuchThread(String),
    #[error("this project has no session yet; run `ganger` to start one")]
    NoThreads,
    #[error("there is no fact {0}; `ganger memory history` lists them")]
    NoSuchFact(i64),
}

/// For `map_err`: names the path that an I/O error is about.
pub(crate) fn at<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> StoreError {
    move |cause| StoreError::Io { path: path.to_owned(), cause: cause.into() }
}
