//! The lines that tell how a run is going, one event at a time.

use std::collections::HashMap;

use console::{Alignment, measure_text_width, pad_str};
use ganger_protocol::event::{Event, Kind, Mode, Origin, Role, RunStart};
use ganger_protocol::plan::{Task, TaskId, Work};
use ganger_protocol::verdict::StopReason;

use super::telling::{Output, told};
use super::text::{self, one_line, plural};
use super::{Look, Tone};

const WIDEST_LABEL: usize = 24;
const LISTED_TASKS: usize = 20;

/// How much of the work in hand gets a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    EveryStep,
    /// Live lines show the rest.
    Results,
}

pub(crate) struct Progress {
    pub(crate) look: Look,
    detail: Detail,
    mode: Mode,
    label_width: usize,
    /// Why a task's last attempt failed. Its verdict says that too, unless another attempt follows.
    unsaid: HashMap<Option<TaskId>, Vec<String>>,
}

impl Progress {
    pub(crate) fn new(look: Look, detail: Detail) -> Self {
        Self { look, detail, mode: Mode::Run, label_width: 0, unsaid: HashMap::new() }
    }

    pub(crate) fn lines(&mut self, event: &Event) -> Vec<String> {
        let (lines, task) = (self.tell(event), &event.origin.task);
        match event.kind {
            Kind::AttemptEnd { .. } => self.unsaid.insert(task.clone(), lines).unwrap_or_default(),
            Kind::AttemptStart { .. } => {
                [self.unsaid.remove(task).unwrap_or_default(), lines].concat()
            }
            _ => lines,
        }
    }

    fn tell(&mut self, event: &Event) -> Vec<String> {
        match &event.kind {
            Kind::RunStart(start) => {
                self.mode = start.mode;
                vec![self.look.paint(Tone::Faint, heading(&event.run, start))]
            }
            Kind::Plan { tasks, check, .. } => self.plan(tasks, check.as_deref()),
            Kind::ToolStart(call) if self.shows_steps() => {
                let step = self.look.paint(Tone::Faint, text::call(call));
                vec![self.look.fit(&(self.label(&event.origin) + &step))]
            }
            _ if self.goes_without_saying(event) => Vec::new(),
            _ => told(self.look, &self.label(&event.origin), event, Output::OfFailures),
        }
    }

    /// Whose line it is, padded to the longest id.
    pub(crate) fn label(&self, origin: &Origin) -> String {
        let name = match (&origin.task, origin.role) {
            _ if matches!(self.mode, Mode::Ask | Mode::Exec) => return String::new(),
            (_, Some(Role::Planner)) => "planner",
            (Some(task), _) => task.as_str(),
            (None, _) => return String::new(),
        };
        let name = self.look.paint(Tone::Accent, name);
        format!("{}  ", pad_str(&name, self.label_width, Alignment::Left, None))
    }

    fn plan(&mut self, tasks: &[Task], check: Option<&str>) -> Vec<String> {
        let widths = tasks.iter().map(|task| measure_text_width(task.id.as_str()));
        self.label_width = widths.fold(self.label_width, usize::max).min(WIDEST_LABEL);
        // Any other plan is the user's own.
        if !matches!(self.mode, Mode::Plan | Mode::Team) {
            return Vec::new();
        }
        let mut lines = vec![self.look.paint(Tone::Strong, plural(tasks.len(), "task") + ":")];
        for task in tasks.iter().take(LISTED_TASKS) {
            let label = self.label(&Origin { task: Some(task.id.clone()), ..Origin::default() });
            let (Work::Prompt(work) | Work::Run(work)) = &task.work;
            let needs: Vec<_> = task.needs.iter().map(ToString::to_string).collect();
            let after = match text::first_of(&needs, 3) {
                needs if needs.is_empty() => needs,
                needs => self.look.paint(Tone::Faint, format!("after {needs}: ")),
            };
            lines.push(format!("  {label}{after}{}", self.look.paint(Tone::Plain, one_line(work))));
        }
        let check = check.map(|check| format!("  then the check: {}", one_line(check)));
        lines.extend(check.map(|check| self.look.paint(Tone::Faint, check)));
        lines.iter().map(|line| self.look.fit(line)).collect()
    }

    fn shows_steps(&self) -> bool {
        self.detail == Detail::EveryStep || self.mode == Mode::Ask
    }

    fn goes_without_saying(&self, event: &Event) -> bool {
        let first = event.origin.attempt.is_none_or(|attempt| attempt == 1);
        match &event.kind {
            Kind::AttemptStart { worker } if self.mode == Mode::Ask => first && worker == "native",
            Kind::AttemptStart { .. } => first && !self.shows_steps(),
            Kind::AttemptEnd { stop_reason, .. } => *stop_reason == StopReason::Stop,
            // The closing summary says it.
            Kind::TaskEnd(_) => self.mode == Mode::Ask,
            _ => false,
        }
    }
}

pub(crate) fn heading(run: &str, start: &RunStart) -> String {
    let model = start.model.as_ref().map(|model| format!(", model {model}")).unwrap_or_default();
    format!("run {run}, sandbox {}{model}", start.sandbox)
}
