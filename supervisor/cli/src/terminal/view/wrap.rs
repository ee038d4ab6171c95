//! Text in several tones, broken into lines that fit.

use console::measure_text_width;
use unicode_segmentation::UnicodeSegmentation;

use crate::screen::text::harmless;
use crate::screen::{Look, Tone};

pub(crate) type Span = (Tone, String);

/// Text as it is drawn: harmless, and with no tab, whose width depends on where it stands.
pub(crate) fn drawn(text: &str) -> String {
    harmless(text).replace('\t', "    ")
}

pub(crate) fn cells(text: &str) -> usize {
    match text.as_bytes() {
        // The usual grapheme, of which a paste may hold a million.
        [b' '..=b'~'] => 1,
        _ => measure_text_width(&drawn(text)),
    }
}

pub(crate) fn painted(look: Look, spans: &[Span]) -> String {
    let runs = spans.chunk_by(|a, b| a.0 == b.0);
    let text = |run: &[Span]| run.iter().map(|(_, text)| drawn(text)).collect::<String>();
    runs.map(|run| look.paint(run[0].0, text(run))).collect()
}

/// Breaks at spaces and around wide characters, and inside a word only if no line can hold it.
pub(crate) fn wrap(spans: &[Span], width: usize) -> Vec<Vec<Span>> {
    let (mut lines, mut line, mut used) = (Vec::new(), Vec::<Span>::new(), 0);
    // Where in `line` the last word starts.
    let mut word = 0;
    let graphemes =
        spans.iter().flat_map(|(tone, text)| text.graphemes(true).map(move |it| (*tone, it)));
    for (tone, grapheme) in graphemes {
        let size = cells(grapheme);
        if matches!(grapheme, "\n" | "\r\n") || (grapheme == " " && used >= width) {
            lines.push(std::mem::take(&mut line));
            (used, word) = (0, 0);
            continue;
        }
        // Wide punctuation stays with what it follows.
        if size > 1 && grapheme.starts_with(char::is_alphanumeric) {
            word = line.len();
        }
        while used + size > width && !line.is_empty() {
            let rest = line.split_off(if word == 0 { line.len() } else { word });
            lines.push(std::mem::replace(&mut line, rest));
            (used, word) = (line.iter().map(|(_, text)| cells(text)).sum(), 0);
        }
        line.push((tone, grapheme.to_owned()));
        used += size;
        if grapheme == " " {
            word = line.len();
        }
    }
    lines.push(line);
    lines
}

/// A text after a marker, with its later lines indented to match.
pub(crate) fn hanging(look: Look, marker: (Tone, &str), (tone, text): (Tone, &str)) -> Vec<String> {
    let indent = cells(marker.1);
    let width = look.width.unwrap_or(usize::MAX).saturating_sub(indent);
    let mut margin = look.paint(marker.0, marker.1);
    let lines = wrap(&[(tone, text.to_owned())], width).into_iter();
    lines
        .map(|line| std::mem::replace(&mut margin, " ".repeat(indent)) + &painted(look, &line))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str, width: usize) -> Vec<String> {
        let lines = wrap(&[(Tone::Plain, text.into())], width);
        lines.iter().map(|line| painted(Look::default(), line).trim_end().to_owned()).collect()
    }

    #[test]
    fn lines_break_between_words_and_between_wide_characters() {
        assert_eq!(lines("one two three\nabcdefghij", 7), ["one two", "three", "abcdefg", "hij"]);
        assert_eq!(lines("修复错误。好", 8), ["修复错", "误。好"]);
        assert_eq!(lines("中a", 0), ["中", "a"]);
    }
}
