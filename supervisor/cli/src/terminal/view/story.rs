//! One turn, told as it goes: the lines that stay, and those that are still changing.

use std::time::Instant;

use ganger_protocol::event::{Event, Kind, Mode, Origin, Role, RunEnd, ToolEnd, ToolStart};
use ganger_protocol::verdict::{Reason, StopReason, Verdict};

use super::board::Board;
use super::wrap::hanging;
use super::{calls, markdown};
use crate::screen::progress::{Detail, Progress};
use crate::screen::summary::{Summary, fact, whereabouts};
use crate::screen::text::{self, first_of};
use crate::screen::{Look, Tone};

const THOUGHT_LINES: usize = 3;
/// Enough to fill those lines on any screen.
const THOUGHT_BYTES: usize = 2000;

pub(crate) struct Story {
    pub(crate) board: Board,
    /// The id of its run, once that has begun.
    pub(crate) run: Option<String>,
    pub(crate) last_call: Option<(ToolStart, ToolEnd)>,
    /// The plan has been printed for review, and is not told again.
    pub(crate) plan_is_shown: bool,
    mode: Mode,
    began: Instant,
    phase: &'static str,
    progress: Progress,
    summary: Summary,
    calls: Vec<ToolStart>,
    thought: String,
    reply: String,
    /// How many bytes of `reply` have been printed.
    told: usize,
    /// Whether the last line printed was prose, which a gap sets off from a call.
    after_prose: bool,
}

impl Story {
    pub(crate) fn new(look: Look) -> Self {
        Self {
            board: Board::default(),
            run: None,
            last_call: None,
            plan_is_shown: false,
            mode: Mode::Ask,
            began: Instant::now(),
            phase: "starting",
            progress: Progress::new(look, Detail::Results),
            summary: Summary::default(),
            calls: Vec::new(),
            thought: String::new(),
            reply: String::new(),
            told: 0,
            after_prose: true,
        }
    }

    pub(crate) fn is_one_agent(&self) -> bool {
        self.mode == Mode::Ask
    }

    pub(crate) fn observe(&mut self, look: Look, event: &Event) -> Vec<String> {
        self.progress.look = look;
        self.summary.observe(event);
        if !self.is_one_agent() {
            self.board.observe(event);
        }
        let in_front = self.is_in_front(&event.origin);
        match &event.kind {
            Kind::RunStart(start) => {
                (self.mode, self.run) = (start.mode, Some(event.run.to_string()));
                self.progress.lines(event);
                Vec::new()
            }
            Kind::Plan { .. } => {
                self.after_prose = true;
                let lines = self.progress.lines(event);
                if std::mem::take(&mut self.plan_is_shown) { Vec::new() } else { lines }
            }
            Kind::Prompt { .. } if in_front => {
                self.enter(if self.is_one_agent() { "thinking" } else { "planning" })
            }
            Kind::Prompt { .. } if self.is_one_agent() => self.enter("in review"),
            Kind::AttemptEnd { stop_reason: StopReason::Stop | StopReason::Aborted, .. } => {
                self.enter("finishing")
            }
            Kind::Message { text } if in_front => self.finish_reply(look, text),
            Kind::ToolStart(call) => {
                if in_front && call.tool != "submit_plan" {
                    self.calls.push(call.clone());
                    self.thought.clear();
                }
                Vec::new()
            }
            Kind::ToolEnd(end) if in_front => self.finish_call(look, end),
            Kind::RunEnd(end) => [self.cut_reply(look), self.ending(look, end)].concat(),
            // After a notice of a retry, the reply starts over.
            Kind::Notice { .. } if in_front => {
                [self.cut_reply(look), self.progress.lines(event)].concat()
            }
            _ => {
                let lines = self.progress.lines(event);
                self.set_off(lines)
            }
        }
    }

    /// Adds a piece of the reply, and returns the blocks that it completes.
    pub(crate) fn hear(&mut self, look: Look, origin: &Origin, piece: &str) -> Vec<String> {
        if !self.is_in_front(origin) {
            return Vec::new();
        }
        self.thought.clear();
        self.reply += piece;
        let open = &self.reply[self.told..];
        let settled = if piece.contains('\n') { &open[..markdown::settled(open)] } else { "" };
        self.told += settled.len();
        markdown::render(look, settled)
    }

    pub(crate) fn overhear(&mut self, origin: &Origin, piece: &str) {
        if self.is_in_front(origin) {
            self.thought += piece;
            let excess = self.thought.len().saturating_sub(THOUGHT_BYTES);
            self.thought.drain(..self.thought.ceil_char_boundary(excess));
        }
    }

    /// The reply or thought so far, and the calls that are running.
    pub(crate) fn live(&self, look: Look) -> Vec<String> {
        let mut lines = markdown::render(look, &self.reply[self.told..]);
        if !self.thought.trim().is_empty() {
            let thought = hanging(look, (Tone::Faint, "  "), (Tone::Faint, self.thought.trim()));
            lines.extend_from_slice(&thought[thought.len().saturating_sub(THOUGHT_LINES)..]);
        }
        lines.extend(
            self.calls
                .iter()
                .map(|call| look.paint(Tone::Accent, format!("○ {}", text::call(call)))),
        );
        lines
    }

    pub(crate) fn status(&self) -> String {
        let phase = match self.phase {
            _ if !self.board.is_empty() => &self.board.progress(),
            _ if !self.calls.is_empty() => "working",
            _ if !self.reply.is_empty() => "answering",
            phase => phase,
        };
        format!("{phase} · {}", text::duration(self.began.elapsed()))
    }

    /// A lone agent and a planner are heard in full. A team's workers are on the board.
    fn is_in_front(&self, origin: &Origin) -> bool {
        origin.role == Some(Role::Planner) || (self.is_one_agent() && origin.role.is_none())
    }

    fn enter(&mut self, phase: &'static str) -> Vec<String> {
        self.phase = phase;
        Vec::new()
    }

    fn finish_reply(&mut self, look: Look, whole: &str) -> Vec<String> {
        let rest = whole.trim_start().strip_prefix(self.reply[..self.told].trim_start());
        let lines = markdown::render(look, rest.unwrap_or(whole));
        (self.reply, self.thought, self.told) = Default::default();
        self.after_prose |= !whole.is_empty();
        lines
    }

    fn cut_reply(&mut self, look: Look) -> Vec<String> {
        self.finish_reply(look, &self.reply.clone())
    }

    fn finish_call(&mut self, look: Look, end: &ToolEnd) -> Vec<String> {
        let Some(at) = self.calls.iter().position(|call| call.call_id == end.call_id) else {
            return Vec::new();
        };
        let (call, end) = self.last_call.insert((self.calls.remove(at), end.clone()));
        let lines = calls::folded(look, call, end);
        self.set_off(lines)
    }

    fn set_off(&mut self, lines: Vec<String>) -> Vec<String> {
        let gap = !lines.is_empty() && std::mem::take(&mut self.after_prose);
        gap.then(String::new).into_iter().chain(lines).collect()
    }

    fn ending(&self, look: Look, end: &RunEnd) -> Vec<String> {
        let (verdict, reason) = (end.judgement.verdict, end.judgement.reason);
        let mut lines = vec![String::new()];
        if self.is_one_agent()
            && (verdict == Verdict::Cancelled
                || matches!(reason, Reason::NoChanges | Reason::NoCheck))
        {
            // The usual ends of a turn need no verdict.
            lines.extend(
                (verdict == Verdict::Cancelled).then(|| look.paint(Tone::Warning, "  interrupted")),
            );
            let label = &whereabouts(end, "changed");
            lines.extend(
                (!end.changed.is_empty()).then(|| fact(look, label, &first_of(&end.changed, 8))),
            );
            lines.extend(self.summary.refusals(look));
            lines.extend(end.hints.iter().map(|hint| fact(look, "hint", hint)));
            return if lines.len() > 1 { lines } else { Vec::new() };
        }
        lines.extend(self.summary.lines(look));
        if !end.applied && !end.changed.is_empty() {
            lines.push(fact(
                look,
                "next",
                "`!ganger diff` shows the work, and `!ganger apply` lands it",
            ));
        }
        let onward = match self.mode {
            _ if verdict.succeeded() => None,
            Mode::Ask => Some("say \"continue\" to go on"),
            _ if self.board.is_empty() => None,
            Mode::Team => Some("`/team resume` goes on"),
            _ => Some("`/plan resume` goes on"),
        };
        lines.extend(onward.map(|onward| fact(look, "next", onward)));
        lines
    }
}
