//! Where a program asks to connect, and how the broker takes its socket there.

use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{self, UnixListener};
use std::path::PathBuf;
use std::process;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::socket::{SockaddrStorage, UnixAddr, connect, getsockopt, setsockopt, sockopt};
use nix::sys::time::TimeVal;

use super::call::Call;
use crate::folders::path_to;
use crate::launcher::doors::Passage;

/// A connection over loopback arrives at once, or not at all.
const ARRIVAL: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq)]
pub(super) enum Target {
    Tcp(SocketAddr),
    Path(PathBuf),
    Abstract(Vec<u8>),
}

impl Target {
    pub(super) fn read(connect: &Call) -> io::Result<Self> {
        let mut bytes = [0; size_of::<libc::sockaddr_storage>()];
        let bytes = bytes.get_mut(..connect.int(2) as usize).ok_or(Errno::EINVAL)?;
        connect.read(1, bytes)?;
        Self::parse(bytes).ok_or(Errno::EINVAL.into())
    }

    fn parse(address: &[u8]) -> Option<Self> {
        let (family, rest) = address.split_first_chunk()?;
        let tcp =
            |ip: IpAddr| Some(Self::Tcp((ip, u16::from_be_bytes(*rest.first_chunk()?)).into()));
        match i32::from(u16::from_ne_bytes(*family)) {
            // To the kernel, an address of all zeroes means this machine.
            libc::AF_INET => match Ipv4Addr::from(*rest.get(2..)?.first_chunk()?) {
                Ipv4Addr::UNSPECIFIED => tcp(Ipv4Addr::LOCALHOST.into()),
                ip => tcp(ip.into()),
            },
            libc::AF_INET6 => match Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?) {
                Ipv6Addr::UNSPECIFIED => tcp(Ipv6Addr::LOCALHOST.into()),
                ip => tcp(ip.into()),
            },
            libc::AF_UNIX => match rest.split_first()? {
                (0, name) => Some(Self::Abstract(name.into())),
                _ => Some(Self::Path(
                    OsStr::from_bytes(rest.split(|&byte| byte == 0).next()?).into(),
                )),
            },
            _ => None,
        }
    }
}

/// A connection that has been allowed.
pub(super) enum Route {
    Tcp(SocketAddr),
    Abstract(Vec<u8>),
    File(OwnedFd),
    TcpDoor(Passage, IpAddr),
    UnixDoor(Passage),
}

impl Route {
    pub(super) fn follow(self, socket: &OwnedFd) -> io::Result<()> {
        let fd = socket.as_raw_fd();
        match self {
            Self::Tcp(address) => Ok(connect(fd, &SockaddrStorage::from(address))?),
            Self::Abstract(name) => Ok(connect(fd, &UnixAddr::new_abstract(&name)?)?),
            Self::File(file) => Ok(connect(fd, &UnixAddr::new(&path_to(&file))?)?),
            Self::TcpDoor(door, ip) => through_tcp_door(socket, &door, ip),
            Self::UnixDoor(door) => through_unix_door(socket, &door),
        }
    }
}

/// A door has no address on the machine. It listens for one instant, and takes only this socket.
fn through_tcp_door(socket: &OwnedFd, door: &Passage, ip: IpAddr) -> io::Result<()> {
    let listener = TcpListener::bind((ip.to_canonical(), 0))?;
    setsockopt(&listener, sockopt::ReceiveTimeout, &TimeVal::new(ARRIVAL.as_secs() as _, 0))?;
    let address = SocketAddr::new(ip, listener.local_addr()?.port());
    let outcome = connect(socket.as_raw_fd(), &SockaddrStorage::from(address));
    if matches!(outcome, Ok(()) | Err(Errno::EINPROGRESS)) {
        let own = TcpStream::from(socket.try_clone()?).local_addr()?;
        let (connection, peer) = listener.accept()?;
        if (peer.ip(), peer.port()) != (own.ip().to_canonical(), own.port()) {
            return Err(Errno::ECONNREFUSED.into());
        }
        door.hand_over(connection.as_fd())?;
    }
    Ok(outcome?)
}

fn through_unix_door(socket: &OwnedFd, door: &Passage) -> io::Result<()> {
    let name = format!("ganger-{:x}", fastrand::u64(..));
    let listener = UnixListener::bind_addr(&net::SocketAddr::from_abstract_name(&name)?)?;
    connect(socket.as_raw_fd(), &UnixAddr::new_abstract(name.as_bytes())?)?;
    let (connection, _) = listener.accept()?;
    if getsockopt(&connection, sockopt::PeerCredentials)?.pid().cast_unsigned() != process::id() {
        return Err(Errno::ECONNREFUSED.into());
    }
    door.hand_over(connection.as_fd())
}
