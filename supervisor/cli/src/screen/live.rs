//! The lines at the foot of a terminal: one for each running task, and one for the run.

use std::time::{Duration, Instant};

use console::Term;
use ganger_protocol::event::{Event, Kind, Origin, Role};
use ganger_protocol::usage::Usage;

use super::progress::Progress;
use super::telling::starting;
use super::text::{self, one_line};
use super::{Look, Tone, joined};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

/// Wipes the live lines. The cursor rests at their start, so this needs no count of them and
/// still works after the terminal is resized. It erases downwards from the second column, because
/// tmux copies the screen to its scrollback when that is done from the top left corner.
pub(crate) const WIPE: &str = "\r\x1b[K\x1b[C\x1b[J\r";

pub(crate) fn spinner(time: Duration) -> char {
    SPINNER[(time.as_millis() / 100) as usize % SPINNER.len()]
}

pub(crate) struct Live {
    started: Instant,
    running: Vec<Running>,
    tasks: usize,
    ended: usize,
    usage: Usage,
}

struct Running {
    origin: Origin,
    since: Instant,
    doing: String,
}

impl Live {
    pub(crate) fn new() -> Self {
        let (started, usage) = (Instant::now(), Usage::default());
        Self { started, running: Vec::new(), tasks: 0, ended: 0, usage }
    }

    pub(crate) fn observe(&mut self, event: &Event) {
        let origin = &event.origin;
        match &event.kind {
            Kind::Plan { tasks, .. } => {
                self.tasks += tasks.len();
                self.stop(origin);
            }
            Kind::ModelCall { usage, .. } => self.usage += *usage,
            Kind::AttemptStart { worker } => self.start(origin, starting(worker, origin)),
            Kind::Prompt { .. } if origin.role == Some(Role::Planner) => {
                self.start(origin, "planning".into());
            }
            Kind::Prompt { .. } if origin.role.is_some() => self.start(origin, "in review".into()),
            Kind::ToolStart(call) => self.now_doing(origin, text::call(call)),
            Kind::Message { text } => self.now_doing(origin, one_line(text)),
            Kind::AttemptEnd { .. } => self.now_doing(origin, "being judged".into()),
            Kind::TaskEnd(_) => {
                self.ended += 1;
                self.stop(origin);
            }
            _ => {}
        }
    }

    fn start(&mut self, origin: &Origin, doing: String) {
        if self.running.iter().any(|running| running.origin.task == origin.task) {
            return self.now_doing(origin, doing);
        }
        self.running.push(Running { origin: origin.clone(), since: Instant::now(), doing });
    }

    fn now_doing(&mut self, origin: &Origin, doing: String) {
        if let Some(running) =
            self.running.iter_mut().find(|running| running.origin.task == origin.task)
        {
            running.doing = doing;
        }
    }

    fn stop(&mut self, origin: &Origin) {
        self.running.retain(|running| running.origin.task != origin.task);
    }

    /// The lines, and the move back to their start.
    pub(crate) fn frame(&self, progress: &Progress) -> String {
        let look = progress.look;
        // More than fits would scroll, and could not be wiped.
        let room = usize::from(Term::stderr().size().0).saturating_sub(3);
        let spinner = spinner(self.started.elapsed());
        let tasks = self.running.iter().take(room).map(|running| {
            format!(
                "{} {}{} {}",
                look.paint(Tone::Accent, spinner),
                progress.label(&running.origin),
                look.paint(Tone::Faint, format!("{:>6}", text::duration(running.since.elapsed()))),
                look.paint(Tone::Plain, &running.doing),
            )
        });
        let lines: Vec<_> = tasks.chain([self.totals(look)]).map(|line| look.fit(&line)).collect();
        let count = lines.len();
        // Wrapping is off meanwhile, for the characters that a terminal draws wider than we count.
        format!("{WIPE}\x1b[?7l{}\x1b[?7h\x1b[{count}A", joined(lines))
    }

    fn totals(&self, look: Look) -> String {
        let mut parts = vec![text::duration(self.started.elapsed())];
        if self.tasks > 1 {
            parts.push(format!("{} of {} tasks ended", self.ended, self.tasks));
        }
        parts.extend(Some(text::usage(&self.usage)).filter(|usage| !usage.is_empty()));
        look.paint(Tone::Faint, parts.join(" · "))
    }
}
