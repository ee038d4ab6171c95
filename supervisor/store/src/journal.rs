//! A run's journal: one append-only file of JSON lines. A line is either a public event, which
//! starts with `{"type"`, or a private record that a resume needs, which starts with `{"record"`.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use ganger_protocol::event::{Event, FORMAT};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{StoreError, at};

/// The right to write a run's journal. Only one process has it at a time.
#[derive(Debug)]
pub struct Journal {
    file: File,
    path: PathBuf,
    /// The end of the last whole line.
    length: u64,
}

impl Journal {
    /// `None` if another process has it.
    pub(crate) fn claim(path: PathBuf) -> Result<Option<Self>, StoreError> {
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).create(true).open(&path).map_err(at(&path))?;
        if !lock(&file).map_err(at(&path))? {
            return Ok(None);
        }
        let size = file.metadata().map_err(at(&path))?.len();
        let length = line_start(&file, size).map_err(at(&path))?;
        if length < size {
            file.set_len(length).map_err(at(&path))?;
        }
        Ok(Some(Self { file, path, length }))
    }

    /// Adds whole lines. If the disk is full, what was written of them is taken back.
    pub fn append(&mut self, lines: &[u8]) -> Result<(), StoreError> {
        if let Err(error) = self.file.write_all_at(lines, self.length) {
            self.file.set_len(self.length).ok();
            return Err(at(&self.path)(error));
        }
        self.length += lines.len() as u64;
        Ok(())
    }

    pub fn sync(&self) -> Result<(), StoreError> {
        self.file.sync_data().map_err(at(&self.path))
    }
}

impl Drop for Journal {
    /// Closing is not enough: a child that another thread is starting has the file until its `exec`.
    fn drop(&mut self) {
        let unlock = libc::flock { l_type: libc::F_UNLCK as _, ..WHOLE_FILE };
        fcntl(&self.file, FcntlArg::F_OFD_SETLK(&unlock)).ok();
    }
}

/// Unlike `flock`, a lock of this kind can be asked about without being taken.
const WHOLE_FILE: libc::flock =
    libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };

/// Takes the file for this process, unless another has it.
///
/// A supervisor that was killed while it started a child leaves its lock with that child until the
/// child's `exec`, so a lock that is held gets a moment to come free.
pub fn lock(file: &File) -> nix::Result<bool> {
    let deadline = Instant::now() + Duration::from_millis(500);
    loop {
        match fcntl(file, FcntlArg::F_OFD_SETLK(&WHOLE_FILE)) {
            Err(Errno::EAGAIN | Errno::EACCES) if Instant::now() >= deadline => return Ok(false),
            Err(Errno::EAGAIN | Errno::EACCES) => thread::sleep(Duration::from_millis(5)),
            locked => return locked.map(|_| true),
        }
    }
}

pub(crate) fn is_claimed(path: &Path) -> bool {
    let mut lock = WHOLE_FILE;
    File::open(path).is_ok_and(|file| fcntl(&file, FcntlArg::F_OFD_GETLK(&mut lock)).is_ok())
        && lock.l_type != libc::F_UNLCK as libc::c_short
}

/// The offset just after the last newline before `end`.
fn line_start(file: &File, mut end: u64) -> io::Result<u64> {
    let mut buffer = [0; 8192];
    while end > 0 {
        let start = end.saturating_sub(buffer.len() as u64);
        let chunk = &mut buffer[..(end - start) as usize];
        file.read_exact_at(chunk, start)?;
        if let Some(newline) = memchr::memrchr(b'\n', chunk) {
            return Ok(start + newline as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

pub(crate) fn last_line(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let end = line_start(&file, file.metadata()?.len())?;
    let start = line_start(&file, end.saturating_sub(1))?;
    let mut line = vec![0; (end - start) as usize];
    file.read_exact_at(&mut line, start)?;
    Ok(line)
}

/// One line of JSON, with its newline.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Line<'a> {
    Event(&'a [u8]),
    Record(&'a [u8]),
}

impl<'a> Line<'a> {
    pub(crate) fn of(json: &'a [u8]) -> Self {
        if json.starts_with(br#"{"record""#) { Self::Record(json) } else { Self::Event(json) }
    }
}

/// Reads a journal, which may still be growing: after `None`, ask again for what came since.
/// A torn last line is not a line.
#[derive(Debug)]
pub struct Lines {
    reader: BufReader<File>,
    path: PathBuf,
    line: Vec<u8>,
    number: usize,
}

impl Lines {
    pub(crate) fn open(path: PathBuf) -> Result<Self, StoreError> {
        let reader = BufReader::with_capacity(1 << 16, File::open(&path).map_err(at(&path))?);
        Ok(Self { reader, path, line: Vec::new(), number: 0 })
    }

    pub fn next_line(&mut self) -> Result<Option<Line<'_>>, StoreError> {
        self.line.clear();
        let length = self.reader.read_until(b'\n', &mut self.line).map_err(at(&self.path))?;
        if !self.line.ends_with(b"\n") {
            self.reader.seek_relative(-(length as i64)).map_err(at(&self.path))?;
            return Ok(None);
        }
        self.number += 1;
        if self.number == 1 {
            self.check_format()?;
        }
        Ok(Some(Line::of(&self.line)))
    }

    pub fn next_event(&mut self) -> Result<Option<Event>, StoreError> {
        loop {
            match self.next_line()? {
                Some(Line::Event(_)) => return self.parse().map(Some),
                Some(Line::Record(_)) => {}
                None => return Ok(None),
            }
        }
    }

    /// Parses the line that was read last.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, StoreError> {
        serde_json::from_slice(&self.line).map_err(|cause| StoreError::Damaged {
            path: self.path.clone(),
            line: self.number,
            cause,
        })
    }

    fn check_format(&self) -> Result<(), StoreError> {
        #[derive(Deserialize)]
        struct First {
            format: u32,
        }
        match self.parse::<First>()?.format {
            ..=FORMAT => Ok(()),
            format => Err(StoreError::Newer { path: self.path.clone(), format }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &[u8] = b"{\"type\":\"run_start\",\"format\":1}\n";
    const RECORD: &[u8] = b"{\"record\":\"x\"}\n";

    fn journal_with(content: &[u8]) -> tempfile::TempPath {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&path, content).unwrap();
        path
    }

    #[test]
    fn a_reader_waits_out_a_torn_line_and_the_next_writer_drops_it() {
        let path = journal_with(&[FIRST, &b"{\"type\":\"mess".repeat(2000)].concat());
        let mut lines = Lines::open(path.to_owned()).unwrap();
        assert_eq!(lines.next_line().unwrap(), Some(Line::Event(FIRST)));
        assert_eq!(lines.next_line().unwrap(), None);
        assert_eq!(last_line(&path).unwrap(), FIRST);

        Journal::claim(path.to_owned()).unwrap().unwrap().append(RECORD).unwrap();
        assert_eq!(lines.next_line().unwrap(), Some(Line::Record(RECORD)));
        assert_eq!(lines.next_line().unwrap(), None);
    }

    #[test]
    fn a_journal_has_one_writer_at_a_time() {
        let path = journal_with(FIRST);
        let first = Journal::claim(path.to_owned()).unwrap();
        assert!(is_claimed(&path));
        assert!(Journal::claim(path.to_owned()).unwrap().is_none());
        let _as_a_child_has_it = first.as_ref().unwrap().file.try_clone().unwrap();
        drop(first);
        assert!(!is_claimed(&path));
    }

    #[test]
    fn a_newer_format_is_refused() {
        let path = journal_with(b"{\"type\":\"run_start\",\"format\":99}\n");
        let error = Lines::open(path.to_owned()).unwrap().next_line().unwrap_err();
        assert!(matches!(error, StoreError::Newer { format: 99, .. }), "{error}");
    }
}
