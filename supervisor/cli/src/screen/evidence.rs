//! A run after the fact: what each verdict rests on, and all that a task said and did.

use std::collections::HashMap;

use ganger_protocol::event::{Event, Kind, Role, ToolEnd};
use serde_json::Value;

use super::progress::heading;
use super::telling::{Output, quote, told};
use super::text::{self, one_line};
use super::{Look, Tone};

const MARGIN: &str = "  ";
const CHECK_OUTPUT_LINES: usize = 20;

/// The events that bear on a verdict, gathered by task.
#[derive(Default)]
pub(crate) struct Evidence {
    heading: Vec<String>,
    sections: Vec<Vec<String>>,
    positions: HashMap<String, usize>,
}

impl Evidence {
    pub(crate) fn observe(&mut self, look: Look, event: &Event) {
        if let Kind::RunStart(start) = &event.kind {
            self.heading = vec![
                look.paint(Tone::Strong, one_line(&start.title)),
                look.paint(Tone::Faint, heading(&event.run, start)),
            ];
        }
        let lines = match &event.kind {
            Kind::ToolEnd(ToolEnd { ok: false, tool, output, .. }) => {
                let line = one_line(&format!("{tool} failed: {output}"));
                vec![look.fit(&format!("{MARGIN}{}", look.paint(Tone::Faint, line)))]
            }
            _ => told(look, MARGIN, event, Output::Last(CHECK_OUTPUT_LINES)),
        };
        if lines.is_empty() {
            return;
        }
        let title = match (&event.origin.task, event.origin.role, &event.kind) {
            (_, Some(Role::Planner), _) => "the planner".to_owned(),
            (Some(task), ..) => format!("task {task}"),
            (None, _, Kind::Check(_)) => "the final tree".to_owned(),
            (None, ..) => "the run".to_owned(),
        };
        let position = *self.positions.entry(title).or_insert_with_key(|title| {
            self.sections.push(vec![String::new(), look.paint(Tone::Accent, title)]);
            self.sections.len() - 1
        });
        self.sections[position].extend(lines);
    }

    pub(crate) fn into_lines(self) -> impl Iterator<Item = String> {
        self.heading.into_iter().chain(self.sections.into_iter().flatten()).chain([String::new()])
    }
}

/// One event of a task's transcript, with nothing cut.
pub(crate) fn transcript(look: Look, event: &Event) -> Vec<String> {
    let (tone, title, body) = match &event.kind {
        Kind::Prompt { text } => (Tone::Strong, "prompt".to_owned(), text.clone()),
        Kind::Reasoning { text } => (Tone::Faint, "reasoning".to_owned(), text.clone()),
        Kind::Message { text } => (Tone::Strong, "message".to_owned(), text.clone()),
        Kind::ToolStart(call) => (Tone::Accent, call.tool.clone(), arguments(&call.args)),
        Kind::ToolEnd(end) => {
            let (tone, how) = if end.ok { (Tone::Faint, "gave") } else { (Tone::Bad, "failed") };
            (tone, format!("{} {how}", end.tool), text::tail(&end.output, usize::MAX).join("\n"))
        }
        _ => return told(look, MARGIN, event, Output::Whole),
    };
    let title = format!("{MARGIN}{}", look.paint(tone, one_line(&title)));
    [title].into_iter().chain(body.lines().map(|line| quote(look, MARGIN, line))).collect()
}

fn arguments(arguments: &Value) -> String {
    let Some(arguments) = arguments.as_object() else { return arguments.to_string() };
    let lines = arguments.iter().map(|(name, value)| match value {
        Value::String(text) if text.contains('\n') => format!("{name}:\n{text}"),
        Value::String(text) => format!("{name}: {text}"),
        _ => format!("{name}: {value}"),
    });
    lines.collect::<Vec<_>>().join("\n")
}
