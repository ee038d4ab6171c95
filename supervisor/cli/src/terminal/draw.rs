//! Puts the live area together: the work at hand, the prompt and the dock.

use std::time::UNIX_EPOCH;

use ganger_runtime::thread::Style;

use super::app::App;
use super::dialog::Dialog;
use super::surface::{Frame, Manner};
use super::view::dock::mode_name;
use super::work::Work;
use crate::screen::Tone;
use crate::screen::live::spinner;
use crate::screen::text::one_line;

impl App {
    /// Whether the screen changes by itself. Otherwise nothing ticks.
    pub(super) fn is_moving(&self) -> bool {
        let team = matches!(&self.work, Some(Work::Turn(turn)) if !turn.story.board.is_empty());
        self.surface.manner == Manner::Rich
            && self.work.is_some()
            && (team || self.dialogs.is_empty())
    }

    pub(super) fn draw(&mut self) {
        self.surface.measure();
        let Self { surface, dialogs, .. } = self;
        if let Some(dialog) = dialogs.front_mut().filter(|dialog| !dialog.is_shown) {
            dialog.is_shown = true;
            surface.print(dialog.lines(surface.look));
            surface.ring();
        }
        match (self.surface.manner, self.dialogs.front()) {
            (Manner::Rich, _) => self.surface.draw(self.frame()),
            (Manner::Plain, Some(dialog)) => {
                self.surface.flush(&format!("{}> ", dialog.keys(Manner::Plain)))
            }
            (Manner::Plain, None) if self.work.is_some() || self.leaving.is_some() => {
                self.surface.flush("")
            }
            (Manner::Plain, None) => self.surface.flush(&format!("{}> ", mode_name(self.style))),
        }
    }

    fn frame(&self) -> Frame {
        let (look, width) = (self.surface.look, self.surface.width());
        let prompt = self.prompt.frame(look, width, &self.hint());
        let mut above = vec![String::new()];
        above.extend(self.status());
        above.extend(
            self.queued
                .iter()
                .map(|text| look.paint(Tone::Faint, format!("  queued: {}", one_line(text)))),
        );
        let rule = look.paint(Tone::Faint, "─".repeat(width));
        above.push(rule.clone());
        let below = [rule, self.dock.line(look, self.style)];
        let room =
            self.surface.height.saturating_sub(above.len() + prompt.lines.len() + below.len());
        let work = self.work_lines(room);
        let cursor = (work.len() + above.len() + prompt.cursor.0, prompt.cursor.1);
        Frame { lines: [work, above, prompt.lines, below.into()].concat(), cursor }
    }

    fn work_lines(&self, room: usize) -> Vec<String> {
        let Some(Work::Turn(turn)) = &self.work else { return Vec::new() };
        let mut lines = turn.story.live(self.surface.look);
        if !turn.story.board.is_empty() {
            let asking: Vec<_> = self.dialogs.iter().filter_map(Dialog::task).collect();
            lines.push(String::new());
            lines.extend(turn.story.board.lines(
                self.surface.look,
                turning(),
                &asking,
                room.saturating_sub(1),
            ));
        }
        lines.split_off(lines.len().saturating_sub(room))
    }

    fn status(&self) -> Option<String> {
        let look = self.surface.look;
        if let Some(dialog) = self.dialogs.front() {
            return Some(look.paint(Tone::Warning, format!("  {}", dialog.keys(Manner::Rich))));
        }
        let (doing, keys) = match self.work.as_ref()? {
            Work::Errand { label, stop: None } => (label.to_string(), ""),
            Work::Errand { label, .. } => (label.to_string(), " · Esc interrupt"),
            Work::Turn(turn) if turn.is_stopping => ("stopping".into(), ""),
            Work::Turn(turn) => {
                let keys = match turn.story.board.picked() {
                    Some(_) => " · Ctrl+O read · Ctrl+X cancel it · Esc back",
                    None if turn.story.board.is_empty() => " · Esc interrupt",
                    None => " · ↑↓ pick a task · Esc interrupt",
                };
                (turn.story.status(), keys)
            }
        };
        Some(
            look.paint(Tone::Accent, format!("{} {doing}", turning()))
                + &look.paint(Tone::Faint, keys),
        )
    }

    /// What an empty prompt says.
    fn hint(&self) -> String {
        let hint = match (&self.work, self.style) {
            _ if self.may_leave => "Ctrl+C again to leave",
            _ if !self.dialogs.is_empty() => "",
            (Some(Work::Turn(turn)), _) => match turn.story.board.picked() {
                Some(task) => return format!("type to steer {task}"),
                None if turn.story.is_one_agent() => "type to steer",
                None if turn.story.board.is_empty() => "",
                None => "type to steer every task that is at work",
            },
            (Some(Work::Errand { .. }), _) => "",
            (None, Style::React) => "a task, a /command, an @file or a !command",
            (None, Style::Plan) => "a goal to plan",
            (None, Style::Team) => "a goal for the team",
        };
        hint.to_owned()
    }
}

fn turning() -> char {
    spinner(UNIX_EPOCH.elapsed().unwrap_or_default())
}
