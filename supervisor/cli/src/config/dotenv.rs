//! A project's `.env`, which is mostly written for other programs.
//!
//! The usual crates fill in `$NAME` from the environment, by which a cloned project could pass
//! off the user's key as its own, and they lose the rest of a file to one stray quote.

use std::collections::BTreeMap;

/// Past this, a value stops growing by references to others.
const MAX_EXPANDED: usize = 64 * 1024;

/// What bytes that are not text, or are UTF-16 in a file that is not, have been read as.
const STRAYS: [char; 2] = ['\0', char::REPLACEMENT_CHARACTER];

pub(super) struct Dotenv {
    pub(super) variables: BTreeMap<String, String>,
    /// The names of those that are left out, because they are not written as text.
    pub(super) garbled: Vec<String>,
}

/// A line that is no assignment is passed over.
pub(super) fn parse(text: &str) -> Dotenv {
    // Joining files leaves a byte order mark where each began.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{FEFF}', "");
    let (mut variables, mut garbled) = (BTreeMap::new(), Vec::new());
    let mut rest = text.as_str();
    while !rest.is_empty() {
        if let Some((name, after)) = assignment(rest) {
            let (value, after) = value(after, &variables);
            match value.contains(STRAYS) {
                true => garbled.push(name),
                false => drop(variables.insert(name, value)),
            }
            rest = after;
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next);
    }
    Dotenv { variables, garbled }
}

/// The name that the first line assigns to, and all that follows its `=`.
fn assignment(text: &str) -> Option<(String, &str)> {
    let (before, _) = text.split('\n').next()?.split_once('=')?;
    let name = before.replace(STRAYS, "");
    let name = name.trim();
    let name = name.strip_prefix("export ").unwrap_or(name).trim_start();
    let plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    plain.then(|| (name.to_owned(), &text[before.len() + 1..]))
}

/// The value that `text` starts with, and what follows it.
fn value<'a>(text: &'a str, earlier: &BTreeMap<String, String>) -> (String, &'a str) {
    if let Some((value, after)) = quoted(text, '\'') {
        (value.to_owned(), after)
    } else if let Some((value, after)) = quoted(text, '"') {
        (expand(&unescape(value), earlier), after)
    } else {
        let line = text.split('\n').next().unwrap_or_default();
        let comment = [" #", "\t#"].iter().filter_map(|mark| line.find(mark)).min();
        (expand(line[..comment.unwrap_or(line.len())].trim(), earlier), text)
    }
}

/// Quotes may span lines. One that closes in mid-line belongs to something else.
fn quoted(text: &str, quote: char) -> Option<(&str, &str)> {
    let inner = text.trim_start_matches([' ', '\t']).strip_prefix(quote)?;
    let mut escaped = false;
    let end = inner.find(|c| {
        let closes = c == quote && !escaped;
        escaped = c == '\\' && quote == '"' && !escaped;
        closes
    })?;
    let after = inner[end + 1..].trim_start_matches([' ', '\t']);
    (after.is_empty() || after.starts_with(['\n', '#'])).then(|| (&inner[..end], after))
}

fn unescape(text: &str) -> String {
    let parts = text.split(r"\\").map(|part| part.replace(r"\n", "\n").replace(r#"\""#, "\""));
    parts.collect::<Vec<_>>().join(r"\")
}

/// Fills in each `${NAME}` that an earlier line of the same file set.
fn expand(text: &str, earlier: &BTreeMap<String, String>) -> String {
    let mut parts = text.split("${");
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').and_then(|(name, after)| Some((earlier.get(name)?, after))) {
            Some((value, after)) if expanded.len() + value.len() <= MAX_EXPANDED => {
                expanded.extend([value, after]);
            }
            _ => expanded.extend(["${", part]),
        }
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_as_people_write_them() {
        for (text, value) in [
            ("B=0\rA=1\r", "1"),
            ("  export A = two words  # why\r\n", "two words"),
            ("A=# no comment", "# no comment"),
            ("A= # only a comment", ""),
            ("A='${B} \\n # kept' # dropped", "${B} \\n # kept"),
            ("A=\"one\r\nB=two\\n\\\"\\\\\"", "one\nB=two\n\"\\"),
            ("B=db\nA=postgres://${B}/x", "postgres://db/x"),
            ("B=0\n\u{FEFF}A=1", "1"),
            ("A=1\nA=2\n#A=3", "2"),
        ] {
            assert_eq!(parse(text).variables["A"], value, "{text:?}");
        }
    }

    #[test]
    fn the_lines_of_other_programs_hide_nothing() {
        for line in ["[section]", "NAME=O'Brien", "OPEN=\"never closed", "if [ a = b ]; then"] {
            assert_eq!(parse(&format!("{line}\nA=\"1\"\n")).variables["A"], "1", "{line}");
        }
    }

    #[test]
    fn the_environment_is_never_filled_in() {
        assert!(std::env::var("PATH").is_ok());
        assert_eq!(parse("A=${PATH} $PATH").variables["A"], "${PATH} $PATH");
    }

    #[test]
    fn references_cannot_double_a_value_for_ever() {
        let text = format!("A=x\n{}", "A=${A}${A}\n".repeat(100));
        assert!(parse(&text).variables["A"].len() < 2 * MAX_EXPANDED);
    }
}
