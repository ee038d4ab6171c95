//! One system call that is waiting for the broker, and the ways to look into its caller.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use nix::errno::Errno;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};

use crate::folders::handle;
use crate::sys::Listener;

pub(super) enum Reply {
    /// Let the kernel carry out the call, with all its usual checks.
    Proceed,
    Return(i64),
    /// Another thread will reply.
    Later,
}

pub(super) const DONE: Reply = Reply::Return(0);

#[derive(Clone)]
pub(super) struct Call {
    listener: Arc<Listener>,
    id: u64,
    pub thread: i32,
    pub number: i64,
    pub arguments: [u64; 6],
}

impl Call {
    pub(super) fn new(listener: Arc<Listener>, notice: seccomp_notif) -> Self {
        let (number, arguments) = (notice.data.nr.into(), notice.data.args);
        Self { listener, id: notice.id, thread: notice.pid.cast_signed(), number, arguments }
    }

    pub(super) fn reply(&self, reply: io::Result<Reply>) {
        let (val, error, flags) = match reply {
            Ok(Reply::Later) => return,
            Ok(Reply::Proceed) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Reply::Return(value)) => (value, 0, 0),
            Err(error) => (0, -error.raw_os_error().unwrap_or(libc::EINVAL), 0),
        };
        // This fails only if the caller is gone.
        let _ = self.listener.respond(seccomp_notif_resp { id: self.id, val, error, flags });
    }

    /// An argument that the kernel takes as an `int`.
    pub(super) fn int(&self, index: usize) -> i32 {
        self.arguments[index] as i32
    }

    fn memory(&self, writable: bool) -> io::Result<File> {
        let memory = File::options()
            .read(true)
            .write(writable)
            .open(format!("/proc/{}/mem", self.thread))?;
        self.listener.check_waiting(self.id)?;
        Ok(memory)
    }

    /// Fills `bytes` from where the argument at `index` points.
    pub(super) fn read(&self, index: usize, bytes: &mut [u8]) -> io::Result<()> {
        self.memory(false)?
            .read_exact_at(bytes, self.arguments[index])
            .map_err(|_| Errno::EFAULT.into())
    }

    pub(super) fn write(&self, index: usize, bytes: &[u8]) -> io::Result<()> {
        self.memory(true)?
            .write_all_at(bytes, self.arguments[index])
            .map_err(|_| Errno::EFAULT.into())
    }

    pub(super) fn path(&self, index: usize) -> io::Result<PathBuf> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let length = self
            .memory(false)?
            .read_at(&mut bytes, self.arguments[index])
            .map_err(|_| Errno::EFAULT)?;
        let path = CStr::from_bytes_until_nul(&bytes[..length]).map_err(|_| Errno::ENAMETOOLONG)?;
        Ok(OsStr::from_bytes(path.to_bytes()).into())
    }

    /// A handle on what the caller's descriptor, or `AT_FDCWD`, refers to.
    pub(super) fn descriptor(&self, fd: RawFd) -> io::Result<OwnedFd> {
        let name = if fd == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{fd}") };
        handle(Path::new(&format!("/proc/{}/{name}", self.thread)))
            .map_err(|errno| if errno == Errno::ENOENT { Errno::EBADF } else { errno }.into())
    }

    /// A handle on what `path` means to the caller. `flags` may add `O_NOFOLLOW` or `O_DIRECTORY`.
    pub(super) fn resolve(&self, from: RawFd, path: &Path, flags: OFlag) -> io::Result<OwnedFd> {
        // C libraries name a descriptor this way. Any other magic link would be the broker's own.
        let own = ["/proc/self/fd", "/proc/thread-self/fd", "/dev/fd"];
        let own =
            own.iter().find_map(|folder| path.strip_prefix(folder).ok()?.to_str()?.parse().ok());
        if let Some(fd) = own {
            return self.descriptor(fd);
        }
        let from = self.descriptor(if path.is_absolute() { libc::AT_FDCWD } else { from })?;
        let how =
            OpenHow::new().flags(OFlag::O_PATH | flags).resolve(ResolveFlag::RESOLVE_NO_MAGICLINKS);
        Ok(openat2(from, path, how)?)
    }

    /// Gives the caller a copy of `file`, and returns its number there. `flags` are the caller's,
    /// of which only `O_CLOEXEC` matters.
    pub(super) fn give(&self, file: BorrowedFd, flags: i32) -> io::Result<RawFd> {
        let (srcfd, newfd_flags) =
            (file.as_raw_fd().cast_unsigned(), (flags & libc::O_CLOEXEC).cast_unsigned());
        Ok(self.listener.give(seccomp_notif_addfd {
            id: self.id,
            flags: 0,
            srcfd,
            newfd: 0,
            newfd_flags,
        })?)
    }
}
