//! One server, kept up by a task of its own, so that no caller's cancellation reaches it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ganger_context::secrets::Secrets;
use ganger_protocol::excerpt::clip;
use ganger_runtime::Runtime;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::config::{Config, Declaration};
use crate::link::Link;
use crate::session::Session;

/// How long callers wait for a server that is starting.
const WAIT: Duration = Duration::from_secs(20);
/// How long it may take all the same, since `npx` may have a download to make.
const START_PATIENCE: Duration = Duration::from_secs(120);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const MAX_RESTARTS: u32 = 5;
/// A server that stayed up for this long has its restarts back.
const STEADY: Duration = Duration::from_secs(60);
const MAX_REASON: usize = 1000;

#[derive(Clone)]
pub enum State {
    /// With the time at which callers stop waiting.
    Starting(Instant),
    Ready(Arc<Session>),
    Failed(String),
}

impl State {
    /// Has a server that is found gone started again.
    fn checked(&self) -> Self {
        match self {
            Self::Ready(session) if session.is_lost() => {
                session.lost.cancel();
                Self::Starting(Instant::now() + WAIT)
            }
            _ => self.clone(),
        }
    }
}

/// Starts on first use, and ends when dropped.
pub struct Server {
    pub declaration: Declaration,
    pub(crate) runtime: Runtime,
    declared: Result<Config, String>,
    inner: Mutex<Inner>,
}

struct Inner {
    config: Result<Config, String>,
    running: Option<(watch::Receiver<State>, DropGuard)>,
}

impl Server {
    pub(crate) fn new(runtime: &Runtime, project: &Path, declaration: Declaration) -> Self {
        let declared = declaration.resolve(runtime.host(), project);
        let inner = Mutex::new(Inner { config: declared.clone(), running: None });
        Self { declaration, runtime: runtime.clone(), declared, inner }
    }

    pub fn name(&self) -> &str {
        &self.declaration.name
    }

    /// Starts it if need be, and does not wait.
    pub fn state(&self) -> State {
        self.watch().borrow().checked()
    }

    /// Like [`state`](Self::state), after a bounded wait for it to come up.
    pub async fn settled(&self) -> State {
        let mut states = self.watch();
        loop {
            let state = states.borrow_and_update().checked();
            let State::Starting(deadline) = state else { return state };
            if !matches!(timeout_at(deadline, states.changed()).await, Ok(Ok(()))) {
                return state;
            }
        }
    }

    /// The error says why it is not up.
    pub async fn session(&self) -> Result<Arc<Session>, String> {
        match self.settled().await {
            State::Ready(session) => Ok(session),
            State::Starting(_) => Err(format!("the MCP server {} is still starting", self.name())),
            State::Failed(why) => Err(format!("the MCP server {} is down: {why}", self.name())),
        }
    }

    /// Ends it in good order. Its next use starts it again.
    pub async fn stop(&self) {
        let running = self.inner.lock().running.take();
        if let Some((mut states, guard)) = running {
            drop(guard);
            while states.changed().await.is_ok() {}
        }
    }

    pub(crate) fn declared(&self) -> Result<Config, String> {
        self.declared.clone()
    }

    /// As declared, unless it has been [reconfigured](Self::reconfigure).
    pub(crate) fn config(&self) -> Result<Config, String> {
        self.inner.lock().config.clone()
    }

    pub(crate) async fn reconfigure(&self, config: Config) {
        self.inner.lock().config = Ok(config);
        self.stop().await;
    }

    fn watch(&self) -> watch::Receiver<State> {
        let Inner { config, running } = &mut *self.inner.lock();
        let config = match config {
            Ok(config) => config,
            Err(why) => return watch::channel(State::Failed(why.clone())).1,
        };
        let start = || {
            let (state, states) = watch::channel(State::Starting(Instant::now() + WAIT));
            let (runtime, name, config) =
                (self.runtime.clone(), self.name().into(), config.clone());
            let stop = CancellationToken::new();
            tokio::spawn(Keeper { runtime, name, config, state, stop: stop.clone() }.keep());
            (states, stop.drop_guard())
        };
        running.get_or_insert_with(start).0.clone()
    }
}

struct Keeper {
    runtime: Runtime,
    name: String,
    config: Config,
    state: watch::Sender<State>,
    stop: CancellationToken,
}

impl Keeper {
    /// A server that never came up is not tried again: its fault is unlikely to pass.
    async fn keep(self) {
        let (mut restarts, mut has_worked) = (0, false);
        let why = loop {
            let began = Instant::now();
            let why = self.serve().await;
            if matches!(*self.state.borrow(), State::Ready(_)) {
                has_worked = true;
                restarts = if began.elapsed() > STEADY { 0 } else { restarts };
            }
            if !has_worked || restarts == MAX_RESTARTS {
                break why;
            }
            self.state.send_replace(State::Starting(Instant::now() + WAIT));
            let pause = sleep(FIRST_PAUSE * 2_u32.pow(restarts));
            if self.stop.run_until_cancelled(pause).await.is_none() {
                break why;
            }
            restarts += 1;
        };
        let why = clip(&*Secrets::among(&self.runtime.host().env).mask(&why), MAX_REASON);
        self.state.send_replace(State::Failed(why));
    }

    /// Sees one connection through, and says why it ended.
    async fn serve(&self) -> String {
        let stopped = || "it was stopped".to_owned();
        let open = in_time(Link::open(&self.runtime, &self.name, &self.config.transport));
        let link = match self.stop.run_until_cancelled(open).await {
            Some(Ok(link)) => link,
            Some(Err(why)) => return why,
            None => return stopped(),
        };
        let why = self.stop.run_until_cancelled(self.attend(&link)).await.unwrap_or_else(stopped);
        link.close().await.unwrap_or(why)
    }

    async fn attend(&self, link: &Link) -> String {
        let (lost, include) = (CancellationToken::new(), self.config.include_tools.as_deref());
        let _lost_on_return = lost.drop_guard_ref();
        loop {
            match in_time(Session::survey(&self.name, link.peer(), include, &lost)).await {
                Ok(session) => self.state.send_replace(State::Ready(session.into())),
                Err(why) => return why,
            };
            // A server that announces changes without end must not keep the supervisor busy.
            let rest = sleep(FIRST_PAUSE);
            if lost.run_until_cancelled(link.tools_changed()).await.is_none() {
                return "the connection was lost".into();
            }
            rest.await;
        }
    }
}

async fn in_time<T>(step: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let late = |_| Err(format!("it did not answer within {} s", START_PATIENCE.as_secs()));
    timeout(START_PATIENCE, step).await.unwrap_or_else(late)
}
