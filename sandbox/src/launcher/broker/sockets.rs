//! The network, without a namespace: a program reaches its own servers and its doors, and no more.
//!
//! The broker makes every socket and keeps a copy until it is connected, so that it can do the
//! connecting. (`pidfd_getfd` would be simpler, but Docker's default profile forbids it.)

use std::collections::{HashMap, HashSet};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::{fs, io, thread};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::socket::{
    AddressFamily, SockFlag, SockType, SockaddrStorage, UnixAddr, getsockname, setsockopt,
    socketpair, sockopt,
};
use nix::sys::stat::fstat;
use parking_lot::Mutex;

use super::call::{Call, DONE, Reply};
use super::route::{Route, Target};
use super::{Territory, listeners};
use crate::blueprint::Blueprint;
use crate::launcher::doors::Passage;
use crate::launcher::seccomp::{Pattern, call, calls};
use crate::launcher::tree;
use crate::{Address, sys};

/// The bits of a socket's type that are not flags.
const TYPE: i32 = 0xf;
const IP_ADDRESS_SIZES: [usize; 3] = [
    size_of::<libc::sockaddr_in>(),
    size_of::<libc::sockaddr_in6>(),
    size_of::<libc::sockaddr_storage>(),
];
/// How many more copies may pile up before those that the program has closed are dropped.
const SLACK: usize = 64;

/// From ABI 9 Landlock guards Unix sockets itself, far more quickly. Only a door still needs the broker.
fn leaves_unix_to_landlock(blueprint: &Blueprint) -> bool {
    blueprint.landlock_abi >= 9
        && !blueprint.doors.iter().any(|door| matches!(door, Address::Unix(_)))
}

pub(super) fn patterns(blueprint: &Blueprint) -> Vec<Pattern> {
    let mut patterns = calls(&[libc::SYS_listen, libc::SYS_connect]);
    let socket = call(libc::SYS_socket).without(0, libc::AF_NETLINK as u64);
    if leaves_unix_to_landlock(blueprint) {
        patterns.push(socket.without(0, libc::AF_UNIX as u64));
        patterns.extend(IP_ADDRESS_SIZES.map(|size| call(libc::SYS_bind).with(2, size as u64)));
    } else {
        patterns.extend([socket, call(libc::SYS_bind)]);
    }
    // For a Unix socket, raw means datagram.
    for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
        let of_kind = |number| {
            call(number).with(0, libc::AF_UNIX as u64).with_bits(1, TYPE as u64, kind as u64)
        };
        patterns.extend([libc::SYS_socket, libc::SYS_socketpair].map(of_kind));
    }
    patterns
}

/// A datagram socket can send to any address with no `connect`. This kind of pair keeps the bounds
/// of messages just the same, but only ever talks to its other half.
pub(super) fn create_datagram_pair(call: &Call) -> io::Result<Reply> {
    let flags = SockFlag::from_bits_truncate(call.int(1));

    let (one, other) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, flags)?;
    let numbers = [call.give(one.as_fd(), flags.bits())?, call.give(other.as_fd(), flags.bits())?];
    call.write(3, numbers.map(i32::to_ne_bytes).as_flattened())?;
    Ok(DONE)
}

/// Copies of the sockets that are neither connected nor listening, by inode.
type Unconnected = Arc<Mutex<HashMap<u64, Arc<OwnedFd>>>>;

pub(super) struct Sockets {
    doors: Vec<Passage>,
    unconnected: Unconnected,
    sweep_at: usize,
    leaves_unix_to_landlock: bool,
    /// The program's own servers: TCP ones by inode, abstract Unix ones by name.
    servers: HashSet<u64>,
    abstract_servers: HashSet<Vec<u8>>,
}

impl Sockets {
    pub(super) fn new(blueprint: &Blueprint, doors: Vec<Passage>) -> Self {
        let (servers, abstract_servers) = Default::default();
        Self {
            doors,
            unconnected: Unconnected::default(),
            sweep_at: SLACK,
            leaves_unix_to_landlock: leaves_unix_to_landlock(blueprint),
            servers,
            abstract_servers,
        }
    }

    pub(super) fn create(&mut self, call: &Call) -> io::Result<Reply> {
        let (family, kind, protocol) = (call.int(0), call.int(1), call.int(2));
        let socket = match (family, kind & TYPE, protocol) {
            (libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_SEQPACKET, _) => {
                sys::socket(family, kind, protocol)?
            }
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => {
                let socket = sys::socket(family, kind, protocol)?;
                // Undoing this takes a capability. So even a server on 0.0.0.0 is not on the network.
                setsockopt(&socket, sockopt::BindToDevice, &"lo".into())?;
                socket
            }
            _ => return Err(Errno::EACCES.into()),
        };
        if self.unconnected.lock().len() >= self.sweep_at {
            self.sweep();
        }
        let number = call.give(socket.as_fd(), kind)?;
        self.unconnected.lock().insert(fstat(&socket)?.st_ino, Arc::new(socket));
        Ok(Reply::Return(number.into()))
    }

    /// A copy of a socket that was bound and closed, to find a free port, would still hold that port.
    pub(super) fn bind(&mut self) -> Reply {
        if self.unconnected.lock().values().any(|socket| is_bound(socket)) {
            self.sweep();
        }
        Reply::Proceed
    }

    pub(super) fn listen(&mut self, call: &Call) -> io::Result<Reply> {
        let inode = fstat(call.descriptor(call.int(0))?)?.st_ino;
        if let Some(socket) = self.unconnected.lock().remove(&inode) {
            self.servers.insert(inode);
            let address = getsockname::<UnixAddr>(socket.as_raw_fd());
            self.abstract_servers
                .extend(address.iter().filter_map(UnixAddr::as_abstract).map(Vec::from));
        }
        Ok(Reply::Proceed)
    }

    pub(super) fn connect(&mut self, call: &Call, territory: &Territory) -> io::Result<Reply> {
        let inode = fstat(call.descriptor(call.int(0))?)?.st_ino;
        let Some(socket) = self.unconnected.lock().get(&inode).cloned() else {
            // Landlock also refuses all TCP, in case the descriptor is swapped for another.
            let is_unix = matches!(Target::read(call)?, Target::Path(_) | Target::Abstract(_));
            let proceeds = is_unix && self.leaves_unix_to_landlock;
            return proceeds.then_some(Reply::Proceed).ok_or(Errno::EISCONN.into());
        };
        let route = self.route(call, territory)?;
        let waits = fcntl(&socket, FcntlArg::F_GETFL)? & libc::O_NONBLOCK == 0;
        let unconnected = self.unconnected.clone();
        let follow = move || {
            let outcome = route.follow(&socket);
            if outcome
                .as_ref()
                .err()
                .is_none_or(|error| error.raw_os_error() == Some(libc::EINPROGRESS))
            {
                unconnected.lock().remove(&inode);
            }
            outcome.map(|()| DONE)
        };
        if !waits {
            return follow();
        }
        // A server with a full queue makes this wait, and may itself be waiting for the broker.
        let call = call.clone();
        thread::Builder::new().spawn(move || call.reply(follow()))?;
        Ok(Reply::Later)
    }

    fn route(&self, call: &Call, territory: &Territory) -> io::Result<Route> {
        let door =
            |address: Address| self.doors.iter().find(|door| door.address == address).cloned();
        match Target::read(call)? {
            Target::Tcp(to) if !to.ip().to_canonical().is_loopback() => {
                Err(Errno::ENETUNREACH.into())
            }
            Target::Tcp(to) => {
                if let Some(door) = door(Address::Port(to.port())) {
                    return Ok(Route::TcpDoor(door, to.ip()));
                }
                let listeners = listeners::on_port(to.port())?;
                let own = !listeners.is_empty()
                    && listeners.iter().all(|inode| self.servers.contains(inode));
                own.then_some(Route::Tcp(to)).ok_or(Errno::ECONNREFUSED.into())
            }
            Target::Abstract(name) if self.abstract_servers.contains(&name) => {
                Ok(Route::Abstract(name))
            }
            Target::Abstract(_) => Err(Errno::ECONNREFUSED.into()),
            Target::Path(path) => {
                if let Some(door) = door(Address::Unix(path.clone())) {
                    return Ok(Route::UnixDoor(door));
                }
                let file = call.resolve(libc::AT_FDCWD, &path, OFlag::empty())?;
                territory.holds(&file)?.then_some(Route::File(file)).ok_or(Errno::EACCES.into())
            }
        }
    }

    /// Drops the copies of sockets that no process has any more.
    fn sweep(&mut self) {
        let tables =
            tree::all().into_iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")));
        let files = tables.flatten().flatten().flat_map(|entry| fs::metadata(entry.path()));
        let open: HashSet<u64> = files.map(|file| file.ino()).collect();
        let mut unconnected = self.unconnected.lock();
        unconnected.retain(|inode, _| open.contains(inode));
        self.sweep_at = unconnected.len() + SLACK;
    }
}

/// Whether it holds a port or an abstract name. A path is held by its file, not by the socket.
fn is_bound(socket: &OwnedFd) -> bool {
    getsockname::<SockaddrStorage>(socket.as_raw_fd()).is_ok_and(|address| {
        address.as_sockaddr_in().is_some_and(|ip| ip.port() != 0)
            || address.as_sockaddr_in6().is_some_and(|ip| ip.port() != 0)
            || address.as_unix_addr().and_then(UnixAddr::as_abstract).is_some()
    })
}
