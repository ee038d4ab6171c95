//! Colours for code. One rough lexer serves every language, so there is no grammar to load.

use super::wrap::Span;
use crate::commands::diff;
use crate::screen::Tone;

const KEYWORDS: &str = "False None True and as async await break case catch class const continue \
    def default defer do done elif else enum esac except export extends false fi finally fn for \
    from func function if impl import in interface is lambda let loop match mod mut new nil not \
    null or package private pub public raise return self static struct switch then this throw \
    trait true try type use var void where while with yield";

/// One line of code, in the language that its fence names.
pub(crate) fn highlight(language: &str, line: &str) -> Vec<Span> {
    let comment = match language {
        "diff" | "patch" => return vec![(diff::tone(line), line.to_owned())],
        "" | "text" | "txt" | "console" | "markdown" | "md" => {
            return vec![(Tone::Plain, line.to_owned())];
        }
        "python" | "py" | "sh" | "bash" | "shell" | "zsh" | "ruby" | "rb" | "yaml" | "yml"
        | "toml" | "make" | "makefile" | "dockerfile" | "r" | "perl" | "elixir" | "nix" => "#",
        "sql" | "lua" | "haskell" => "--",
        _ => "//",
    };
    let (mut spans, mut rest) = (Vec::new(), line);
    while let Some(first) = rest.chars().next() {
        let (tone, length) = match first {
            _ if rest.starts_with(comment) => (Tone::Faint, rest.len()),
            // A lifetime has no closing quote.
            '\'' if matches!(language, "rust" | "rs") => (Tone::Plain, 1),
            '"' | '\'' | '`' => quoted(rest, first).map_or((Tone::Plain, 1), |it| (Tone::Good, it)),
            _ if is_in_word(first) => word(rest),
            _ => (Tone::Plain, first.len_utf8()),
        };
        spans.push((tone, rest[..length].to_owned()));
        rest = &rest[length..];
    }
    spans
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn word(code: &str) -> (Tone, usize) {
    let (word, rest) = code.split_at(code.find(|c| !is_in_word(c)).unwrap_or(code.len()));
    let tone = match word {
        _ if word.starts_with(|c: char| c.is_ascii_digit()) => Tone::Warning,
        _ if KEYWORDS.split(' ').any(|keyword| keyword == word) => Tone::Keyword,
        _ if rest.starts_with('(') => Tone::Accent,
        _ => Tone::Plain,
    };
    (tone, word.len())
}

/// The length of the string that `code` starts with, if it ends on this line.
fn quoted(code: &str, quote: char) -> Option<usize> {
    let mut escaped = false;
    let end = code[1..].find(|c| {
        let closes = c == quote && !escaped;
        escaped = c == '\\' && !escaped;
        closes
    });
    end.map(|end| end + 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_mark_inside_a_string_is_part_of_it() {
        let mut spans = highlight("py", r##"return f("#\"", 2) # 好"##);
        spans.retain(|(tone, _)| *tone != Tone::Plain);
        let (tones, texts): (Vec<_>, Vec<_>) = spans.into_iter().unzip();
        assert_eq!(texts, ["return", "f", r##""#\"""##, "2", "# 好"]);
        assert_eq!(tones, [Tone::Keyword, Tone::Accent, Tone::Good, Tone::Warning, Tone::Faint]);
    }
}
