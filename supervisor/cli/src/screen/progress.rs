//! The lines that tell how a run is going, one event at a time.

use console::{Alignment, measure_text_width, pad_str};
use ganger_protocol::event::{CommandRun, Event, Kind, Mode, Origin, Role, RunStart};
use ganger_protocol::plan::{Task, Work};
use ganger_protocol::verdict::StopReason;

use super::text::{self, one_line, plural};
use super::{Look, Tone};

const WIDEST_LABEL: usize = 24;
const LISTED_TASKS: usize = 20;
const FAILED_OUTPUT_LINES: usize = 8;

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
}

impl Progress {
    pub(crate) fn new(look: Look, detail: Detail) -> Self {
        Self { look, detail, mode: Mode::Run, label_width: 0 }
    }

    pub(crate) fn lines(&mut self, event: &Event) -> Vec<String> {
        match &event.kind {
            Kind::RunStart(start) => {
                self.mode = start.mode;
                vec![self.look.paint(Tone::Faint, heading(&event.run, start))]
            }
            Kind::Plan { tasks, check, .. } => self.plan(tasks, check.as_deref()),
            kind => {
                let Some((tone, said)) = self.say(kind, &event.origin) else { return Vec::new() };
                let label = self.label(&event.origin);
                let mut lines = vec![format!("{label}{}", self.look.paint(tone, said))];
                if let Kind::Check(run @ CommandRun { ok: false, .. })
                | Kind::Setup(run @ CommandRun { ok: false, .. }) = kind
                {
                    let output = text::tail(&run.output, FAILED_OUTPUT_LINES);
                    lines.extend(output.iter().map(|line| quote(self.look, &label, line)));
                }
                lines.iter().map(|line| self.look.fit(line)).collect()
            }
        }
    }

    /// Whose line it is, padded to the longest id.
    pub(crate) fn label(&self, origin: &Origin) -> String {
        let name = match (&origin.task, origin.role) {
            _ if matches!(self.mode, Mode::Ask | Mode::Exec) => return String::new(),
            (_, Some(Role::Planner)) => "planner",
            (Some(task), _) => task.as_str(),
            (None, _) => "",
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
            let after = match text::some_of(&needs, 3) {
                needs if needs.is_empty() => needs,
                needs => self.look.paint(Tone::Faint, format!("after {needs}: ")),
            };
            lines.push(format!("  {label}{after}{}", self.look.paint(Tone::Plain, one_line(work))));
        }
        let check = check.map(|check| format!("  then the check: {}", one_line(check)));
        lines.extend(check.map(|check| self.look.paint(Tone::Faint, check)));
        lines.iter().map(|line| self.look.fit(line)).collect()
    }

    fn say(&self, kind: &Kind, origin: &Origin) -> Option<(Tone, String)> {
        let steps = self.detail == Detail::EveryStep || self.mode == Mode::Ask;
        let again = origin.attempt.is_some_and(|attempt| attempt > 1);
        match kind {
            Kind::AttemptStart { .. } if !steps && !again => None,
            Kind::AttemptEnd { stop_reason: StopReason::Stop, .. } => None,
            Kind::ToolStart(call) => steps.then(|| (Tone::Faint, text::call(call))),
            // The closing summary says it.
            Kind::TaskEnd(_) if self.mode == Mode::Ask => None,
            _ => outcome(kind, origin).map(|(tone, said)| (tone, one_line(&said))),
        }
    }
}

pub(crate) fn heading(run: &str, start: &RunStart) -> String {
    let model = start.model.as_ref().map(|model| format!(", model {model}")).unwrap_or_default();
    format!("run {run}, sandbox {}{model}", start.sandbox)
}

/// A line of someone else's output, set off from ours.
pub(crate) fn quote(look: Look, margin: &str, line: &str) -> String {
    format!("{margin}{} {}", look.paint(Tone::Faint, "│"), look.paint(Tone::Plain, line))
}

/// What an event means for a verdict, if anything.
pub(crate) fn outcome(kind: &Kind, origin: &Origin) -> Option<(Tone, String)> {
    let ran = |what: &str, run: &CommandRun| match run.ok {
        true => (Tone::Good, format!("{what} passed: {}", run.command)),
        false => (Tone::Bad, format!("{what} failed: {}", run.command)),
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
            let verdict = end.judgement.verdict;
            (verdict.into(), format!("{verdict}: {}", end.judgement.message))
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
