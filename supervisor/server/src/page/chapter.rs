//! All that is known of one task: its evidence, its diff and its transcript.

use ganger_protocol::event::{CommandRun, Event, Kind, Role};
use ganger_protocol::excerpt::clip;
use ganger_protocol::plan::Work;
use ganger_protocol::wording;
use maud::{Markup, html};

use super::badge;
use super::story::Chapter;

const MAX_TEXT: usize = 16 << 10;
const MAX_PATCH: usize = 256 << 10;

pub(super) fn of_task(
    number: usize,
    chapter: &Chapter,
    patch: Option<Result<Vec<u8>, String>>,
) -> Markup {
    let Chapter { task, state, end, usage, events } = chapter;
    let (Work::Prompt(work) | Work::Run(work)) = &task.work;
    html! {
        details.task id={ "fold-" (number) } {
            summary {
                (badge(*state))
                strong { (task.id) }
                span.faint.gist { @if let Some(end) = end { (end.judgement.message) } }
                span.faint { (wording::usage(usage)) }
            }
            // A link to what is inside a `details` opens it.
            div id={ "task-" (number) } {
                (block(work))
                @if let Some(end) = end {
                    h3 { "Verdict" }
                    p { code { (end.judgement.reason) } " " (end.judgement.message) }
                    @if !end.text.trim().is_empty() { (block(&end.text)) }
                }
                (section("Evidence", events, evidence))
                @if let Some(patch) = patch {
                    h3 { "Diff" }
                    @match patch {
                        Ok(patch) => (diff(&clip(patch, MAX_PATCH))),
                        Err(why) => p.faint { (why) },
                    }
                }
                (section("Transcript", events, transcript))
            }
        }
    }
}

/// Planning, set-up and the final check.
pub(super) fn of_the_rest(events: &[Event]) -> Markup {
    let parts = [section("Evidence", events, evidence), section("Transcript", events, transcript)];
    html! {
        @if parts.iter().any(|part| !part.0.is_empty()) {
            details.task #fold-rest {
                summary { strong { "The run as a whole" } }
                div #rest { @for part in parts { (part) } }
            }
        }
    }
}

pub(super) fn block(text: &str) -> Markup {
    html! { pre { (clip(text.trim_end(), MAX_TEXT)) } }
}

fn section(title: &str, events: &[Event], show: fn(&Event) -> Option<Markup>) -> Markup {
    let entries: Vec<_> = events.iter().filter_map(show).collect();
    html! {
        @if !entries.is_empty() { h3 { (title) } }
        @for entry in entries { (entry) }
    }
}

fn evidence(event: &Event) -> Option<Markup> {
    let command = |what: &str, CommandRun { command, ok, output }: &CommandRun| {
        let outcome = if *ok { "passed" } else { "failed" };
        fold(event, *ok, &format!("{what} {outcome}: {command}"), output)
    };
    Some(match &event.kind {
        Kind::Check(run) => command("check", run),
        Kind::Setup(run) => command("setup", run),
        Kind::Review { approved: true, feedback } => fold(event, true, "approved", feedback),
        Kind::Review { approved: false, feedback } => fold(event, false, "rejected", feedback),
        Kind::Denied(denied) => html! { p.bad { "denied: " (denied.target) } },
        _ => return None,
    })
}

fn transcript(event: &Event) -> Option<Markup> {
    Some(match &event.kind {
        Kind::AttemptStart { worker } => html! {
            h4 {
                @match event.origin.role {
                    Some(Role::Planner) => "Planner",
                    Some(Role::Reviewer) => "Reviewer",
                    None => { "Attempt " (event.origin.attempt.unwrap_or(1)) },
                }
                " · " (worker)
            }
        },
        Kind::Prompt { text } => fold(event, true, "prompt", text),
        Kind::Reasoning { text } => fold(event, true, "reasoning", text),
        Kind::Message { text } => html! { p.said { (clip(text, MAX_TEXT)) } },
        Kind::ToolStart(call) => {
            fold(event, true, &wording::call(call), &format!("{:#}", call.args))
        }
        Kind::ToolEnd(end) => {
            fold(event, end.ok, &format!("↳ {}", wording::one_line(&end.output)), &end.output)
        }
        Kind::Notice { text } => html! { p.faint { (text) } },
        Kind::AttemptEnd { stop_reason, error_message, .. } => html! {
            p.faint {
                "ended with " code { (stop_reason) }
                @if let Some(why) = error_message { ": " (why) }
            }
        },
        _ => return None,
    })
}

fn fold(event: &Event, ok: bool, label: &str, text: &str) -> Markup {
    html! {
        details.step id={ "event-" (event.seq) } { summary.bad[!ok] { (label) } (block(text)) }
    }
}

fn diff(patch: &str) -> Markup {
    html! {
        pre {
            @for line in patch.split_inclusive('\n') {
                @match line.as_bytes() {
                    [b'+', ..] => ins { (line) },
                    [b'-', ..] => del { (line) },
                    [b' ', ..] => (line),
                    _ => span.faint { (line) },
                }
            }
        }
    }
}
