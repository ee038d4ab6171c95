//! A process group that does not outlive the supervisor.

use std::io;
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};

/// Only the supervisor holds the other end of its input, so that ends when the supervisor does.
const LEADER: &str = "trap '' HUP INT TERM; read _; kill -s KILL 0";

/// All that is in it is killed when this is dropped, and when the supervisor dies in any way.
pub struct ProcessGroup {
    leader: Child,
    id: Option<Pid>,
}

impl ProcessGroup {
    /// Starts the command in a new one.
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", LEADER]).env_clear().current_dir("/").process_group(0);
        let leader =
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let id = leader.id().ok_or(io::ErrorKind::NotFound)?.cast_signed();
        let group = Self { leader, id: Some(Pid::from_raw(id)) };
        Ok((group, command.process_group(id).spawn()?))
    }

    /// Lets what is still running go on.
    pub fn disband(mut self) {
        self.id = None;
        self.leader.start_kill().ok();
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            killpg(id, Signal::SIGKILL).ok();
        }
    }
}
