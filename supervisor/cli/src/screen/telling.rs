//! The words for the events that bear on a verdict.

use ganger_protocol::event::{CommandRun, Event, Kind, Origin};
use ganger_protocol::verdict::StopReason;

use super::text::{self, one_line};
use super::{Look, Tone};

/// How much to quote of what a command printed or a reviewer wrote.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Output {
    /// A few lines, and none of a command that passed.
    OfFailures,
    Last(usize),
    Whole,
}

/// An event's own line, and quoted below it the text that came with it.
pub(crate) fn told(look: Look, margin: &str, event: &Event, output: Output) -> Vec<String> {
    let Some((tone, said)) = outcome(&event.kind, &event.origin) else { return Vec::new() };
    let (headline, more) = said.split_once('\n').unwrap_or((&said, ""));
    let (more, passed) = match &event.kind {
        Kind::Check(run) | Kind::Setup(run) => (run.output.as_str(), run.ok),
        // A command's output is all the account that it gives of itself.
        Kind::TaskEnd(end) if end.worker.as_deref() == Some("run") => {
            (end.text.as_str(), end.stop_reason == Some(StopReason::Stop))
        }
        _ => (more, false),
    };
    let (count, look) = match output {
        Output::OfFailures => (if passed { 0 } else { 8 }, look),
        Output::Last(count) => (count, look),
        Output::Whole => (usize::MAX, Look { width: None, ..look }),
    };
    let quoted =
        text::tail(more, count).into_iter().map(|line| look.fit(&quote(look, margin, &line)));
    // Never cut, since an error ends with its fix.
    [format!("{margin}{}", look.paint(tone, headline))].into_iter().chain(quoted).collect()
}

/// A line of someone else's output, set off from ours.
pub(crate) fn quote(look: Look, margin: &str, line: &str) -> String {
    format!("{margin}{} {}", look.paint(Tone::Faint, "│"), look.paint(Tone::Plain, line))
}

/// What an event means for a verdict, if anything.
fn outcome(kind: &Kind, origin: &Origin) -> Option<(Tone, String)> {
    let ran = |what: &str, run: &CommandRun| match run.ok {
        true => (Tone::Good, format!("{what} passed: {}", one_line(&run.command))),
        false => (Tone::Bad, format!("{what} failed: {}", one_line(&run.command))),
    };
    Some(match kind {
        Kind::AttemptStart { worker } => (Tone::Faint, starting(worker, origin)),
        Kind::AttemptEnd { stop_reason, error_message, .. } => {
            let tone = if *stop_reason == StopReason::Stop { Tone::Faint } else { Tone::Warning };
            let why = error_message.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
            (tone, format!("ended with {stop_reason}{why}"))
        }
        Kind::Denied(denied) => (Tone::Warning, format!("denied {}", denied.target)),
        Kind::Setup(run) => ran("setup", run),
        Kind::Check(run) if origin.task.is_none() => ran("final check", run),
        Kind::Check(run) => ran("check", run),
        Kind::Review { approved: true, feedback } => (Tone::Good, format!("approved: {feedback}")),
        Kind::Review { feedback, .. } => (Tone::Bad, format!("rejected: {feedback}")),
        Kind::Notice { text } => (Tone::Warning, text.clone()),
        Kind::TaskEnd(end) => {
            // The rest of the message repeats the events before this one.
            let verdict = end.judgement.verdict;
            (verdict.into(), format!("{verdict}: {}", text::first_line(&end.judgement.message)))
        }
        _ => return None,
    })
}

pub(crate) fn starting(worker: &str, origin: &Origin) -> String {
    let by =
        if matches!(worker, "run" | "native") { String::new() } else { format!(" ({worker})") };
    match origin.attempt {
        Some(attempt @ 2..) => format!("attempt {attempt}{by}"),
        _ => format!("started{by}"),
    }
}
