//! The text being typed, and the cursor in it.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::keys::Key;
use crate::terminal::view::wrap::cells;

pub(crate) const MAX_TEXT: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Editor {
    text: String,
    /// In bytes.
    cursor: usize,
    /// What Ctrl+Y brings back.
    killed: String,
}

/// The text as it falls on a screen.
#[derive(Debug, PartialEq)]
pub(crate) struct Layout {
    pub(crate) rows: Vec<Range<usize>>,
    /// Its row, and its column in cells.
    pub(crate) cursor: (usize, usize),
}

impl Editor {
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub(crate) fn set(&mut self, text: &str) {
        self.replace(0..self.text.len(), text);
    }

    pub(crate) fn take(&mut self) -> String {
        self.cursor = 0;
        std::mem::take(&mut self.text)
    }

    pub(crate) fn replace(&mut self, range: Range<usize>, text: &str) {
        self.cursor = range.start + text.len();
        self.text.replace_range(range, text);
    }

    pub(crate) fn insert(&mut self, text: &str) {
        self.replace(self.cursor..self.cursor, text);
    }

    /// The keys of Emacs and readline.
    pub(crate) fn press(&mut self, key: &Key) {
        let cursor = self.cursor;
        match key {
            Key::Char(c) => self.insert(c.encode_utf8(&mut [0; 4])),
            Key::Paste(text) => self.insert(text),
            Key::NewLine => self.insert("\n"),
            Key::Left | Key::Ctrl('b') => self.cursor = self.previous(),
            Key::Right | Key::Ctrl('f') => self.cursor = self.next(),
            Key::Alt('b') => self.cursor = self.word_start(),
            Key::Alt('f') => self.cursor = self.word_end(),
            Key::Home | Key::Ctrl('a') => self.cursor = self.line().start,
            Key::End | Key::Ctrl('e') => self.cursor = self.line().end,
            Key::Backspace => self.replace(self.previous()..cursor, ""),
            Key::Delete | Key::Ctrl('d') => self.replace(cursor..self.next(), ""),
            Key::Ctrl('w') => self.kill(self.after_blank()..cursor),
            Key::WordBackspace => self.kill(self.word_start()..cursor),
            Key::Alt('d') => self.kill(cursor..self.word_end()),
            Key::Ctrl('u') => self.kill(self.line().start.min(self.previous())..cursor),
            Key::Ctrl('k') => self.kill(cursor..self.line().end.max(self.next())),
            Key::Ctrl('y') => self.insert(&self.killed.clone()),
            _ => {}
        }
    }

    /// Moves up or down by rows, unless there is no such row.
    pub(crate) fn climb(&mut self, rows: isize, width: usize) -> bool {
        let Layout { rows: all, cursor: (row, column) } = self.layout(width);
        let Some(row) = row.checked_add_signed(rows).and_then(|row| all.get(row)) else {
            return false;
        };
        let mut used = 0;
        let beyond = self.text[row.clone()].grapheme_indices(true).find(|(_, grapheme)| {
            used += cells(grapheme);
            used > column
        });
        self.cursor = beyond.map_or(row.end, |(at, _)| row.start + at);
        true
    }

    pub(crate) fn layout(&self, width: usize) -> Layout {
        let (mut rows, mut cursor) = (Vec::new(), (0, 0));
        let (mut start, mut used) = (0, 0);
        // The end is laid out like a line break, so the cursor has a cell there.
        for (at, grapheme) in self.text.grapheme_indices(true).chain([(self.text.len(), "\n")]) {
            let size = if grapheme == "\n" { 1 } else { cells(grapheme) };
            if used > 0 && used + size > width {
                rows.push(start..at);
                (start, used) = (at, 0);
            }
            if at <= self.cursor {
                cursor = (rows.len(), used);
            }
            used += size;
            if grapheme == "\n" {
                rows.push(start..at);
                (start, used) = (at + 1, 0);
            }
        }
        Layout { rows, cursor }
    }

    fn kill(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.killed = self.text[range.clone()].to_owned();
            self.replace(range, "");
        }
    }

    fn previous(&self) -> usize {
        self.before_cursor().grapheme_indices(true).next_back().map_or(0, |(at, _)| at)
    }

    fn next(&self) -> usize {
        self.cursor + self.text[self.cursor..].graphemes(true).next().map_or(0, str::len)
    }

    fn word_start(&self) -> usize {
        self.before_cursor().unicode_word_indices().next_back().map_or(0, |(at, _)| at)
    }

    /// Where the text before the cursor begins, if only blanks part words.
    fn after_blank(&self) -> usize {
        self.before_cursor().trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len()
    }

    fn word_end(&self) -> usize {
        let word = self.text[self.cursor..].unicode_word_indices().next();
        word.map_or(self.text.len(), |(at, word)| self.cursor + at + word.len())
    }

    fn line(&self) -> Range<usize> {
        let start = self.before_cursor().rfind('\n').map_or(0, |at| at + 1);
        start..self.text[self.cursor..].find('\n').map_or(self.text.len(), |at| self.cursor + at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(text: &str, keys: &[Key]) -> Editor {
        let mut editor = Editor::default();
        editor.set(text);
        keys.iter().for_each(|key| editor.press(key));
        editor
    }

    #[test]
    fn a_key_takes_a_whole_grapheme_or_word() {
        assert_eq!(after("a👨‍👩‍👧e\u{301}", &[Key::Left, Key::Backspace]).text(), "ae\u{301}");
        let moved = [Key::Ctrl('w'), Key::Home, Key::Ctrl('y')];
        assert_eq!(after("one\nfix the bug", &moved).text(), "one\nbugfix the ");
        assert_eq!(after("see src/a-b ", &[Key::Ctrl('w')]).text(), "see ");
        assert_eq!(after("see src/a-b ", &[Key::WordBackspace]).text(), "see src/a-");
    }

    #[test]
    fn rows_and_the_cursor_are_measured_in_cells() {
        let mut editor = after("a中文\nbc", &[]);
        assert_eq!(editor.layout(4), Layout { rows: vec![0..4, 4..7, 8..10], cursor: (2, 2) });
        assert!(editor.climb(-2, 4) && !editor.climb(-1, 4));
        assert_eq!(editor.before_cursor(), "a");
        assert_eq!(editor.layout(1).rows.len(), 7);
    }
}
