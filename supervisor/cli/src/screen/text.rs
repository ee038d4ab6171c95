//! Turning values, and other people's text, into words for a terminal.

use std::time::Duration;

pub(crate) use ganger_protocol::wording::*;

/// Text that a terminal shows and does not obey. Control characters become their pictures.
pub(crate) fn harmless(text: &str) -> String {
    let shown = |c: char| match c {
        '\n' | '\t' => c,
        '\0'..' ' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER),
        // The last two ranges turn the order of what follows around.
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            char::REPLACEMENT_CHARACTER
        }
        _ => c,
    };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}

pub(crate) fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// The last lines of what a command printed, without its colours.
pub(crate) fn tail(output: &str, lines: usize) -> Vec<String> {
    let plain = console::strip_ansi_codes(output);
    let all: Vec<_> = plain.trim_end().lines().collect();
    // Of a line that redrew itself, only the last drawing was meant to stay.
    let drawn = |line: &&str| line.trim_end().rsplit('\r').next().unwrap_or_default().to_owned();
    all[all.len().saturating_sub(lines)..].iter().map(drawn).collect()
}

pub(crate) fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn age(age: Duration) -> String {
    match age.as_secs() {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m", seconds / 60),
        seconds @ 3600..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_obeys_gets_through() {
        let hostile = "a\x1b]52;c;eA==\x07\rb\u{9b}2J\u{202e}\r\n\t中";
        assert_eq!(harmless(hostile), "a␛]52;c;eA==␇␍b\u{fffd}2J\u{fffd}\n\t中");
    }

    #[test]
    fn a_tail_is_what_a_terminal_would_have_been_left_with() {
        assert_eq!(tail("one\n\x1b[31mtwo\x1b[0m\r\n10%\r100%\n\n", 2), ["two", "100%"]);
    }
}
