//! Values in a few words, the same on a terminal and on a page.

use std::time::Duration;

use serde_json::Value;

use crate::event::ToolStart;
use crate::usage::Usage;

/// The longest that someone else's text gets in a line of progress.
const LINE: usize = 200;

/// The start of a text, on one line.
pub fn one_line(text: &str) -> String {
    let mut characters = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
    let line: String = characters.by_ref().skip(1).take(LINE).collect();
    if characters.next().is_some() { line + "…" } else { line }
}

/// A tool call in a few words: the tool, and the argument that says most.
pub fn call(call: &ToolStart) -> String {
    const TELLING: [&str; 6] = ["command", "pattern", "query", "path", "url", "reason"];
    let argument = TELLING.iter().find_map(|name| call.args.get(name).and_then(Value::as_str));
    match (call.tool.as_str(), argument) {
        ("execute_command", Some(command)) => one_line(&format!("$ {command}")),
        (tool, argument) => one_line(&format!("{tool} {}", argument.unwrap_or_default())),
    }
}

/// Names the first few of many things: `a, b, c, d, e and 7 more`.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    first_of(names, 5)
}

/// Like [`some_of`], for about this many. One more takes less room than saying so.
/// The list is one line, even if a file's name is not.
pub fn first_of(names: &[impl AsRef<str>], few: usize) -> String {
    let shown = if names.len().saturating_sub(few) > 1 { few } else { names.len() };
    let list =
        Vec::from_iter(names[..shown].iter().map(AsRef::as_ref)).join(", ").replace('\n', "␊");
    match names.len() - shown {
        0 => list,
        more => format!("{list} and {more} more"),
    }
}

pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn tokens(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// `~` marks an estimate, and `?` a price that is not known.
pub fn cost(usage: &Usage) -> String {
    let about = if usage.estimated { "~" } else { "" };
    match usage.cost {
        Some(cost) if cost > 0.0 && cost < 0.1 => format!("{about}${cost:.4}"),
        Some(cost) => format!("{about}${cost:.2}"),
        None => "?".to_owned(),
    }
}

/// Empty where no model was called, or its price is not known.
pub fn known_cost(usage: &Usage) -> String {
    if usage.tokens() > 0 && usage.cost.is_some() { cost(usage) } else { String::new() }
}

/// Empty where no model was called.
pub fn usage(usage: &Usage) -> String {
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
    fn a_list_is_cut_only_where_that_saves_room() {
        assert_eq!(first_of(&["a", "b\nc"], 1), "a, b␊c");
        assert_eq!(first_of(&["a", "b", "c"], 1), "a and 2 more");
    }

    #[test]
    fn a_long_text_is_cut_between_characters() {
        assert_eq!(one_line(" a\n\n  b "), "a b");
        assert_eq!(one_line(&"中".repeat(LINE + 1)), "中".repeat(LINE) + "…");
    }
}
