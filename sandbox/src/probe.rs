//! Small actions that are run inside a sandbox to see what it really allows.

use std::fs::{self, File, Permissions};
use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::blueprint::AnyPath;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Probe {
    /// What every build does: write files, change a mode, use a server of its own.
    Work,
    RenameFolder(AnyPath),
    Read(AnyPath),
    Write(AnyPath),
    ChangeMode(AnyPath),
    Connect(u16),
    ConnectUnix(AnyPath),
    /// Asks whether a signal could be sent to this process, and sends none.
    Signal(i32),
    ReadVariable(String),
    /// Locks a new file, and leaves the lock with a process that stays behind.
    LeaveProcess(AnyPath),
}

impl Probe {
    pub(crate) fn run(&self) -> io::Result<()> {
        match self {
            Self::Work => {
                fs::write("file", "text")?;
                fs::set_permissions("file", Permissions::from_mode(0o700))?;
                let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
                TcpStream::connect(server.local_addr()?).map(drop)
            }
            Self::RenameFolder(path) => fs::rename(&**path, "renamed"),
            Self::Read(path) => fs::read(&**path).map(drop),
            Self::Write(path) => File::options().append(true).open(&**path).map(drop),
            Self::ChangeMode(path) => fs::set_permissions(&**path, Permissions::from_mode(0o600)),
            Self::Connect(port) => TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).map(drop),
            Self::ConnectUnix(path) => UnixStream::connect(&**path).map(drop),
            Self::Signal(pid) => Ok(kill(Pid::from_raw(*pid), None)?),
            Self::ReadVariable(name) => std::env::var(name).map(drop).map_err(io::Error::other),
            Self::LeaveProcess(path) => {
                let lock = File::create(&**path)?;
                lock.lock()?;
                let mut sleeper = Command::new("sleep");
                sleeper.arg("10").stdin(lock).stdout(Stdio::null()).stderr(Stdio::null());
                sleeper.spawn().map(drop)
            }
        }
    }
}
