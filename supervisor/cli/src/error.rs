//! Exit statuses, and the one message with which a command stops.

use std::fmt::Display;
use std::io;

pub(crate) mod status {
    pub(crate) const OK: u8 = 0;
    pub(crate) const FAILED: u8 = 1;
    pub(crate) const REFUSED: u8 = 2;
    pub(crate) const PAUSED: u8 = 3;
    pub(crate) const TERMINATED: u8 = 143;
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub(crate) struct Error {
    pub(crate) status: u8,
    pub(crate) message: String,
}

impl Error {
    /// Nothing was done.
    pub(crate) fn refused(message: impl Display) -> Self {
        Self { status: status::REFUSED, message: message.to_string() }
    }

    /// It was tried, and did not work.
    pub(crate) fn failed(message: impl Display) -> Self {
        Self { status: status::FAILED, message: message.to_string() }
    }

    /// For `map_err`: a refusal that starts with the file, flag or variable at fault.
    pub(crate) fn at<E: Display>(place: impl Display) -> impl FnOnce(E) -> Self {
        move |cause| Self::refused(format_args!("{place}: {cause}"))
    }
}

impl From<ganger_store::StoreError> for Error {
    fn from(error: ganger_store::StoreError) -> Self {
        Self::refused(error)
    }
}

impl From<ganger_server::Error> for Error {
    fn from(error: ganger_server::Error) -> Self {
        Self::refused(error)
    }
}

/// A fault in writing a command's output.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // The reader has seen enough, as with `ganger show | head`.
            io::ErrorKind::BrokenPipe => Self { status: status::OK, message: String::new() },
            _ => Self::failed(format_args!("cannot write the output: {error}")),
        }
    }
}

impl From<ganger_runtime::Error> for Error {
    fn from(error: ganger_runtime::Error) -> Self {
        use ganger_runtime::Error::{Conflict, HiddenInTheWay};
        match error {
            Conflict(_) | HiddenInTheWay(_) => Self::failed(error),
            _ => Self::refused(error),
        }
    }
}
