//! Cutting code and questions into the same terms, so that "parsing" finds `parse_file`.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::iter;

use foldhash::quality::RandomState;

const LONGEST_NAME: usize = 64;

/// Calls `take` with each term of each name: its words, and if it has several, the whole.
pub(crate) fn each_term(text: &str, mut take: impl FnMut(&str)) {
    let mut term = String::new();
    names(text).for_each(|name| terms_of(name, &mut term, &mut take));
}

/// The terms of a file, each once, with spaces between.
pub(super) fn vocabulary(text: &[u8]) -> String {
    // Most of a file is repeats, which are dropped before any of it is decoded.
    let runs = text.split(|&byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && byte != b'_');
    let runs: HashSet<_, RandomState> = runs.filter(|run| run.len() > 1).collect();
    let (mut all, mut term) = (String::new(), String::new());
    let hasher = RandomState::default();
    let mut seen = HashSet::with_capacity_and_hasher(runs.len() * 2, hasher.clone());
    let mut add = |term: &str| {
        if seen.insert(hasher.hash_one(term)) {
            all.extend([term, " "]);
        }
    };
    for run in runs {
        names(&String::from_utf8_lossy(run)).for_each(|name| terms_of(name, &mut term, &mut add));
    }
    all
}

/// The one term that any file which holds `name` is sure to have, if there is one.
pub(crate) fn key(name: &str) -> Option<String> {
    let mut last = None;
    each_term(name, |term| last = Some(term.to_owned()));
    last
}

pub(crate) fn is_compound(name: &str) -> bool {
    words(name).nth(1).is_some()
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|run| run.len() > 1 && !run.as_bytes()[0].is_ascii_digit())
        .filter(|run| run.len() <= LONGEST_NAME || !run.is_ascii())
}

fn terms_of(name: &str, term: &mut String, take: &mut impl FnMut(&str)) {
    let mut count = 0;
    for word in words(name) {
        count += 1;
        take(stem(lowercase(word, term)));
    }
    if count > 1 && name.is_ascii() {
        take(lowercase(name, term));
    }
}

fn lowercase<'a>(word: &str, buffer: &'a mut String) -> &'a str {
    buffer.clear();
    if word.is_ascii() {
        let letters = word.bytes().filter(|&byte| byte != b'_');
        buffer.extend(letters.map(|byte| char::from(byte.to_ascii_lowercase())));
    } else {
        buffer.extend(word.chars().filter(|&c| c != '_').flat_map(char::to_lowercase));
    }
    buffer
}

/// `parseHTTPHeader` and `parse_http_header` both have three. So has `数据库`, which no spaces part.
fn words(mut name: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        name = name.trim_start_matches('_');
        let mut rest = name.char_indices().peekable();
        let (_, mut before) = rest.next()?;
        let mut end = name.len();
        while let Some((at, c)) = rest.next() {
            let leads_a_word = rest.peek().is_some_and(|(_, next)| next.is_lowercase());
            let hump = c.is_uppercase() && (!before.is_uppercase() || leads_a_word);
            if c == '_' || hump || is_ideograph(c) || is_ideograph(before) {
                end = at;
                break;
            }
            before = c;
        }
        let word;
        (word, name) = name.split_at(end);
        Some(word)
    })
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9FFF}')
}

/// Takes off an English ending. It need not leave a word, only the same for each form.
fn stem(word: &str) -> &str {
    let without = |ending: &&str| word.strip_suffix(*ending).filter(|stem| stem.len() >= 3);
    let endings = ["ies", "ied", "ing", "ions", "ion", "es", "ed", "s", "e", "y"];
    match word.ends_with("ss") {
        true => word,
        false => endings.iter().find_map(without).unwrap_or(word),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str) -> Vec<String> {
        let mut terms = Vec::new();
        each_term(text, |term| terms.push(term.to_owned()));
        terms
    }

    #[test]
    fn a_name_has_the_same_terms_in_any_style_and_a_word_in_any_form() {
        assert_eq!(terms("parseHTTPHeader(42)"), ["pars", "http", "header", "parsehttpheader"]);
        assert_eq!(terms("__PARSE_HTTP_HEADER"), terms("parseHTTPHeader"));
        assert_eq!(terms("parsing retries classes"), terms("parse retry class"));
        assert_eq!(terms("迁移db"), ["迁", "移", "db"]);
    }

    #[test]
    fn a_vocabulary_has_each_term_of_the_text_once() {
        let text = "fn parse_file(file) { 0xff; parsed。1。迁移 Über }";
        let vocabulary = vocabulary(text.as_bytes());
        let (mut found, mut wanted) = (Vec::from_iter(vocabulary.split_whitespace()), terms(text));
        found.sort();
        wanted.sort();
        wanted.dedup();
        assert_eq!(found, wanted);
    }
}
