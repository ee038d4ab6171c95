//! Keeping text of any length within a cap, cut between characters and marked where it was cut.

use std::ops::Range;

use ganger_protocol::excerpt::clip;

/// How much of a command's or a tool's output is kept.
pub(crate) const MAX_OUTPUT: usize = 30_000;

pub(crate) fn text(text: &str) -> String {
    clip(text, MAX_OUTPUT)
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
            let clipped = line(text.as_bytes(), 5000, 101);
            assert!(clipped.contains(" bytes") && !clipped.contains('\u{FFFD}'));
        }
    }
}
