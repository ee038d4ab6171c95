//! Keeping text of any length within a cap, cut between characters and marked where it was cut.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::ops::Range;

const HEAD: usize = 10_000;
/// The larger share, because errors and summaries come last.
const TAIL: usize = 20_000;

/// The start and the end of a stream, and a count of what lay between.
#[derive(Default)]
pub(crate) struct Ends {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
}

impl Ends {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let (head, rest) = bytes.split_at(bytes.len().min(HEAD - self.head.len()));
        self.head.extend(head);
        self.tail.extend(&rest[rest.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    pub(crate) fn into_text(self) -> String {
        let Self { mut head, tail, total } = self;
        if total <= HEAD + TAIL {
            head.extend(tail);
            return String::from_utf8_lossy(&head).into_owned();
        }
        let tail = Vec::from(tail);
        let (head, tail) = (whole(&head, 0..HEAD - 1), whole(&tail, 3..TAIL));
        format!(
            "{}\n[{} bytes left out]\n{}",
            String::from_utf8_lossy(head),
            total - head.len() - tail.len(),
            String::from_utf8_lossy(tail),
        )
    }
}

impl Write for Ends {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn text(text: &str) -> String {
    let mut ends = Ends::default();
    ends.push(text.as_bytes());
    ends.into_text()
}

/// About `width` bytes of a line, including the byte at `focus`, without its line ending.
pub(crate) fn line(line: &[u8], focus: usize, width: usize) -> String {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.len() <= width {
        return String::from_utf8_lossy(line).into_owned();
    }
    let start = focus.saturating_sub(width / 2).min(line.len() - width);
    let part = String::from_utf8_lossy(whole(line, start..start + width));
    format!("{part} [clipped from a line of {} bytes]", line.len())
}

/// `range` of `bytes`, with each end moved back to the start of a character.
fn whole(bytes: &[u8], range: Range<usize>) -> &[u8] {
    let starts_a_character = |&at: &usize| bytes.get(at).is_none_or(|byte| byte & 0xC0 != 0x80);
    let back = |at: usize| (at.saturating_sub(3)..=at).rfind(starts_a_character).unwrap_or(at);
    &bytes[back(range.start)..back(range.end)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cut_splits_a_character_wherever_it_falls() {
        for padding in 0..4 {
            let pad = "x".repeat(padding);
            let text = format!("{pad}{}{pad}", "😀".repeat(20_000));
            let mut ends = Ends::default();
            text.as_bytes().chunks(4099).for_each(|chunk| ends.push(chunk));
            for clipped in [ends.into_text(), line(text.as_bytes(), 5000, 101)] {
                assert!(clipped.contains(" bytes") && !clipped.contains('\u{FFFD}'));
            }
        }
    }

    #[test]
    fn output_that_just_fits_is_kept_whole() {
        let text = "中".repeat((HEAD + TAIL) / 3);
        let mut ends = Ends::default();
        ends.push(text.as_bytes());
        assert_eq!(ends.into_text(), text);
    }
}
