//! Times, copies and durable writes.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{SeekFrom, Timespec, Timestamps, UTIME_OMIT};
use rustix::io::Errno;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::At;
use crate::folder::Folder;
use crate::parallel;

const NANOS: i64 = 1_000_000_000;

/// Nanoseconds since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Time(pub i64);

impl Time {
    pub(crate) fn new(seconds: i64, nanos: impl TryInto<i64>) -> Self {
        Self(seconds.saturating_mul(NANOS).saturating_add(nanos.try_into().unwrap_or(0)))
    }

    /// The kernel stamps files with a clock that lags this one by up to a tick, so this is later
    /// than anything written so far.
    pub(crate) fn now() -> Self {
        let since = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self::new(since.as_secs().cast_signed(), since.subsec_nanos())
    }
}

impl From<Time> for Timestamps {
    fn from(Time(time): Time) -> Self {
        Self {
            last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
            last_modification: Timespec {
                tv_sec: time.div_euclid(NANOS),
                tv_nsec: time.rem_euclid(NANOS),
            },
        }
    }
}

pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    ganger_sandbox::make_private_folder(path).at(path)
}

pub(crate) fn remove_tree(path: &Path) -> io::Result<()> {
    ganger_sandbox::remove_tree(path).at(path)
}

/// Copies into an empty file. Blocks are shared where the file system can, and holes stay holes.
pub(crate) fn copy(mut from: &File, mut to: &File) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    let meta = from.metadata()?;
    if meta.blocks() * 512 >= meta.len() {
        return io::copy(&mut from.take(meta.len()), &mut to).map(drop);
    }
    let mut end = 0;
    loop {
        let start = match rustix::fs::seek(from, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return to.set_len(meta.len()),
            start => start?,
        };
        end = rustix::fs::seek(from, SeekFrom::Hole(start))?;
        from.seek(io::SeekFrom::Start(start))?;
        to.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut from.take(end - start), &mut to)?;
    }
}

/// Compares two files of this size. What is a hole in both is not read.
pub(crate) fn same_bytes(one: File, other: File, size: u64) -> io::Result<bool> {
    const STRETCH: u64 = 64 << 10;
    let next_data = |file: &File, at| match rustix::fs::seek(file, SeekFrom::Data(at)) {
        Err(Errno::NXIO) => size,
        found => found.unwrap_or(at),
    };
    let [mut mine, mut theirs] = [(); 2].map(|()| vec![0; size.min(STRETCH) as usize]);
    let mut at = 0;
    while at < size {
        let length = STRETCH.min(size - at) as usize;
        let (mine, theirs) = (&mut mine[..length], &mut theirs[..length]);
        match one.read_exact_at(mine, at).and_then(|()| other.read_exact_at(theirs, at)) {
            Ok(()) if mine == theirs => at += STRETCH,
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
            _ => return Ok(false),
        }
        if at < size {
            at = next_data(&one, at).min(next_data(&other, at));
        }
    }
    Ok(true)
}

/// Makes these files or folders in `folder` durable. For very many, one call for the whole file
/// system is cheaper, though it also waits for all that builds have written there.
pub(crate) fn sync_all<P: AsRef<Path>>(folder: &Folder, paths: &[P]) -> io::Result<()> {
    use rustix::fs::{Mode, OFlags};
    const VERY_MANY: usize = 1000;
    if paths.len() > VERY_MANY {
        return Ok(rustix::fs::syncfs(folder.readable()?)?);
    }
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    parallel::each(paths.iter().map(P::as_ref), |path| {
        folder.with(path, |at, name| {
            rustix::fs::fsync(rustix::fs::openat(at, name, flags, Mode::empty())?)
        })
    })
}

/// Whether a write has to outlast a power cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outlast {
    Process,
    PowerCut,
}

/// Replaces a file in one step.
pub(crate) fn write_json(path: &Path, value: &impl Serialize, outlast: Outlast) -> io::Result<()> {
    let draft = path.with_extension("draft");
    let write = || {
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(value)?)?;
        if outlast == Outlast::PowerCut {
            file.sync_data()?;
        }
        fs::rename(&draft, path)?;
        match path.parent() {
            Some(parent) if outlast == Outlast::PowerCut => File::open(parent)?.sync_all(),
            _ => Ok(()),
        }
    };
    write().at(path)
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    serde_json::from_slice(&fs::read(path).at(path)?).at(path)
}

/// Opens a file that an agent may have made, so a FIFO must not block.
pub(crate) fn open_at_once(path: impl AsRef<Path>) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    Ok(rustix::fs::open(path.as_ref(), OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// Reads a file that is expected to be small, such as an ignore file. It is empty if unreadable.
pub(crate) fn read_small(file: io::Result<File>) -> Vec<u8> {
    const SMALL: u64 = 4 << 20;
    let mut bytes = Vec::new();
    match file.and_then(|file| file.take(SMALL).read_to_end(&mut bytes)) {
        Ok(_) => bytes,
        Err(_) => Vec::new(),
    }
}

/// Waits for the file's lock, which lasts until the file is closed.
pub(crate) fn lock(file: File) -> io::Result<File> {
    const PATIENCE: Duration = Duration::from_secs(600);
    let begun = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if begun.elapsed() < PATIENCE => {
                std::thread::sleep((begun.elapsed() / 4).min(Duration::from_millis(50)));
            }
            Err(error) => return Err(error.into()),
        }
    }
}
