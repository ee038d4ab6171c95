//! Shows a run while it goes, without ever making it wait.

use std::io;
use std::os::fd::AsFd;

use ganger_protocol::event::{Event, Kind, RunEnd};
use ganger_protocol::verdict::{Reason, Verdict};
use ganger_protocol::wording::some_of;
use ganger_runtime::Outcome;

use crate::screen::live::{Live, WIPE};
use crate::screen::outlet::Outlet;
use crate::screen::progress::{Detail, Progress};
use crate::screen::summary::{Summary, fact};
use crate::screen::{Look, Tone, joined};

/// Who has standard output while the run goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Ganger,
    /// That of `ganger exec`.
    Command,
}

pub(crate) enum Watcher {
    /// Events on standard output.
    Json(Outlet, Look),
    /// Progress on standard error, and then the answer on standard output.
    Person(Box<Person>),
    /// Nothing but what went wrong, once the command has ended.
    Quiet(Box<Summary>),
}

pub(crate) struct Person {
    outlet: Outlet,
    progress: Progress,
    summary: Summary,
    /// On a terminal.
    live: Option<Live>,
    /// A task has failed with a conflict, so the run's is not one with the user's edits.
    task_conflicts: bool,
}

impl Watcher {
    pub(crate) fn new(json: bool, stage: Stage) -> io::Result<Self> {
        Ok(match (json, stage) {
            (true, _) => {
                let (events, look) =
                    (io::stdout().as_fd().try_clone_to_owned()?, Look::of_stdout());
                if stage == Stage::Command {
                    // The command's output must not mix with the events.
                    nix::unistd::dup2_stdout(io::stderr())?;
                }
                Self::Json(Outlet::open(events), look)
            }
            (false, Stage::Command) => Self::Quiet(Box::default()),
            (false, Stage::Ganger) => {
                let look = Look::of_stderr();
                let live = (look.width.is_some() && !console::is_dumb()).then(Live::new);
                let detail = if live.is_some() { Detail::Results } else { Detail::EveryStep };
                let (outlet, progress) = (Outlet::open(io::stderr()), Progress::new(look, detail));
                Self::Person(Box::new(Person {
                    outlet,
                    progress,
                    summary: Summary::default(),
                    live,
                    task_conflicts: false,
                }))
            }
        })
    }

    pub(crate) fn observe(&mut self, event: &Event, json: &str) {
        match self {
            Self::Json(outlet, look) => outlet.write(&look.raw(json.as_bytes())),
            Self::Quiet(summary) => summary.observe(event),
            Self::Person(person) => {
                person.summary.observe(event);
                if let Kind::TaskEnd(end) = &event.kind {
                    person.task_conflicts |= end.judgement.reason == Reason::Conflict;
                }
                person.live.iter_mut().for_each(|live| live.observe(event));
                let lines = person.progress.lines(event);
                if let Kind::RunEnd(_) = event.kind {
                    person.print(lines);
                    person.live = None;
                } else if !lines.is_empty() {
                    person.print(lines);
                }
            }
        }
    }

    pub(crate) fn is_live(&self) -> bool {
        matches!(self, Self::Person(person) if person.live.is_some())
    }

    pub(crate) fn redraw(&self) {
        if let Self::Person(person) = self
            && let Some(live) = person.live.as_ref().filter(|_| !person.outlet.is_behind())
        {
            person.outlet.write(live.frame(&person.progress).as_bytes());
        }
    }

    /// Says how the run ended, and waits until all has been read. An error is about standard output.
    pub(crate) async fn close(self, outcome: &Outcome, was_to_land: bool) -> io::Result<()> {
        let (end, look) = (&outcome.end, Look::of_stderr());
        match self {
            Self::Json(outlet, _) => outlet.close().await,
            Self::Quiet(summary) => {
                let remarks = remarks(outcome, was_to_land).into_iter();
                let remarks = remarks.map(|remark| format!("ganger: {remark}"));
                let remarks = remarks.map(|remark| look.paint(Tone::Plain, remark));
                let lines = remarks.chain(summary.refusals(look));
                say(io::stderr(), joined(lines).as_bytes()).await.or(Ok(()))
            }
            Self::Person(person) => {
                person.print(vec![String::new()]);
                person.outlet.close().await.ok();
                let answer = end.text.trim_end();
                let (answer, gap) = match answer.is_empty() {
                    true => (String::new(), None),
                    false => (format!("{answer}\n"), Some(String::new())),
                };
                let answered = say(io::stdout(), &Look::of_stdout().raw(answer.as_bytes())).await;
                let steps =
                    next_steps(end, person.task_conflicts).map(|step| fact(look, "next", step));
                let lines = gap.into_iter().chain(person.summary.lines(look));
                say(io::stderr(), joined(lines.chain(steps)).as_bytes()).await.ok();
                answered
            }
        }
    }
}

impl Person {
    /// The live lines come back with the next redraw, however many lines arrive before it.
    fn print(&self, lines: Vec<String>) {
        let wipe = if self.live.is_some() { WIPE } else { "" };
        self.outlet.write((wipe.to_owned() + &joined(lines)).as_bytes());
    }
}

async fn say(stream: impl AsFd + Send + 'static, bytes: &[u8]) -> io::Result<()> {
    if bytes.is_empty() {
        return Ok(());
    }
    let outlet = Outlet::open(stream);
    outlet.write(bytes);
    outlet.close().await
}

/// What the output and exit status of `ganger exec` do not say by themselves.
fn remarks(outcome: &Outcome, was_to_land: bool) -> Vec<String> {
    let end = &outcome.end;
    match (end.judgement.verdict, outcome.status) {
        (Verdict::Failed | Verdict::Paused, None | Some(0 | 126 | 127)) => {
            vec![end.judgement.message.clone()]
        }
        _ if was_to_land => {
            let left = (!end.left_behind.is_empty()).then(|| some_of(&end.left_behind));
            let hints = end.hints.iter().filter(|_| end.applied).cloned();
            hints.chain(left.map(|paths| format!("left behind: {paths}"))).collect()
        }
        _ => Vec::new(),
    }
}

fn next_steps(end: &RunEnd, task_conflicts: bool) -> impl Iterator<Item = &'static str> {
    let held = match end.judgement.reason {
        _ if end.applied || end.changed.is_empty() => None,
        Reason::Conflict if !task_conflicts => {
            Some("`ganger apply --merge` lands the work with conflict markers")
        }
        _ => Some("`ganger diff` shows the work, and `ganger apply` lands it"),
    };
    let onward = match (end.judgement.verdict, end.judgement.reason) {
        (Verdict::Verified | Verdict::Unverified, _) => None,
        (_, Reason::Budget) => Some("`ganger resume` goes on, given a higher limit"),
        (Verdict::Paused | Verdict::Cancelled, _) => Some("`ganger resume` goes on from here"),
        _ => Some("`ganger show` gives the evidence, and `ganger resume` tries again"),
    };
    held.into_iter().chain(onward)
}
