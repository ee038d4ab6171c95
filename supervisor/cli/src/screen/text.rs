//! Turning values, and other people's text, into words for a terminal.

use std::time::Duration;

use ganger_protocol::event::ToolStart;
use ganger_protocol::usage::Usage;
use serde_json::Value;

/// The longest that someone else's text gets in a line of progress.
const LINE: usize = 200;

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

/// The start of a text, on one line.
pub(crate) fn one_line(text: &str) -> String {
    let mut characters = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
    let line: String = characters.by_ref().skip(1).take(LINE).collect();
    if characters.next().is_some() { line + "…" } else { line }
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

/// A tool call in a few words: the tool, and the argument that says most.
pub(crate) fn call(call: &ToolStart) -> String {
    const TELLING: [&str; 6] = ["command", "pattern", "query", "path", "url", "reason"];
    let argument = TELLING.iter().find_map(|name| call.args.get(name).and_then(Value::as_str));
    match (call.tool.as_str(), argument) {
        ("execute_command", Some(command)) => one_line(&format!("$ {command}")),
        (tool, argument) => one_line(&format!("{tool} {}", argument.unwrap_or_default())),
    }
}

pub(crate) fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub(crate) fn some_of(items: &[String], few: usize) -> String {
    match items.split_at_checked(few) {
        Some((first, rest @ [_, _, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

pub(crate) fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub(crate) fn age(age: Duration) -> String {
    match age.as_secs() {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m", seconds / 60),
        seconds @ 3600..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub(crate) fn tokens(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// `~` marks an estimate, and `?` a price that is not known.
pub(crate) fn cost(usage: &Usage) -> String {
    let about = if usage.estimated { "~" } else { "" };
    match usage.cost {
        Some(cost) if cost > 0.0 && cost < 0.1 => format!("{about}${cost:.4}"),
        Some(cost) => format!("{about}${cost:.2}"),
        None => "?".to_owned(),
    }
}

/// Empty where no model was called, or its price is not known.
pub(crate) fn known_cost(usage: &Usage) -> String {
    if usage.tokens() > 0 && usage.cost.is_some() { cost(usage) } else { String::new() }
}

/// Empty where no model was called.
pub(crate) fn usage(usage: &Usage) -> String {
    if *usage == Usage::default() {
        return String::new();
    }
    let about = if usage.estimated { "about " } else { "" };
    let (read, written) = (usage.input.saturating_add(usage.cache_write), usage.output);
    let mut text = format!("{about}{} tokens in, {} out", tokens(read), tokens(written));
    if usage.cache_read > 0 {
        text += &format!(", {} cached", tokens(usage.cache_read));
    }
    if usage.cost.is_some() { format!("{text}, {}", cost(usage)) } else { text }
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
    fn a_long_text_is_cut_between_characters() {
        assert_eq!(one_line(" a\n\n  b "), "a b");
        assert_eq!(one_line(&"中".repeat(LINE + 1)), "中".repeat(LINE) + "…");
    }

    #[test]
    fn a_tail_is_what_a_terminal_would_have_been_left_with() {
        assert_eq!(tail("one\n\x1b[31mtwo\x1b[0m\r\n10%\r100%\n\n", 2), ["two", "100%"]);
    }
}
