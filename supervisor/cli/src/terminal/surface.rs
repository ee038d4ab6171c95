//! The screen: lines that stay in the terminal's own scrollback, and a live area below them.

use std::io;

use console::{Term, measure_text_width};

use crate::screen::live::WIPE;
use crate::screen::outlet::Outlet;
use crate::screen::{Look, Tone, joined};

/// A terminal that knows these shows all that comes between them at once.
const BEGIN_UPDATE: &str = "\x1b[?2026h\x1b[?25l";
const END_UPDATE: &str = "\x1b[?25h\x1b[?2026l";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    Rich,
    /// Whole lines, with no colour and no movement.
    Plain,
}

/// The live area.
#[derive(Default, PartialEq)]
pub(crate) struct Frame {
    pub(crate) lines: Vec<String>,
    /// Its line, and its column in cells.
    pub(crate) cursor: (usize, usize),
}

pub(crate) struct Surface {
    pub(crate) manner: Manner,
    pub(crate) look: Look,
    pub(crate) height: usize,
    outlet: Outlet,
    /// What goes out with the next frame.
    unsent: String,
    shown: Frame,
    /// The plain prompt that the cursor stands behind.
    prompt: String,
}

impl Surface {
    pub(crate) fn open(manner: Manner) -> Self {
        let (outlet, (look, height, unsent, shown, prompt)) =
            (Outlet::open(io::stdout()), Default::default());
        let mut surface = Self { manner, look, height, outlet, unsent, shown, prompt };
        surface.measure();
        surface
    }

    pub(crate) fn measure(&mut self) {
        self.height = Term::stdout().size().0.into();
        self.look = match self.manner {
            Manner::Rich => Look::of_stdout(),
            Manner::Plain => Look::plain(Look::of_stdout().width),
        };
    }

    pub(crate) fn width(&self) -> usize {
        self.look.width.unwrap_or(usize::MAX).max(1)
    }

    /// Painted lines, for the scrollback.
    pub(crate) fn print(&mut self, lines: impl IntoIterator<Item = String>) {
        self.unsent += &joined(lines);
    }

    pub(crate) fn say(&mut self, tone: Tone, text: &str) {
        self.print(super::view::wrap::hanging(self.look, (tone, "  "), (tone, text)));
    }

    pub(crate) fn ring(&mut self) {
        self.unsent.push('\x07');
    }

    pub(crate) fn clear(&mut self) {
        if self.manner == Manner::Rich {
            self.unsent += "\x1b[H\x1b[2J";
        }
    }

    pub(crate) fn is_behind(&self) -> bool {
        self.outlet.is_behind()
    }

    /// Plain lines have no live area, only a prompt after them.
    pub(crate) fn flush(&mut self, prompt: &str) {
        if self.unsent.is_empty() && self.prompt == prompt {
            return;
        }
        let fresh_line = if self.prompt.is_empty() { "" } else { "\n" };
        self.outlet
            .write([fresh_line, &std::mem::take(&mut self.unsent), prompt].concat().as_bytes());
        prompt.clone_into(&mut self.prompt);
    }

    /// The user has ended the prompt's line.
    pub(crate) fn prompt_again(&mut self) {
        self.prompt.clear();
    }

    pub(crate) fn draw(&mut self, Frame { lines, cursor: (row, column) }: Frame) {
        // What scrolled off the top could not be wiped.
        let excess = lines.len().saturating_sub(self.height).min(row);
        let lines = lines.iter().skip(excess).take(self.height).map(|line| self.look.fit(line));
        let frame =
            Frame { lines: lines.collect(), cursor: (row - excess, column.min(self.width() - 1)) };
        if frame == self.shown && self.unsent.is_empty() {
            return;
        }
        let (rise, printed) = (up(self.rows_above_cursor()), std::mem::take(&mut self.unsent));
        let back = up(frame.lines.len().saturating_sub(frame.cursor.0 + 1));
        let (live, column) = (frame.lines.join("\n"), frame.cursor.1 + 1);
        // Wrapping is off meanwhile, for the characters that a terminal draws wider than we count.
        let update = format!("{rise}{WIPE}{printed}\x1b[?7l{live}\x1b[?7h{back}\x1b[{column}G");
        self.outlet.write([BEGIN_UPDATE, &update, END_UPDATE].concat().as_bytes());
        self.shown = frame;
    }

    /// Takes the live area down, and waits until all has been written.
    pub(crate) async fn close(mut self) -> io::Result<()> {
        match self.manner {
            Manner::Rich => self.draw(Frame::default()),
            Manner::Plain => self.flush(""),
        }
        self.outlet.close().await
    }

    /// A terminal that was made narrower has folded the lines that no longer fit.
    fn rows_above_cursor(&self) -> usize {
        let (row, column) = self.shown.cursor;
        let rows = |line: &String| measure_text_width(line).div_ceil(self.width()).max(1);
        self.shown.lines.iter().take(row).map(rows).sum::<usize>() + column / self.width()
    }
}

fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}
