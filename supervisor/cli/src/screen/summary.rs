//! The close of a run: each task's verdict, what changed, what was refused, and what to do next.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use ganger_protocol::event::{Denied, Event, Kind, RunEnd, TaskEnd};
use ganger_protocol::plan::TaskId;
use ganger_protocol::verdict::{Judgement, Reason};
use jiff::Timestamp;

use super::table::{Cell, Table, plain};
use super::telling::quote;
use super::text::{self, first_of, plural};
use super::{Look, Tone};

const LISTED_TASKS: usize = 40;
const LISTED_PATHS: usize = 12;
const LISTED_REFUSALS: usize = 20;

#[derive(Debug, Default)]
pub(crate) struct Summary {
    /// In the plan's order.
    tasks: Vec<TaskId>,
    ends: HashMap<TaskId, TaskEnd>,
    replaced: BTreeSet<TaskId>,
    denied: BTreeSet<Denied>,
    started: Option<Timestamp>,
    end: Option<(RunEnd, Duration)>,
}

impl Summary {
    pub(crate) fn observe(&mut self, event: &Event) {
        match &event.kind {
            Kind::RunStart(_) => {
                // A resumed run tells again of the tasks that still stand.
                self.ends.clear();
                (self.started, self.end) = (Some(event.time), None);
            }
            Kind::Plan { tasks, replaces, .. } => {
                let known: BTreeSet<_> = self.tasks.iter().cloned().collect();
                let ids = tasks.iter().map(|task| task.id.clone());
                self.tasks.extend(ids.filter(|id| !known.contains(id)));
                self.replaced.extend(replaces.iter().cloned());
            }
            Kind::Denied(denied) => drop(self.denied.insert(denied.clone())),
            Kind::TaskEnd(end) => {
                let end = TaskEnd { text: String::new(), output: None, ..end.clone() };
                self.ends.extend(event.origin.task.clone().map(|task| (task, end)));
            }
            Kind::RunEnd(end) => {
                let took = event.time.duration_since(self.started.unwrap_or(event.time));
                self.end = Some((end.clone(), took.unsigned_abs()));
            }
            _ => {}
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    pub(crate) fn lines(&self, look: Look) -> Vec<String> {
        let mut lines = self.table(look);
        let Some((end, took)) = &self.end else { return [lines, self.refusals(look)].concat() };
        let Judgement { verdict, reason, message } = &end.judgement;
        let headline = look.paint(Tone::Plain, text::first_line(message));
        lines.push(format!("{} {headline}", look.paint((*verdict).into(), format!("{verdict}:"))));
        // A command's output has been shown where it failed.
        if !matches!(reason, Reason::CheckFailed | Reason::SetupFailed | Reason::StopReason) {
            lines.extend(message.lines().skip(1).map(|line| quote(look, "  ", line)));
        }
        let changes = &*whereabouts(end, "landed");
        for (label, paths) in
            [(changes, &end.changed), ("ignored", &end.ignored), ("left behind", &end.left_behind)]
        {
            lines.extend(
                (!paths.is_empty()).then(|| fact(look, label, &first_of(paths, LISTED_PATHS))),
            );
        }
        lines.extend(self.refusals(look));
        let spent = [text::duration(*took), text::usage(&end.usage)].join(", ");
        lines.push(fact(look, "took", spent.trim_end_matches(", ")));
        lines.extend(end.hints.iter().map(|hint| fact(look, "hint", hint)));
        lines
    }

    pub(crate) fn refusals(&self, look: Look) -> Vec<String> {
        let listed = self.denied.iter().take(LISTED_REFUSALS).map(|denied| match &denied.allow {
            Some(flag) => format!("{}; allow it with {flag}", text::one_line(&denied.target)),
            None => text::one_line(&denied.target),
        });
        let more = self.denied.len().checked_sub(LISTED_REFUSALS).filter(|more| *more > 0);
        let more = more.map(|more| format!("{more} more, which `ganger show` lists"));
        listed.chain(more).map(|refusal| fact(look, "denied", &refusal)).collect()
    }

    /// Of a long plan, the tasks that went wrong come first.
    fn table(&self, look: Look) -> Vec<String> {
        let mut ended: Vec<_> =
            self.tasks.iter().filter_map(|id| Some((id, self.ends.get(id)?))).collect();
        if self.tasks.len() < 2 || ended.is_empty() {
            return Vec::new();
        }
        let more = ended.len().saturating_sub(LISTED_TASKS);
        if more > 0 {
            ended
                .sort_by_key(|(_, end)| (end.judgement.verdict.succeeded(), end.judgement.verdict));
        }
        let rows = ended.iter().take(LISTED_TASKS).map(|(id, end)| self.row(id, end));
        let headings = &["task", "verdict", "reason", ">tokens", ">cost", "changed"];
        let mut lines = Table::new(headings, rows).lines(look);
        if more > 0 {
            lines.push(look.paint(Tone::Faint, format!("and {}", plural(more, "more task"))));
        }
        lines.push(String::new());
        lines
    }

    fn row(&self, id: &TaskId, end: &TaskEnd) -> Vec<Cell> {
        let verdict = match end.judgement.verdict {
            _ if self.replaced.contains(id) => (Tone::Faint, "replaced".to_owned()),
            verdict => (verdict.into(), verdict.to_string()),
        };
        let used = (end.usage.tokens() > 0).then_some(&end.usage);
        vec![
            (Tone::Accent, id.to_string()),
            verdict,
            plain(end.judgement.reason),
            plain(used.map(|usage| text::tokens(usage.tokens())).unwrap_or_default()),
            plain(text::known_cost(&end.usage)),
            plain(first_of(&end.changed, 3)),
        ]
    }
}

/// The label for what a run changed. `landed` is the one for changes in the user's files.
pub(crate) fn whereabouts(end: &RunEnd, landed: &str) -> String {
    match &end.branch {
        Some(branch) => format!("on the branch {branch}"),
        None if end.applied => landed.into(),
        None => "not landed".into(),
    }
}

pub(crate) fn fact(look: Look, label: &str, text: &str) -> String {
    format!("  {} {}", look.paint(Tone::Faint, format!("{label}:")), look.paint(Tone::Plain, text))
}
