//! The place to type: the editor, with its history and its menu of completions.

use console::{Alignment, pad_str};
use ganger_runtime::pipeline::secrets::Secrets;
use unicode_segmentation::UnicodeSegmentation;

use super::completion;
pub(crate) use super::completion::Offer;
use super::editor::Editor;
use super::history::History;
use super::keys::Key;
use super::marks::Marks;
use crate::here::Here;
use crate::screen::text::{one_line, plural};
use crate::screen::{Look, Tone};
use crate::terminal::surface::Frame;
use crate::terminal::view::wrap::{cells, painted};

pub(crate) const MARKER: &str = "› ";
const EDITOR_ROWS: usize = 10;
const MENU_ROWS: usize = 8;

pub(crate) struct Prompt {
    pub(crate) editor: Editor,
    pub(crate) history: History,
    pub(crate) secrets: Secrets,
    doing: Doing,
    menu: Menu,
}

#[derive(PartialEq)]
enum Doing {
    Typing,
    /// The editor holds an earlier entry, and `draft` what it held before.
    Recalling {
        steps: usize,
        draft: String,
    },
    /// The editor holds the words to look for in the history.
    Searching,
}

#[derive(Default)]
struct Menu {
    /// Where the text that an offer replaces starts.
    start: usize,
    offers: Vec<Offer>,
    chosen: Option<usize>,
}

impl Prompt {
    pub(crate) fn new(history: History, secrets: Secrets) -> Self {
        Self {
            editor: Editor::default(),
            history,
            secrets,
            doing: Doing::Typing,
            menu: Menu::default(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.editor.text().is_empty() && self.doing == Doing::Typing
    }

    pub(crate) fn has_menu(&self) -> bool {
        !self.menu.offers.is_empty() || self.doing == Doing::Searching
    }

    pub(crate) fn take(&mut self) -> String {
        self.close_menu();
        self.editor.take()
    }

    /// Returns the text, once it is entered.
    pub(crate) fn press(&mut self, key: &Key, here: &Here, width: usize) -> Option<String> {
        let offered = !self.menu.offers.is_empty();
        match key {
            Key::Esc => self.close_menu(),
            Key::Up | Key::Ctrl('p') | Key::BackTab if offered => self.menu.step(-1),
            Key::Down | Key::Ctrl('n' | 'r') if offered => self.menu.step(1),
            Key::Tab if offered => self.accept(here),
            Key::Enter if offered && self.enter_accepts() => self.accept(here),
            Key::Enter if self.editor.before_cursor().ends_with('\\') => {
                [Key::Backspace, Key::NewLine].iter().for_each(|key| self.editor.press(key));
            }
            Key::Enter if self.doing == Doing::Searching => self.close_menu(),
            Key::Enter => return Some(self.take()),
            Key::Up | Key::Ctrl('p') => self.climb(-1, width),
            Key::Down | Key::Ctrl('n') => self.climb(1, width),
            _ => {
                match key {
                    Key::Ctrl('r') => self.doing = Doing::Searching,
                    _ if self.doing != Doing::Searching => self.doing = Doing::Typing,
                    _ => {}
                }
                self.editor.press(key);
                self.offer(here);
            }
        }
        None
    }

    /// The editor's rows, and below them the menu or a warning.
    pub(crate) fn frame(&self, look: Look, width: usize, hint: &str) -> Frame {
        let (text, layout) = (self.editor.text(), self.editor.layout(text_width(width)));
        let marks = Marks::of(text, &self.secrets);
        let first = (layout.cursor.0 + 1).saturating_sub(EDITOR_ROWS);
        let rows =
            layout.rows.iter().enumerate().skip(first).take(EDITOR_ROWS).map(|(number, row)| {
                let graphemes = text[row.clone()].grapheme_indices(true);
                let spans: Vec<_> =
                    graphemes.map(|(at, it)| (marks.tone_at(row.start + at), it.into())).collect();
                look.paint(Tone::Accent, if number == 0 { MARKER } else { "  " })
                    + &painted(look, &spans)
            });
        let mut lines: Vec<_> = rows.collect();
        if text.is_empty() {
            let hint = if self.doing == Doing::Searching { "search the history" } else { hint };
            lines[0] += &look.paint(Tone::Faint, hint);
        }
        if layout.rows.len() > EDITOR_ROWS {
            lines.push(
                look.paint(Tone::Faint, format!("  {} in all", plural(layout.rows.len(), "row"))),
            );
        }
        lines
            .extend(marks.warning.map(|warning| look.paint(Tone::Warning, format!("  {warning}"))));
        lines.extend(self.menu.lines(look));
        Frame { lines, cursor: (layout.cursor.0 - first, layout.cursor.1 + cells(MARKER)) }
    }

    /// Enter sends a message as it stands, but finishes half a command's name first.
    fn enter_accepts(&self) -> bool {
        let text = self.editor.text();
        let is_typed_out = self.menu.offers.iter().any(|offer| offer.text.trim_end() == text);
        let is_half_a_name = text.starts_with('/') && !text.contains(' ') && !is_typed_out;
        self.menu.chosen.is_some() || self.doing == Doing::Searching || is_half_a_name
    }

    fn accept(&mut self, here: &Here) {
        let offer = &self.menu.offers[self.menu.chosen.unwrap_or(0)].text;
        if std::mem::replace(&mut self.doing, Doing::Typing) == Doing::Searching {
            self.editor.set(offer);
            return self.close_menu();
        }
        self.editor.replace(self.menu.start..self.editor.before_cursor().len(), offer);
        self.offer(here);
    }

    fn offer(&mut self, here: &Here) {
        let (start, offers) = match self.doing {
            Doing::Searching => {
                let found = self.history.matching(self.editor.text());
                (0, found.map(|text| Offer { text: text.clone(), about: String::new() }).collect())
            }
            _ => completion::offers(self.editor.before_cursor(), here),
        };
        self.menu = Menu { start, offers, chosen: None };
    }

    fn close_menu(&mut self) {
        (self.doing, self.menu) = (Doing::Typing, Menu::default());
    }

    /// Through the editor's rows, and past its first or last through the history.
    fn climb(&mut self, rows: isize, width: usize) {
        if self.editor.climb(rows, text_width(width)) {
            return;
        }
        let (steps, draft) = match &self.doing {
            Doing::Recalling { steps, draft } => (steps.checked_add_signed(-rows), draft.clone()),
            _ => ((rows < 0).then_some(0), self.editor.text().to_owned()),
        };
        let Some(steps) = steps else {
            self.editor.set(&draft);
            return self.close_menu();
        };
        if let Some(entry) = self.history.back(steps) {
            self.editor.set(entry);
            self.doing = Doing::Recalling { steps, draft };
        }
    }
}

fn text_width(width: usize) -> usize {
    width.saturating_sub(cells(MARKER))
}

impl Menu {
    fn step(&mut self, step: isize) {
        let from = self.chosen.unwrap_or(0) + self.offers.len();
        self.chosen = Some(from.saturating_add_signed(step) % self.offers.len());
    }

    fn lines(&self, look: Look) -> Vec<String> {
        let chosen = self.chosen.unwrap_or(0);
        let shown = self
            .offers
            .iter()
            .enumerate()
            .skip((chosen + 1).saturating_sub(MENU_ROWS))
            .take(MENU_ROWS);
        let width =
            shown.clone().map(|(_, offer)| cells(&one_line(&offer.text))).max().unwrap_or(0);
        let line = |(number, offer): (usize, &Offer)| {
            let tones =
                if number == chosen { [Tone::Accent; 2] } else { [Tone::Plain, Tone::Faint] };
            let text = look.paint(tones[0], one_line(&offer.text));
            let about = look.paint(tones[1], one_line(&offer.about));
            format!("  {}  {about}", pad_str(&text, width, Alignment::Left, None))
        };
        shown.map(line).collect()
    }
}
