//! The attempts as bars in time, with a row for each worker that ran at once.

use std::time::Duration;

use ganger_protocol::event::Role;
use ganger_protocol::verdict::{StopReason, Verdict};
use ganger_protocol::wording::duration;
use maud::{Markup, html};

use super::story::{Span, Story};
use crate::State;

const TICKS: u32 = 4;

pub(super) fn draw(story: &Story) -> Markup {
    let mut rows: Vec<Vec<&Span>> = Vec::new();
    for span in &story.spans {
        let is_over = |last: &&Span| last.end.is_some_and(|(end, _)| end <= span.from);
        match rows.iter_mut().find(|row| row.last().is_some_and(is_over)) {
            Some(row) => row.push(span),
            None => rows.push(vec![span]),
        }
    }
    html! {
        @for row in rows { div.lane { @for span in row { (bar(story, span)) } } }
        div.axis { @for tick in 0..=TICKS { span { (duration(story.length * tick / TICKS)) } } }
    }
}

fn bar(story: &Story, span: &Span) -> Markup {
    let number = span.origin.task.as_ref().and_then(|id| story.number(id));
    let chapter = number.map(|number| &story.tasks[number]);
    let state = match span.end {
        None => State::Running,
        Some((_, StopReason::Aborted)) => State::Killed,
        Some((_, StopReason::Stop)) => chapter.map_or(State::Waiting, |chapter| chapter.state),
        Some(_) => State::Ended(Verdict::Failed),
    };
    let task = chapter.map_or("", |chapter| chapter.task.id.as_str());
    let name = match span.origin.role {
        Some(Role::Planner) => "planner".to_owned(),
        Some(Role::Reviewer) => format!("review of {task}"),
        None => task.to_owned(),
    };
    let length = span.end.map_or(story.length, |(end, _)| end) - span.from;
    let share = |part: Duration| 100.0 * part.div_duration_f64(story.length);
    let place = format!("left:{:.2}%;width:{:.2}%", share(span.from), share(length));
    let about = format!("{name}: {}, {}", span.worker, duration(length));
    let target = number.map_or("#rest".into(), |number| format!("#task-{number}"));
    html! { a.(state) style=(place) href=(target) title=(about) { (name) } }
}
