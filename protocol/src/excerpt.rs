//! The start and end of a text that may be too long to keep.

use std::collections::VecDeque;
use std::{fmt, io};

/// Takes any amount of output in bounded memory. Errors tend to be at the end, so that gets most
/// of the room.
#[derive(Debug, Clone)]
pub struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    limit: usize,
    total: u64,
}

impl Excerpt {
    pub fn new(limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), limit, total: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.limit / 3 - self.head.len()));
        self.head.extend(head);
        let room = self.limit - self.limit / 3;
        self.tail.extend(&rest[rest.len().saturating_sub(room)..]);
        self.tail.drain(..self.tail.len().saturating_sub(room));
    }

    /// All bytes pushed, kept or not.
    pub fn total(&self) -> u64 {
        self.total
    }
}

impl io::Write for Excerpt {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kept: Vec<u8> = self.head.iter().chain(&self.tail).copied().collect();
        let dropped = self.total - kept.len() as u64;
        if dropped == 0 {
            return f.write_str(&String::from_utf8_lossy(&kept));
        }
        let (head, tail) = kept.split_at(self.head.len());
        let (head, tail) = (String::from_utf8_lossy(head), String::from_utf8_lossy(tail));
        // The cuts may have fallen inside characters.
        let head = head.trim_end_matches(char::REPLACEMENT_CHARACTER);
        let tail = tail.trim_start_matches(char::REPLACEMENT_CHARACTER);
        write!(f, "{head}\n[{dropped} bytes left out]\n{tail}")
    }
}

/// `text`, or about `limit` bytes of its start and end.
pub fn clip(text: impl AsRef<[u8]>, limit: usize) -> String {
    let mut excerpt = Excerpt::new(limit);
    excerpt.push(text.as_ref());
    excerpt.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_split_of_the_input_gives_the_same_whole_characters() {
        let text = "中".repeat(100);
        assert_eq!(clip(&text, 300), text);
        for piece in 1..50 {
            let mut excerpt = Excerpt::new(16);
            text.as_bytes().chunks(piece).for_each(|bytes| excerpt.push(bytes));
            assert_eq!(excerpt.to_string(), "中\n[284 bytes left out]\n中中中");
        }
    }
}
