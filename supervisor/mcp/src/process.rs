//! A stdio server's processes. They have no walls, but they do have a sandbox's keeper, which ends
//! them all when the supervisor goes away, however that comes about.

use std::io::{self, Cursor};
use std::time::Duration;

use futures_util::stream;
use ganger_protocol::excerpt::Excerpt;
use ganger_protocol::link::{MAX_LINE, read_json};
use ganger_protocol::value::SandboxChoice;
use ganger_runtime::Runtime;
use ganger_sandbox::{Confined, Exit, Limits, Spec, Stdio, View, make_private_folder};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::io::StreamReader;

use crate::config::Program;
use crate::describe;

/// What a server needs to be the user's program, beside what workers get. Keys are not among them.
#[rustfmt::skip]
const PASSED_ON: &[&str] = &[
    "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR",
    "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_HOST",
    "http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
];
const MAX_LAST_WORDS: usize = 800;
/// How long it has to exit when its input ends, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(500);
/// One that hung up is all but sure to be exiting, which a busy machine can be slow to report.
const EXIT_PATIENCE: Duration = Duration::from_secs(10);

/// The side that ended the link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ClosedBy {
    Client,
    Server,
}

pub(crate) struct Process {
    confined: Confined,
    last_words: JoinHandle<Excerpt>,
}

impl Process {
    /// Returns it with its output and input.
    pub(crate) async fn start(
        runtime: &Runtime,
        program: &Program,
    ) -> Result<(Self, (impl AsyncRead + Unpin + use<>, Sender)), String> {
        let host = runtime.host();
        let scratch = host.state.join("mcp");
        make_private_folder(&scratch).map_err(|error| describe(&error))?;
        let passed_on = host.env.iter().filter(|(name, _)| PASSED_ON.contains(&name.as_str()));
        let words = program.words.iter().map(Into::into).collect();
        let view = View { cwd: program.cwd.clone(), scratch, ..View::default() };
        let spec = Spec {
            env: passed_on.chain(&program.env).map(|(a, b)| (a.clone(), b.clone())).collect(),
            limits: Limits { memory: None, processes: u64::MAX, disk: u64::MAX },
            stdio: Stdio::Link,
            ..Spec::new(ganger_sandbox::Program::Command(words), view)
        };
        let spawned = async { runtime.sandbox(SandboxChoice::Off).await?.spawn(spec).await };
        let mut confined = spawned.await.map_err(|error| describe(&error))?;
        let linked = "a link has three pipes";
        let (output, input) = confined.stdout.take().zip(confined.stdin.take()).expect(linked);
        let last_words = tokio::spawn(drain(confined.stderr.take().expect(linked)));
        Ok((Self { confined, last_words }, (mended(output), input)))
    }

    /// Call this once its input is closed. If it ended by itself, says how.
    pub(crate) async fn end(mut self, closed_by: ClosedBy) -> Option<String> {
        let patience = if closed_by == ClosedBy::Server { EXIT_PATIENCE } else { GRACE };
        let exit = timeout(patience, self.confined.wait()).await;
        self.confined.stop(GRACE).await;
        // That it left when it was asked to explains nothing.
        let exit = exit.ok().filter(|&it| (closed_by, it) != (ClosedBy::Client, Exit::Code(0)))?;
        let words = timeout(patience, self.last_words).await.ok()?.ok()?.to_string();
        let colon = if words.trim().is_empty() { "" } else { ": " };
        Some(format!("it {exit}{colon}{}", words.trim()))
    }
}

/// The client drops a line that is not strict JSON, and would then wait for that answer in vain.
fn mended(output: Receiver) -> impl AsyncRead + Unpin {
    let lines = stream::try_unfold(BufReader::new(output), |mut output| async {
        let mut line = Vec::new();
        let length = (&mut output).take(MAX_LINE as u64).read_until(b'\n', &mut line).await?;
        let line = read_json(&line).map_or(line, |message| format!("{message}\n").into());
        io::Result::Ok((length > 0).then(|| (Cursor::new(line), output)))
    });
    StreamReader::new(Box::pin(lines))
}

async fn drain(mut errors: Receiver) -> Excerpt {
    let (mut kept, mut buffer) = (Excerpt::new(MAX_LAST_WORDS), [0; 8192]);
    while let Ok(count @ 1..) = errors.read(&mut buffer).await {
        kept.push(&buffer[..count]);
    }
    kept
}
