//! From the bytes that a terminal sends to what the user meant.

use std::time::Duration;

use terminput::{Event, KeyCode, KeyEvent, KeyModifiers};

const ESCAPE: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
const LONGEST_SEQUENCE: usize = 32;
/// More than a message may hold, so that a paste which was cut here is refused.
const LONGEST_PASTE: usize = 2 * super::editor::MAX_TEXT;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Key {
    Char(char),
    Ctrl(char),
    Alt(char),
    Paste(String),
    /// A whole line, from a terminal that does its own editing.
    Line(String),
    Enter,
    NewLine,
    Tab,
    BackTab,
    Esc,
    Backspace,
    WordBackspace,
    Delete,
    Left,
    Right,
    Up,
    Down,
    Home,
    End,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reading {
    Keys,
    Paste,
    Lines,
}

pub(crate) struct Decoder {
    reading: Reading,
    pending: Vec<u8>,
}

impl Decoder {
    pub(crate) fn of_keys() -> Self {
        Self { reading: Reading::Keys, pending: Vec::new() }
    }

    /// Lines that arrive together were pasted, and make one message.
    pub(crate) fn of_lines() -> Self {
        Self { reading: Reading::Lines, pending: Vec::new() }
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Vec<Key> {
        bytes.iter().filter_map(|&byte| self.push(byte)).collect()
    }

    /// How long a silence must last before [`Self::settle`] is due.
    pub(crate) fn patience(&self) -> Option<Duration> {
        match (self.reading, &self.pending[..]) {
            (Reading::Keys | Reading::Lines, []) => None,
            (Reading::Keys, [ESCAPE]) | (Reading::Lines, _) => Some(Duration::from_millis(50)),
            _ => Some(Duration::from_secs(1)),
        }
    }

    /// Nothing more came: an escape byte was the Esc key, and a paste has lost its end.
    pub(crate) fn settle(&mut self) -> Option<Key> {
        let pending = std::mem::take(&mut self.pending);
        let text = String::from_utf8_lossy(&pending).replace("\r\n", "\n").replace('\r', "\n");
        match self.reading {
            Reading::Keys => (pending == [ESCAPE]).then_some(Key::Esc),
            Reading::Lines => Some(Key::Line(text.trim_end().to_owned())),
            Reading::Paste => {
                self.reading = Reading::Keys;
                Some(Key::Paste(text))
            }
        }
    }

    fn push(&mut self, byte: u8) -> Option<Key> {
        if self.reading == Reading::Keys {
            return self.push_key(byte);
        }
        if self.pending.len() == LONGEST_PASTE {
            self.pending.remove(LONGEST_PASTE - PASTE_END.len());
        }
        self.pending.push(byte);
        let length = self.pending.strip_suffix(PASTE_END)?.len();
        self.pending.truncate(length);
        self.settle()
    }

    fn push_key(&mut self, byte: u8) -> Option<Key> {
        if byte == ESCAPE {
            let earlier = self.settle();
            self.pending.push(byte);
            return earlier;
        }
        self.pending.push(byte);
        let key = match &self.pending[..] {
            b"\n" => Some(Key::NewLine),
            b"\x08" => Some(Key::Backspace),
            PASTE_START => {
                self.reading = Reading::Paste;
                None
            }
            bytes => match Event::parse_from(bytes) {
                Ok(None) if bytes.len() < LONGEST_SEQUENCE => return None,
                Ok(Some(Event::Key(event))) => meaning(event),
                _ => None,
            },
        };
        self.pending.clear();
        key
    }
}

fn meaning(KeyEvent { code, modifiers, .. }: KeyEvent) -> Option<Key> {
    let by_word = modifiers.intersects(KeyModifiers::CTRL | KeyModifiers::ALT);
    Some(match code {
        KeyCode::Char(c) if modifiers.contains(KeyModifiers::CTRL) => Key::Ctrl(c),
        KeyCode::Char(c) if modifiers.contains(KeyModifiers::ALT) => Key::Alt(c),
        KeyCode::Char(c) => Key::Char(c),
        KeyCode::Enter if modifiers.is_empty() => Key::Enter,
        KeyCode::Enter => Key::NewLine,
        KeyCode::Tab if modifiers.is_empty() => Key::Tab,
        KeyCode::Tab => Key::BackTab,
        KeyCode::Backspace if by_word => Key::WordBackspace,
        KeyCode::Left if by_word => Key::Alt('b'),
        KeyCode::Right if by_word => Key::Alt('f'),
        KeyCode::Esc => Key::Esc,
        KeyCode::Backspace => Key::Backspace,
        KeyCode::Delete => Key::Delete,
        KeyCode::Left => Key::Left,
        KeyCode::Right => Key::Right,
        KeyCode::Up => Key::Up,
        KeyCode::Down => Key::Down,
        KeyCode::Home => Key::Home,
        KeyCode::End => Key::End,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_mean_the_same_wherever_the_bytes_are_split() {
        let bytes = "中\x1b[D\x1b\r\x1b[200~a\r\n\x1b[Ab\x1b[201~\x03\r".as_bytes();
        let paste = Key::Paste("a\n\x1b[Ab".into());
        let meant = [Key::Char('中'), Key::Left, Key::NewLine, paste, Key::Ctrl('c'), Key::Enter];
        for split in 0..bytes.len() {
            let mut decoder = Decoder::of_keys();
            let keys = [decoder.feed(&bytes[..split]), decoder.feed(&bytes[split..])];
            assert_eq!(keys.concat(), meant);
            assert_eq!(decoder.patience(), None);
        }
    }

    #[test]
    fn silence_ends_an_escape_and_a_paste_that_lost_its_end() {
        let mut decoder = Decoder::of_keys();
        assert_eq!((decoder.feed(b"\x1b"), decoder.settle()), (vec![], Some(Key::Esc)));
        assert_eq!(decoder.feed(b"\x1b[200~cut"), []);
        assert_eq!(decoder.settle(), Some(Key::Paste("cut".into())));
        assert_eq!(decoder.feed(b"\xffa"), [Key::Char('a')]);
    }
}
