//! Ranks a few thousand short texts by the words that they share with a query.

use std::collections::{BTreeSet, HashMap};

/// Words match if they start alike, as `deploy` and `deployments` do.
const STEM: usize = 6;
const MAX_QUERY: usize = 16 << 10;

const FILLERS: &str = "a about all also an and any are as at be but by can do does for from has \
    have how i if in into is it its me my no not of on or our please should so that the their then \
    there these this to was we what when where which who why will with you your";

/// The items that share a word with `query`, best first. A rare word counts for more.
pub(crate) fn ranked<T>(items: Vec<T>, query: &str, text: impl Fn(&T) -> String) -> Vec<T> {
    let wanted = terms(&query[..query.floor_char_boundary(MAX_QUERY)], |_| true);
    let shared_with = |item| terms(&text(item), |term| wanted.contains(term));
    let shared: Vec<_> = items.iter().map(shared_with).collect();
    let mut holders = HashMap::<&str, f64>::new();
    shared.iter().flatten().for_each(|term| *holders.entry(term).or_default() += 1.0);
    let weight = |term: &String| (shared.len() as f64 / holders[term.as_str()]).ln_1p();
    let scores = shared.iter().map(|terms| terms.iter().map(weight).sum::<f64>());
    let mut scored: Vec<_> = scores.zip(items).filter(|(score, _)| *score > 0.0).collect();
    scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    scored.into_iter().map(|(_, item)| item).collect()
}

/// Those that are wanted of its stems, and for scripts that are written without spaces, of its
/// pairs of characters.
fn terms(text: &str, is_wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let (text, mut terms) = (text.to_lowercase(), BTreeSet::new());
    for word in text.split(|c: char| !c.is_alphanumeric() || is_unspaced(c)) {
        if word.len() > 1 && is_wanted(stem(word)) && !FILLERS.split(' ').any(|it| it == word) {
            terms.insert(stem(word).to_owned());
        }
    }
    for run in text.split(|c: char| !is_unspaced(c) || !c.is_alphanumeric()) {
        let run = Vec::from_iter(run.chars());
        let pairs = run.windows(run.len().clamp(1, 2)).map(String::from_iter);
        terms.extend(pairs.filter(|pair| is_wanted(pair)));
    }
    terms
}

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

fn stem(word: &str) -> &str {
    let without = |end| word.strip_suffix(end).filter(|stem| stem.len() > 2);
    let stem = ["ing", "ed", "es", "e", "s"].into_iter().find_map(without).unwrap_or(word);
    stem.char_indices().nth(STEM).map_or(stem, |(end, _)| &stem[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_and_chinese_match_and_fillers_do_not() {
        let facts = ["The tests need Redis", "Deployments need a test", "周二用Flyway迁移数据库"];
        let found = |query| ranked(facts.to_vec(), query, |fact| fact.to_string());
        assert_eq!(found("Testing before we deploy"), [facts[1], facts[0]]);
        assert_eq!(found("数据库什么时候迁移？"), [facts[2]]);
        assert_eq!(found("flyway"), [facts[2]]);
        assert_eq!(found("What is the time?"), [""; 0]);
    }
}
