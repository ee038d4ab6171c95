//! A sandbox at work: its doors are served, its clock runs, and it is dead when it returns.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use ganger_connect::{Forward, Proxy, forward, proxy_variables};
use ganger_models::Session;
use ganger_protocol::link::End;
use ganger_protocol::verdict::StopReason;
use ganger_sandbox::{
    Address, Confined, Doorway, Exit, Program, SetupError, Spec, Stdio, Step, View,
};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::time::{sleep, timeout};

use super::{Attempt, Ending};

/// Between SIGTERM and SIGKILL, for work that is cut short.
pub(super) const GRACE: Duration = Duration::from_millis(500);
/// For reading what is left in the pipes once every process is dead.
const DRAIN: Duration = Duration::from_secs(5);
pub(super) const MAX_CONNECTIONS: usize = 256;

pub(super) struct Pipes {
    pub(super) stdin: Option<Sender>,
    pub(super) stdout: Option<Receiver>,
    pub(super) stderr: Option<Receiver>,
}

impl Pipes {
    pub(super) fn of(confined: &mut Confined) -> Self {
        let Confined { stdin, stdout, stderr, .. } = confined;
        Self { stdin: stdin.take(), stdout: stdout.take(), stderr: stderr.take() }
    }
}

pub(super) struct Cell {
    pub(super) confined: Confined,
    pub(super) doors: Vec<(Doorway, Service)>,
    /// Where the gateway is found from inside, with its `/v1`.
    pub(super) gateway_url: Option<String>,
    /// How long a worker has to act on `abort`.
    pub(super) courtesy: Duration,
}

/// What lies behind a door.
pub(super) enum Service {
    Gateway(Session),
    Proxy(Proxy),
    Forward(Forward),
}

pub(super) enum Fate<T> {
    /// The driver had the last word.
    Concluded(T),
    /// The program ended before that.
    Exited(Exit),
    /// A limit, the clock or the run ended it.
    Cut(Ending),
}

pub(super) fn too_much_output() -> End {
    End::because(StopReason::Error, "it printed more than `max-output` allows")
}

impl From<SetupError> for Ending {
    fn from(error: SetupError) -> Self {
        let status = error.program_status();
        let end = End::because(StopReason::Error, crate::Error::from(error).to_string());
        Self { status, ..end.into() }
    }
}

impl Attempt<'_> {
    /// With a `session`, the program finds the gateway in the usual variables.
    pub(super) async fn confine(
        &self,
        program: Program,
        view: View,
        stdio: Stdio,
        session: Option<&Session>,
    ) -> Result<(Cell, Pipes), SetupError> {
        self.confine_behind(self.proxy(), program, view, stdio, session).await
    }

    pub(super) async fn confine_behind(
        &self,
        proxy: Proxy,
        program: Program,
        view: View,
        stdio: Stdio,
        session: Option<&Session>,
    ) -> Result<(Cell, Pipes), SetupError> {
        let walls = self.walls;
        let (mut openings, mut doors) = (Vec::new(), Vec::new());
        let mut open = |address, service| -> Result<u16, SetupError> {
            let (door, doorway) = self
                .site
                .sandbox
                .door(address)
                .map_err(|cause| SetupError { step: Step::Launch, cause })?;
            let port = door.port();
            openings.push(door);
            doors.push((doorway, service));
            Ok(port)
        };

        let mut env = proxy_variables(open(Address::AnyPort, Service::Proxy(proxy))?);
        for target in walls.net.forwards() {
            let address = match target {
                Forward::Port(port) => Address::Port(*port),
                Forward::Unix(path) => Address::Unix(path.clone()),
            };
            open(address, Service::Forward(target.clone()))?;
        }
        let mut gateway_url = None;
        if let Some(session) = session {
            let port = open(Address::AnyPort, Service::Gateway(session.clone()))?;
            let origin = format!("http://127.0.0.1:{port}");
            let url = gateway_url.insert(format!("{origin}/v1"));
            let variables = [
                ("OPENAI_BASE_URL", url.as_str()),
                ("OPENAI_API_KEY", session.token()),
                // Anthropic's clients add the `/v1` themselves.
                ("ANTHROPIC_BASE_URL", &origin),
                ("ANTHROPIC_API_KEY", session.token()),
            ];
            env.extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        env.extend(walls.env.iter().cloned());

        let spec = Spec {
            allow_read: walls.read.clone(),
            allow_write: walls.write.clone(),
            env,
            doors: openings,
            online: walls.net.has_hosts() || self.site.desk.is_some(),
            limits: walls.limits,
            stdio,
            ..Spec::new(program, view)
        };
        let mut confined = self.site.sandbox.spawn(spec).await?;
        let pipes = Pipes::of(&mut confined);
        Ok((Cell { confined, doors, gateway_url, courtesy: Duration::ZERO }, pipes))
    }

    fn proxy(&self) -> Proxy {
        let (reporter, host_env) = (self.reporter.clone(), &self.site.runtime.host().env);
        let refused = move |denied| reporter.refused(denied);
        let proxy = Proxy::new(self.walls.net.clone(), host_env, refused);
        if let Some(intercom) = self.intercom() {
            proxy.appeal_to(intercom.into_appeal());
        }
        proxy
    }

    /// `driver` talks to the program, and gives `None` when the program has closed its output.
    pub(super) async fn watch<T>(
        &self,
        mut cell: Cell,
        driver: impl Future<Output = Option<T>>,
    ) -> Fate<T> {
        let halted = async {
            let why = self.halt.interrupted().await;
            if !cell.courtesy.is_zero() {
                sleep(cell.courtesy).await;
            }
            why
        };
        let fate = tokio::select! {
            biased;
            why = halted => Fate::Cut(Ending::interrupted(why)),
            fate = follow(&mut cell.confined, driver) => fate,
            () = self.clock.run_out() => Fate::Cut(self.timed_out().into()),
            never = serve(&cell.doors) => match never {},
        };
        let grace = if matches!(fate, Fate::Cut(_)) { GRACE } else { Duration::ZERO };
        cell.confined.stop(grace).await;
        match self.halt.interruption() {
            // A worker that obeys `abort`, or dies of the terminal's Ctrl-C, has not failed.
            Some(why) => Fate::Cut(Ending::interrupted(why)),
            None => fate,
        }
    }

    pub(super) fn timed_out(&self) -> End {
        let limit = humantime::format_duration(self.settings.timeout());
        End::because(
            StopReason::Timeout,
            format!("it was still going when `timeout` ({limit}) ran out"),
        )
    }
}

async fn follow<T>(confined: &mut Confined, driver: impl Future<Output = Option<T>>) -> Fate<T> {
    tokio::pin!(driver);
    let (exit, last_word) = tokio::select! {
        biased;
        last_word = &mut driver => match last_word {
            Some(last_word) => return Fate::Concluded(last_word),
            None => (confined.wait().await, None),
        },
        exit = confined.wait() => (exit, timeout(DRAIN, driver).await.unwrap_or(None)),
    };
    match (exit, last_word) {
        (Exit::Limit(_), _) => {
            Fate::Cut(End::because(StopReason::Error, format!("it {exit}")).into())
        }
        (_, Some(last_word)) => Fate::Concluded(last_word),
        (_, None) => Fate::Exited(exit),
    }
}

pub(super) async fn serve(doors: &[(Doorway, Service)]) -> Infallible {
    join_all(doors.iter().map(|(doorway, service)| service.serve(doorway))).await;
    std::future::pending().await
}

impl Service {
    async fn serve(&self, doorway: &Doorway) {
        let connections =
            stream::unfold((), |()| async { Some((doorway.accept().await.ok()?, ())) });
        let answer = |connection| async {
            match self {
                Self::Gateway(session) => session.serve(connection).await,
                Self::Proxy(proxy) => proxy.serve(connection).await,
                Self::Forward(target) => drop(forward(connection, target).await),
            }
        };
        connections.for_each_concurrent(MAX_CONNECTIONS, answer).await;
    }
}
