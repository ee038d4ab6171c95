//! Reading what the user hands over: files, and standard input.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use bytesize::ByteSize;
use encoding_rs::UTF_8;
use nix::poll::{PollFd, PollFlags, poll};

use crate::error::{Error, Result};
use crate::screen;

const MAX_CONFIG: ByteSize = ByteSize::mib(1);
const MAX_PIPED: ByteSize = ByteSize::mib(16);
const QUIET_WAIT_MS: u16 = 500;

/// What becomes of bytes that are not text.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Strays {
    /// In a command, a path or a glob, a guess would change what is done.
    Refused,
    /// For what was written for others, such as a log or a `.env`.
    Replaced,
}

/// All of `source` as text, without its byte order mark.
pub(crate) fn read_text(source: impl Read, limit: ByteSize, strays: Strays) -> io::Result<String> {
    let mut bytes = Vec::new();
    if source.take(limit.as_u64() + 1).read_to_end(&mut bytes)? as u64 > limit.as_u64() {
        return Err(io::Error::other(format!("it is over the limit of {limit}")));
    }
    match (UTF_8.decode(&bytes), strays) {
        ((text, _, true), Strays::Refused) => {
            let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
            Err(io::Error::other(format!("line {}: save it as UTF-8", before.split('\n').count())))
        }
        ((text, ..), _) => Ok(text.into_owned()),
    }
}

/// A config file, which need not be there. A folder is no such file either: `.env` can be a virtualenv.
pub(crate) fn read_if_present(path: &Path, strays: Strays) -> Result<Option<String>> {
    let text = match path.metadata() {
        Ok(found) if found.is_file() => {
            File::open(path).and_then(|file| read_text(file, MAX_CONFIG, strays))
        }
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(error),
        _ => return Ok(None),
    };
    text.map(Some).map_err(Error::at(path.display()))
}

/// A prompt or a goal, with what a pipe or a file on standard input adds to it.
pub(crate) fn with_standard_input(argument: &str) -> Result<String> {
    let text = match argument {
        "-" => standard_input(Strays::Replaced)?,
        _ if is_redirected() => match standard_input(Strays::Replaced)? {
            piped if piped.trim().is_empty() => argument.to_owned(),
            piped => format!("{argument}\n\n{piped}"),
        },
        _ => argument.to_owned(),
    };
    if text.trim().is_empty() {
        return Err(Error::refused("there is nothing to do: the text is empty"));
    }
    Ok(text)
}

/// Sockets and terminals are left alone: whoever started us may never close them.
fn is_redirected() -> bool {
    let found = io::stdin().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
    found.is_ok_and(|found| found.is_file() || found.file_type().is_fifo())
}

pub(crate) fn standard_input(strays: Strays) -> Result<String> {
    read_text(Announcing { announced: false }, MAX_PIPED, strays)
        .map_err(Error::at("standard input"))
}

/// Standard input, which says so the first time that it keeps the user waiting.
struct Announcing {
    announced: bool,
}

impl Read for Announcing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let input = io::stdin();
        let ready = |ms| poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], ms);
        while ready(QUIET_WAIT_MS)? == 0 {
            if !std::mem::replace(&mut self.announced, true) {
                screen::note("waiting for standard input to end; to give none, add < /dev/null");
            }
        }
        Ok(nix::unistd::read(&input, buffer)?)
    }
}
