//! A stdio server's processes. They have no walls, but they do have a sandbox's keeper, which ends
//! them all when the supervisor goes away, however that comes about.

use std::time::Duration;

use ganger_protocol::excerpt::Excerpt;
use ganger_protocol::value::SandboxChoice;
use ganger_runtime::Runtime;
use ganger_sandbox::{Confined, Limits, Spec, Stdio, View, make_private_folder};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::task::JoinHandle;
use tokio::time::timeout;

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
    ) -> Result<(Self, (Receiver, Sender)), String> {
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
        let pipes = confined.stdout.take().zip(confined.stdin.take()).expect(linked);
        let last_words = tokio::spawn(drain(confined.stderr.take().expect(linked)));
        Ok((Self { confined, last_words }, pipes))
    }

    /// Call this once its input is closed. If it ended by itself, says how.
    pub(crate) async fn end(mut self, closed_by: ClosedBy) -> Option<String> {
        let patience = if closed_by == ClosedBy::Server { EXIT_PATIENCE } else { GRACE };
        let exit = timeout(patience, self.confined.wait()).await;
        self.confined.stop(GRACE).await;
        let words = timeout(patience, self.last_words).await.ok()?.ok()?.to_string();
        let colon = if words.trim().is_empty() { "" } else { ": " };
        Some(format!("it {}{colon}{}", exit.ok()?, words.trim()))
    }
}

async fn drain(mut errors: Receiver) -> Excerpt {
    let (mut kept, mut buffer) = (Excerpt::new(MAX_LAST_WORDS), [0; 8192]);
    while let Ok(count @ 1..) = errors.read(&mut buffer).await {
        kept.push(&buffer[..count]);
    }
    kept
}
