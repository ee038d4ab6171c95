//! New user, mount, PID, network and IPC namespaces.

use std::os::fd::{AsFd, OwnedFd};
use std::{fs, io, process};

use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, getegid, geteuid};

use crate::sys::{self, OneThread};

/// Returns in a child, which is process 1 of the new namespaces: when it dies, the kernel kills
/// everything else in them. The parent only waits for it. The network comes later.
pub(super) fn enter(alone: &OneThread) -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    unshare(
        CloneFlags::CLONE_NEWUSER
            | CloneFlags::CLONE_NEWNS
            | CloneFlags::CLONE_NEWPID
            | CloneFlags::CLONE_NEWIPC,
    )?;
    // The ids stay the same, or git would take every file for changed and hash it again.
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;

    match alone.fork()? {
        ForkResult::Child => Ok(prctl::set_pdeathsig(Signal::SIGKILL)?),
        ForkResult::Parent { child } => {
            let _ = waitpid(child, None);
            process::exit(0)
        }
    }
}

/// Moves this process to a network that has only loopback, and returns that for others to join.
pub(super) fn new_network() -> nix::Result<OwnedFd> {
    unshare(CloneFlags::CLONE_NEWNET)?;
    let socket = sys::socket(libc::AF_INET, libc::SOCK_DGRAM, 0)?;
    sys::raise_loopback(socket.as_fd())?;
    sys::network_of(socket.as_fd())
}

pub(super) fn join_network(network: OwnedFd) -> nix::Result<()> {
    setns(network, CloneFlags::CLONE_NEWNET)
}
