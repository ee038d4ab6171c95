//! Whom a key is for: a dialog, the board, the work at hand, or else the prompt.

use ganger_runtime::thread::Style;

use super::app::App;
use super::dialog::{Dialog, Matter};
use super::input::feed::Feed;
use super::input::keys::Key;
use super::view::calls;
use super::view::plan::{self, Prompts};
use super::work::Turn;
use crate::error::{Result, status};
use crate::screen::{Tone, evidence};

impl App {
    pub(super) fn press(&mut self, key: Key) {
        let may_leave = std::mem::take(&mut self.may_leave);
        let empty = self.prompt.is_empty();
        match key {
            Key::Line(line) => self.press_line(line),
            Key::Esc | Key::BackTab if self.prompt.has_menu() => self.type_in(&key),
            _ if empty && (self.press_in_dialog(&key) || self.press_on_board(&key)) => {}
            Key::Ctrl('c') if !empty => drop(self.prompt.take()),
            Key::Esc | Key::Ctrl('c') if self.work.is_some() => self.back_out(),
            Key::Ctrl('c') if !may_leave => self.may_leave = true,
            Key::Ctrl('d') if empty && self.feed.is_some() => {
                self.feed.iter_mut().for_each(Feed::end)
            }
            Key::Ctrl('c' | 'd') if empty => self.leave(status::OK),
            Key::Ctrl('l') => self.surface.clear(),
            Key::Ctrl('o') => match self.expanded() {
                Ok(lines) => self.surface.print(lines),
                Err(error) => self.surface.say(Tone::Bad, &error.message),
            },
            Key::BackTab => {
                self.style = match self.style {
                    Style::React => Style::Plan,
                    Style::Plan => Style::Team,
                    Style::Team => Style::React,
                };
            }
            _ => self.type_in(&key),
        }
    }

    fn type_in(&mut self, key: &Key) {
        if let Some(text) = self.prompt.press(key, &self.here, self.surface.width()) {
            self.enter(text);
        }
    }

    /// In plain lines, a dialog's key is a line of its own.
    fn press_line(&mut self, line: String) {
        self.surface.prompt_again();
        let key = line.parse().ok().filter(char::is_ascii_digit).map(Key::Char);
        if !key
            .or(line.is_empty().then_some(Key::Enter))
            .is_some_and(|key| self.press_in_dialog(&key))
        {
            self.enter(line);
        }
    }

    /// A dialog that is not on the screen yet takes no key.
    fn press_in_dialog(&mut self, key: &Key) -> bool {
        let Some(dialog) = self.dialogs.pop_front_if(|dialog| dialog.is_shown) else {
            return false;
        };
        if matches!((&dialog.matter, key), (Matter::Review(..), Key::Char('i'))) {
            self.dialogs.push_front(dialog.into_amendment());
            return true;
        }
        match dialog.press(key) {
            Ok(said) => self.surface.say(Tone::Faint, said),
            Err(open) => {
                self.dialogs.push_front(open);
                return false;
            }
        }
        true
    }

    fn press_on_board(&mut self, key: &Key) -> bool {
        let turn = self.turn().filter(|turn| !turn.story.board.is_empty());
        let Some(Turn { story, control: Some(control), .. }) = turn else { return false };
        match (key, story.board.picked()) {
            (Key::Up, _) => story.board.pick(-1),
            (Key::Down, _) => story.board.pick(1),
            (Key::Ctrl('x'), Some(task)) => control.cancel_task(task),
            _ => return false,
        }
        true
    }

    /// Esc takes back one thing: a dialog, then a pick, and only then the work.
    fn back_out(&mut self) {
        if self.dialogs.pop_front().is_some() {
            return self.surface.say(Tone::Faint, "declined");
        }
        match self.turn().filter(|turn| turn.story.board.picked().is_some()) {
            Some(turn) => turn.story.board.unpick(),
            None => self.interrupt(),
        }
    }

    /// All of the plan under review, of the picked task, or of the last tool call.
    fn expanded(&mut self) -> Result<Vec<String>> {
        let look = self.surface.look;
        if let Some(Dialog { matter: Matter::Review(plan, _), .. }) = self.dialogs.front() {
            return Ok(plan::lines(look, plan, Prompts::Whole));
        }
        let picked = self
            .turn()
            .and_then(|turn| Some((turn.story.run.clone()?, turn.story.board.picked()?.clone())));
        let Some((run, task)) = picked else {
            return Ok(self
                .last_call
                .iter()
                .flat_map(|(call, end)| calls::unfolded(look, call, end))
                .collect());
        };
        let mut lines = vec![String::new(), look.paint(Tone::Accent, format!("task {task}"))];
        for event in self.here.runtime.store().find(&self.here.project, Some(&run))?.events()? {
            let event = event?;
            if event.origin.task.as_ref() == Some(&task) {
                lines.extend(evidence::transcript(look, &event));
            }
        }
        Ok(lines)
    }
}
