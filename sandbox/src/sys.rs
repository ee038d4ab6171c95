//! Safe forms of the system calls that `nix` lacks or leaves unsafe. All of this crate's `unsafe`.

use std::ffi::{CStr, OsString};
use std::io::IoSliceMut;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::{mem, ptr};

use libc::{c_long, c_uint, seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use nix::errno::Errno;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use nix::unistd::ForkResult;
use nix::{Result, cmsg_space};
use seccompiler::sock_filter;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::channel::Channel;

/// Takes ownership of the descriptor that a system call returned.
///
/// # Safety
/// `result` must be -1 or a descriptor that nothing else owns.
unsafe fn own(result: c_long) -> Result<OwnedFd> {
    // SAFETY: the caller's promise.
    Errno::result(result).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

/// Receives one packet, and the descriptors that came with it.
pub(crate) fn receive(
    socket: BorrowedFd,
    bytes: &mut [u8],
    flags: MsgFlags,
) -> Result<(usize, Vec<OwnedFd>)> {
    let mut space = cmsg_space!([RawFd; 253]);
    let (mut bytes, flags) = ([IoSliceMut::new(bytes)], flags | MsgFlags::MSG_CMSG_CLOEXEC);
    let packet = recvmsg::<()>(socket.as_raw_fd(), &mut bytes, Some(&mut space), flags)?;
    let mut fds = Vec::new();
    // The space fits the most that a packet can carry, so a cut means a full descriptor table.
    for message in packet.cmsgs().map_err(|_| Errno::EMFILE)? {
        if let ControlMessageOwned::ScmRights(received) = message {
            // SAFETY: the kernel has just made these descriptors for this process.
            fds.extend(received.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
        }
    }
    Ok((packet.bytes, fds))
}

/// Has tokio say when there is something to read.
pub(crate) fn register(channel: Channel) -> std::io::Result<AsyncFd<Channel>> {
    // SAFETY: a channel owns its descriptor, and nothing replaces it.
    Ok(unsafe { AsyncFd::register_with_interest(channel, Interest::READABLE) }?)
}

/// A descriptor of this process, which unlike its id can never come to mean another.
pub(crate) fn own_process() -> Result<OwnedFd> {
    // SAFETY: takes no pointer, and returns a new descriptor.
    unsafe { own(libc::syscall(libc::SYS_pidfd_open, std::process::id(), 0)) }
}

pub(crate) fn kill_process(process: BorrowedFd) -> Result<()> {
    let (fd, no_details) = (process.as_raw_fd(), ptr::null::<libc::siginfo_t>());
    // SAFETY: the details may be null.
    let sent =
        unsafe { libc::syscall(libc::SYS_pidfd_send_signal, fd, libc::SIGKILL, no_details, 0) };
    Errno::result(sent).map(drop)
}

/// Waits until a process has exited, whoever its parent is.
pub(crate) async fn process_exit(process: BorrowedFd<'_>) -> std::io::Result<()> {
    // SAFETY: the borrow keeps the descriptor open, and the same, for as long as it is registered.
    let process = unsafe { AsyncFd::register_with_interest(process, Interest::READABLE) }?;
    process.readable().await.map(drop)
}

/// Proof that the process has one thread, as a launcher has until it starts its broker.
pub(crate) struct OneThread(());

impl OneThread {
    /// Only for the first lines of `main`.
    pub(crate) fn at_start() -> Self {
        Self(())
    }

    pub(crate) fn fork(&self) -> Result<ForkResult> {
        // SAFETY: with no other thread, no lock can be held across the fork.
        unsafe { nix::unistd::fork() }
    }

    pub(crate) fn set_variables(&self, variables: &[(OsString, OsString)]) {
        for (name, value) in variables {
            // SAFETY: no other thread can be reading the environment.
            unsafe { std::env::set_var(name, value) };
        }
    }

    /// Closes all descriptors but the three streams. Whatever owned one must never be dropped.
    pub(crate) fn close_other_descriptors(&self) -> Result<()> {
        // SAFETY: called when nothing owns a descriptor yet, or when no owner is used again.
        Errno::result(unsafe { libc::syscall(libc::SYS_close_range, 3, c_uint::MAX, 0) }).map(drop)
    }
}

/// Gives up every capability. Under `no_new_privs` not even root gets one back.
pub(crate) fn drop_capabilities() -> Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (header, sets) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: version 3 reads a header of two words and two sets of three.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &header, &sets) }).map(drop)
}

/// Reaps one child without waiting: its id and raw status, which `nix` cannot give for a real-time
/// signal. `None` if all are still running, and `ECHILD` if there is none.
pub(crate) fn reap() -> Result<Option<(i32, i32)>> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid =
        Errno::result(unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) })?;
    Ok((pid != 0).then_some((pid, status)))
}

/// Lets other processes have the processor first.
pub(crate) fn give_way() {
    // SAFETY: takes no pointer.
    unsafe { libc::nice(10) };
}

/// `kill`, for any signal number.
pub(crate) fn send_signal(pid: i32, signal: i32) -> Result<()> {
    // SAFETY: takes no pointer.
    Errno::result(unsafe { libc::kill(pid, signal) }).map(drop)
}

/// A socket of any family, type and protocol that a program asked for.
pub(crate) fn socket(family: i32, kind: i32, protocol: i32) -> Result<OwnedFd> {
    // SAFETY: takes no pointer, and returns a new descriptor.
    unsafe { own(libc::socket(family, kind | libc::SOCK_CLOEXEC, protocol).into()) }
}

/// 0 if the kernel has no Landlock, or has it turned off.
pub(crate) fn landlock_abi() -> u8 {
    const VERSION: c_uint = 1;
    // SAFETY: asking for the version takes a null attribute.
    let abi = unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0usize, VERSION)
    };
    abi.try_into().unwrap_or(0)
}

pub(crate) fn raise_loopback(socket: BorrowedFd) -> Result<()> {
    // SAFETY: all zeroes is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: this request reads an `ifreq`.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })
        .map(drop)
}

/// The network namespace in which a socket was made.
pub(crate) fn network_of(socket: BorrowedFd) -> Result<OwnedFd> {
    const SIOCGSKNS: libc::Ioctl = 0x894c;
    // SAFETY: this request takes no argument, and returns a new descriptor.
    unsafe { own(libc::ioctl(socket.as_raw_fd(), SIOCGSKNS).into()) }
}

/// A detached copy of the mounts at and below `path`, or below `from` itself if `path` is empty.
pub(crate) fn clone_mounts(from: BorrowedFd, path: &CStr) -> Result<OwnedFd> {
    let flags = libc::OPEN_TREE_CLONE
        | libc::OPEN_TREE_CLOEXEC
        | (libc::AT_RECURSIVE | libc::AT_EMPTY_PATH) as c_uint;
    // SAFETY: `path` is a C string, and the call returns a new descriptor.
    unsafe { own(libc::syscall(libc::SYS_open_tree, from.as_raw_fd(), path.as_ptr(), flags)) }
}

/// Sets `MOUNT_ATTR_` flags on a mount and, with `AT_RECURSIVE` for `reach`, on all below it.
pub(crate) fn restrict_mount(mount: BorrowedFd, attributes: u64, reach: i32) -> Result<()> {
    let change =
        libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (fd, flags, size) = (mount.as_raw_fd(), libc::AT_EMPTY_PATH | reach, size_of_val(&change));
    // SAFETY: the path is a C string, and `size` is that of `change`.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, &change, size)
    })
    .map(drop)
}

pub(crate) fn attach_mount(mount: BorrowedFd, target: BorrowedFd) -> Result<()> {
    let flags = libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_EMPTY_PATH;
    let (from, to, itself) = (mount.as_raw_fd(), target.as_raw_fd(), c"".as_ptr());
    // SAFETY: both paths are C strings.
    Errno::result(unsafe { libc::syscall(libc::SYS_move_mount, from, itself, to, itself, flags) })
        .map(drop)
}

/// Whether the file system at `path` stores `user.` attributes.
pub(crate) fn has_user_attributes(path: &CStr) -> bool {
    // SAFETY: both names are C strings, and a size of 0 means that no value is written.
    let size = unsafe { libc::getxattr(path.as_ptr(), c"user.any".as_ptr(), ptr::null_mut(), 0) };
    Errno::result(size) != Err(Errno::EOPNOTSUPP)
}

/// Installs a seccomp filter. Returns its listener, if `flags` asks for one.
pub(crate) fn install_filter(
    filter: &[sock_filter],
    flags: libc::c_ulong,
) -> Result<Option<OwnedFd>> {
    let len = filter.len().try_into().map_err(|_| Errno::E2BIG)?;
    let program = libc::sock_fprog { len, filter: filter.as_ptr().cast_mut().cast() };
    // SAFETY: `program` describes `filter`, whose items have the kernel's layout; it is only read.
    let result =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
    if flags & libc::SECCOMP_FILTER_FLAG_NEW_LISTENER == 0 {
        return Errno::result(result).map(|_| None);
    }
    // SAFETY: with that flag the call returns a new descriptor.
    unsafe { own(result) }.map(Some)
}

/// The end of a seccomp filter at which the system calls that it holds up arrive.
#[derive(Debug)]
pub(crate) struct Listener(OwnedFd);

impl Listener {
    pub(crate) fn new(fd: OwnedFd) -> Self {
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        // Hands the processor straight over, which is several times quicker. Needs Linux 6.6.
        // SAFETY: this request takes its flags by value.
        unsafe { libc::ioctl(fd.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Self(fd)
    }

    pub(crate) fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    pub(crate) fn next(&self) -> Result<seccomp_notif> {
        // SAFETY: all zeroes is a valid `seccomp_notif`, and is what the kernel demands.
        let mut call: seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: this request fills a `seccomp_notif`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) }.map(|_| call)
    }

    /// Fails if the caller has died, in which case its id may already be another process's.
    pub(crate) fn check_waiting(&self, mut id: u64) -> Result<()> {
        // SAFETY: this request reads a `u64`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) }.map(drop)
    }

    pub(crate) fn respond(&self, mut response: seccomp_notif_resp) -> Result<()> {
        // SAFETY: this request reads a `seccomp_notif_resp`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) }.map(drop)
    }

    /// Copies a descriptor into the caller, and returns its number there.
    pub(crate) fn give(&self, mut gift: seccomp_notif_addfd) -> Result<RawFd> {
        // SAFETY: this request reads a `seccomp_notif_addfd`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut gift) }
    }

    /// # Safety
    /// `T` must be the type that `request` takes.
    unsafe fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<i32> {
        // SAFETY: the caller's promise.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), request, ptr::from_mut(argument)) })
    }
}
