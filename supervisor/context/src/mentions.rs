//! The `@words` by which a user attaches something to a message.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mention<'a> {
    /// `@image:PATH` or `@image:URL`.
    Image(&'a str),
    Clipboard,
    /// A path, or nothing special.
    Word(&'a str),
}

/// Each mention, with its place in the text. A name with spaces is written in double quotes.
pub fn find(text: &str) -> impl Iterator<Item = (Range<usize>, Mention<'_>)> {
    let in_address = |c: char| c.is_ascii_alphanumeric() || "@/._-`".contains(c);
    let starts = text.match_indices('@').filter(move |(at, _)| !text[..*at].ends_with(in_address));
    starts.filter_map(|(at, _)| {
        let after = &text[at + 1..];
        let image = after.strip_prefix("image:");
        let (name, rest) = name(image.unwrap_or(after));
        let mention = match (image, name) {
            (_, "") => return None,
            (Some(_), _) => Mention::Image(name),
            (None, "clipboard") => Mention::Clipboard,
            (None, _) => Mention::Word(name),
        };
        Some((at..text.len() - rest.len(), mention))
    })
}

/// The name at the start of `text`, without the sentence's punctuation, and what follows it.
fn name(text: &str) -> (&str, &str) {
    if let Some(quoted) = text.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
        return quoted;
    }
    let end = text.find(|c: char| c.is_whitespace() || "，。；：？！、）".contains(c));
    let word = &text[..end.unwrap_or(text.len())];
    text.split_at(word.trim_end_matches(|c| ".,;:?!)]'\"".contains(c)).len())
}

#[cfg(test)]
mod tests {
    use super::Mention::*;
    use super::*;

    #[test]
    fn mentions_end_where_the_sentence_goes_on() {
        let text = r#"看@a.rs，(@src/) me@b.test @ @image:"my shot.png" @clipboard. `@code`"#;
        let (places, mentions): (Vec<_>, Vec<_>) = find(text).unzip();
        assert_eq!(mentions, [Word("a.rs"), Word("src/"), Image("my shot.png"), Clipboard]);
        assert_eq!(&text[places[2].clone()], r#"@image:"my shot.png""#);
    }
}
