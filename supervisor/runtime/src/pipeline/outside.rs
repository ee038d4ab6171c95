//! Runs a helper of the user's outside the sandbox.

use std::io;
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::ProcessGroup;
use crate::Host;

const MAX_OUTPUT: u64 = 32 << 20;

/// It starts in the user's config folder, since programs load code from where they start, and
/// workers can write in the project.
pub(super) fn command(host: &Host, program: &str) -> Command {
    let folder = if host.config.is_dir() { &host.config } else { Path::new("/") };
    let mut command = Command::new(program);
    command.env_clear().envs(&host.env).current_dir(folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Its process group is killed when it exits, when time is up, and when the future is dropped.
pub(super) async fn run(
    command: &mut Command,
    input: &[u8],
    limit: Duration,
) -> io::Result<Output> {
    let (group, mut child) = ProcessGroup::spawn(command)?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    // It need not read its input.
    let feed = async move { stdin?.write_all(input).await.ok() };
    let exit = async {
        let _group = group;
        child.wait().await
    };
    let all = async { tokio::join!(exit, read(stdout), read(stderr), feed) };
    let (status, stdout, stderr, _) = tokio::time::timeout(limit, all).await.map_err(|_| {
        io::Error::other(format!("it took longer than {}", humantime::format_duration(limit)))
    })?;
    Ok(Output { status: status?, stdout: stdout?, stderr: stderr? })
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}
