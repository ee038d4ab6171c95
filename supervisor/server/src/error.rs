use std::io;

use ganger_store::StoreError;

/// Each message names the cause and, where there is one, the fix.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Runtime(#[from] ganger_runtime::Error),
    #[error("{0}")]
    Refused(String),
    #[error("a request may not {0}; start the server with that setting")]
    Excess(String),
    #[error("there is no {0} `{1}` in this project")]
    NoSuch(&'static str, String),
    #[error("{0} background tasks are running already; wait for one, or cancel one")]
    Crowded(usize),
    #[error("cannot run the background task: {0}")]
    Background(#[from] io::Error),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Runtime(error.into())
    }
}
