//! Controls a run from another process, through a socket in the run's private folder.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::time::Duration;

use ganger_protocol::plan::TaskId;
use ganger_store::RunDir;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use crate::{Control, Error};

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REQUEST: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
enum Request {
    Cancel,
    Steer { task: TaskId, text: String },
}

/// Returns once the run has taken the request, which may be before it has ended.
pub fn cancel(dir: &RunDir) -> Result<(), Error> {
    ask(dir, &Request::Cancel)
}

pub fn steer(dir: &RunDir, task: &TaskId, text: &str) -> Result<(), Error> {
    ask(dir, &Request::Steer { task: task.clone(), text: text.to_owned() })
}

fn ask(dir: &RunDir, request: &Request) -> Result<(), Error> {
    if !dir.is_live() {
        return Err(Error::NotLive(dir.id().to_owned()));
    }
    let exchange = || -> io::Result<Result<(), String>> {
        let mut stream = at_socket(dir, |path| std::os::unix::net::UnixStream::connect(path))?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(&serde_json::to_vec(request)?)?;
        stream.shutdown(std::net::Shutdown::Write)?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer)?;
        Ok(serde_json::from_slice(&answer)?)
    };
    let unreachable = |cause| format!("cannot reach run {}: {cause}", dir.id());
    exchange().map_err(unreachable).flatten().map_err(Error::Remote)
}

/// A socket's path can have only 108 bytes, so it is reached through its open folder.
fn at_socket<T>(dir: &RunDir, use_it: impl FnOnce(&str) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(dir.path())?;
    use_it(&format!("/proc/self/fd/{}/control", folder.as_raw_fd()))
}

/// A run that cannot listen goes on without it; signals still reach it.
pub(crate) async fn listen(dir: &RunDir, control: Control) -> Infallible {
    let listener = at_socket(dir, |path| {
        std::fs::remove_file(path).ok();
        UnixListener::bind(path)
    });
    while let Ok(listener) = &listener
        && let Ok((stream, _)) = listener.accept().await
    {
        tokio::time::timeout(PATIENCE, answer(stream, &control)).await.ok();
    }
    std::future::pending().await
}

async fn answer(mut stream: UnixStream, control: &Control) -> io::Result<()> {
    let mut request = Vec::new();
    (&mut stream).take(MAX_REQUEST).read_to_end(&mut request).await?;
    let done = match serde_json::from_slice(&request)? {
        Request::Cancel => {
            control.cancel();
            Ok(())
        }
        Request::Steer { task, text } => control.steer(&task, &text).map_err(|why| why.to_string()),
    };
    stream.write_all(&serde_json::to_vec(&done)?).await
}
