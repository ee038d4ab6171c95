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

const MAX_PIPED: ByteSize = ByteSize::mib(16);
const QUIET_WAIT_MS: u16 = 500;

/// All of `source` as text, without its byte order mark.
pub(crate) fn read_text(source: impl Read, limit: ByteSize) -> io::Result<String> {
    let mut bytes = Vec::new();
    if source.take(limit.as_u64() + 1).read_to_end(&mut bytes)? as u64 > limit.as_u64() {
        return Err(io::Error::other(format!("it is over the limit of {limit}")));
    }
    Ok(UTF_8.decode(&bytes).0.into_owned())
}

/// A file that need not be there. A folder is no such file either: `.env` can be a virtualenv.
pub(crate) fn read_if_present(path: &Path, limit: ByteSize) -> Result<Option<String>> {
    let text = match path.metadata() {
        Ok(found) if found.is_file() => File::open(path).and_then(|file| read_text(file, limit)),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(error),
        _ => return Ok(None),
    };
    text.map(Some).map_err(Error::at(path.display()))
}

/// A prompt or a goal, with what a pipe or a file on standard input adds to it.
pub(crate) fn with_standard_input(argument: &str) -> Result<String> {
    let text = match argument {
        "-" => standard_input()?,
        _ if is_redirected() => match standard_input()? {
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

pub(crate) fn standard_input() -> Result<String> {
    read_text(Announcing { announced: false }, MAX_PIPED).map_err(Error::at("standard input"))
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
