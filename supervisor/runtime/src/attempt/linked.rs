//! Serves a worker that brings its own model loop: a user's program, or a foreign agent behind
//! its adapter. What it claims is weighed against what the gateway saw.

use std::collections::HashSet;
use std::convert::Infallible;
use std::time::Duration;

use futures_util::FutureExt;
use ganger_models::{Fault, Session};
use ganger_protocol::event::{Kind, ToolEnd};
use ganger_protocol::excerpt::clip;
use ganger_protocol::link::{Assignment, End, FromWorker, PROTOCOL, ToWorker};
use ganger_protocol::plan::TaskId;
use ganger_protocol::value::Tier;
use ganger_protocol::verdict::StopReason;
use ganger_sandbox::{SetupError, Stdio, View};
use tokio::time::{Instant, sleep_until};

use super::cell::Fate;
use super::compile_cache::CompileCache;
use super::link::Link;
use super::{Attempt, Ending, LastWord};
use crate::resolve::Linked;
use crate::steering::Inbox;

const COURTESY: Duration = Duration::from_millis(250);
/// What the journal keeps of one tool's result.
const MAX_RESULT: usize = 64 << 10;
const MAX_OPEN_CALLS: usize = 1024;

impl Attempt<'_> {
    pub(crate) async fn linked(
        &self,
        mut view: View,
        worker: &Linked,
        mut assignment: Assignment,
        session: Option<&Session>,
        inbox: &mut Inbox,
    ) -> Result<Ending, SetupError> {
        let cache = worker.adapter().and_then(|adapter| CompileCache::of(self.site, adapter));
        let compiled = cache.as_ref().and_then(CompileCache::find);
        view.readable.extend(compiled.clone());
        let (mut cell, pipes) = self.confine(worker.program(), view, Stdio::Link, session).await?;
        cell.courtesy = COURTESY;
        assignment.agent = worker
            .agent(cell.gateway_url.as_deref().zip(session), self.site.sandbox.tier() != Tier::Off);
        if let Some(agent) = &mut assignment.agent {
            agent.compile_cache = compiled;
        }
        let mut link = Link::new(pipes, self.walls.max_output);
        link.send(&ToWorker::Task(assignment));
        let fate = tokio::select! {
            fate = self.watch(cell, self.listen(worker, &mut link, session, inbox)) => fate,
            never = fill_for_next_time(cache) => match never {},
        };
        let ending = self.conclude(fate, &link);
        let overruled = session.filter(|_| ending.interruption.is_none()).and_then(|session| {
            use StopReason::{Error, Stalled, Stop};
            // Agents call a broken stream `stop`, and a reply that met the output limit an error
            // or an empty one.
            let doubtful = matches!(ending.end.stop_reason, Stop | Error | Stalled);
            session.halted().now_or_never().or_else(|| session.last_fault().filter(|_| doubtful))
        });
        Ok(overruled.map_or(ending, |fault| self.fail(&fault)))
    }

    async fn listen(
        &self,
        worker: &Linked,
        link: &mut Link,
        session: Option<&Session>,
        inbox: &mut Inbox,
    ) -> Option<LastWord> {
        let mut open_calls = HashSet::new();
        let (mut abort_sent, mut passed_on) = (false, inbox.heard());
        loop {
            let idle_at = |link: &Link| self.idle_at(link, session);
            let wake = idle_at(link);
            tokio::select! {
                biased;
                _ = self.halt.interrupted(), if !abort_sent => {
                    link.send(&ToWorker::Abort);
                    abort_sent = true;
                }
                fault = halted(session) => return Some(LastWord::Fault(fault)),
                text = inbox.nth(passed_on) => {
                    self.reporter.emit(Kind::Prompt { text: text.clone() });
                    link.send(&ToWorker::Steer { text });
                    passed_on += 1;
                    // Only an adapter says what it has heard.
                    if worker.adapter().is_none() {
                        inbox.tick_off();
                    }
                }
                message = link.receive() => {
                    if let Some(end) = self.hear(message?, &mut open_calls, inbox) {
                        return Some(end.into());
                    }
                }
                () = sleep_until(wake), if open_calls.is_empty() && worker.can_be_seen_to_idle() => {
                    if idle_at(link) <= Instant::now() {
                        return Some(self.stalled().into());
                    }
                }
            }
        }
    }

    fn hear(
        &self,
        message: FromWorker,
        open_calls: &mut HashSet<String>,
        inbox: &mut Inbox,
    ) -> Option<End> {
        self.reporter.emit(match message {
            FromWorker::End(end) => return Some(end),
            FromWorker::Heard => {
                inbox.tick_off();
                return None;
            }
            FromWorker::Next { .. } | FromWorker::Image { .. } => return None,
            FromWorker::Index | FromWorker::Embed { .. } => return None,
            FromWorker::Message { text } => Kind::Message { text },
            FromWorker::Denied(denied) => Kind::Denied(denied),
            FromWorker::ToolStart(call) => {
                if open_calls.len() < MAX_OPEN_CALLS {
                    open_calls.insert(clip(&call.call_id, 256));
                }
                Kind::ToolStart(call)
            }
            FromWorker::ToolEnd(result) => {
                open_calls.remove(&clip(&result.call_id, 256));
                Kind::ToolEnd(ToolEnd { output: clip(&result.output, MAX_RESULT), ..result })
            }
        });
        None
    }

    /// When the worker will count as idle if nothing happens. The gateway times its own calls.
    fn idle_at(&self, link: &Link, session: Option<&Session>) -> Instant {
        let last_call = session.map(|session| session.idle_since().unwrap_or_else(Instant::now));
        link.last_heard.max(last_call.unwrap_or(link.last_heard)) + self.settings.idle_timeout()
    }

    fn stalled(&self) -> End {
        let limit = humantime::format_duration(self.settings.idle_timeout());
        End::because(StopReason::Stalled, format!("it was silent for `idle-timeout` ({limit})"))
    }

    /// The first line of the link.
    pub(crate) fn assignment(&self, prompt: String, read_only: bool) -> Assignment {
        let origin = &self.reporter.origin;
        let id = origin.task.clone().unwrap_or_else(TaskId::main);
        Assignment {
            protocol: PROTOCOL,
            id,
            attempt: origin.attempt.unwrap_or(1),
            prompt,
            read_only,
            diagnostics: self.settings.diagnostics(),
            readable: [self.settings.allow_read(), self.settings.allow_write()].concat(),
            agent: None,
        }
    }

    /// A worker's exit status decides nothing: without a final event, it has crashed.
    pub(super) fn conclude(&self, fate: Fate<LastWord>, link: &Link) -> Ending {
        let log = link.log.to_string();
        if !log.is_empty() {
            self.reporter.log(log.clone());
        }
        match fate {
            Fate::Concluded(LastWord::End(end)) => end.into(),
            Fate::Concluded(LastWord::Fault(fault)) => self.fail(&fault),
            Fate::Cut(ending) => ending,
            Fate::Exited(exit) => {
                let mut message = format!("it {exit} and sent no final event");
                if !log.trim().is_empty() {
                    message += &format!("; it printed: {}", clip(log.trim(), 1000));
                }
                End::because(StopReason::Crashed, message).into()
            }
        }
    }
}

async fn fill_for_next_time(cache: Option<CompileCache<'_>>) -> Infallible {
    if let Some(cache) = cache {
        // Without it the agent is only slower to start.
        cache.fill().await.ok();
    }
    std::future::pending().await
}

async fn halted(session: Option<&Session>) -> Fault {
    match session {
        Some(session) => session.halted().await,
        None => std::future::pending().await,
    }
}
