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
    let wanted = terms(&query[..query.floor_char_boundary(MAX_QUERY)]);
    let shared: Vec<_> = items.iter().map(|item| &terms(&text(item)) & &wanted).collect();
    let mut holders = HashMap::<&str, f64>::new();
    shared.iter().flatten().for_each(|term| *holders.entry(term).or_default() += 1.0);
    let weight = |term: &String| (shared.len() as f64 / holders[term.as_str()]).ln_1p();
    let scores = shared.iter().map(|terms| terms.iter().map(weight).sum::<f64>());
    let mut scored: Vec<_> = scores.zip(items).filter(|(score, _)| *score > 0.0).collect();
    scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    scored.into_iter().map(|(_, item)| item).collect()
}

/// Stems, and for scripts that are written without spaces, each pair of characters.
fn terms(text: &str) -> BTreeSet<String> {
    let characters: Vec<_> = text.to_lowercase().chars().collect();
    let kind = |c: &char| (c.is_alphanumeric(), is_unspaced(*c));
    let mut terms = BTreeSet::new();
    for run in characters.chunk_by(|one, next| kind(one) == kind(next)) {
        match kind(&run[0]) {
            (true, true) => terms.extend(run.windows(run.len().min(2)).map(String::from_iter)),
            (true, false) => terms.extend(stem(&String::from_iter(run))),
            (false, _) => {}
        }
    }
    terms
}

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

fn stem(word: &str) -> Option<String> {
    let without = |end| word.strip_suffix(end).filter(|stem| stem.len() > 2);
    let stem = ["ing", "ed", "es", "e", "s"].into_iter().find_map(without).unwrap_or(word);
    let tells = word.len() > 1 && !FILLERS.split(' ').any(|filler| filler == word);
    tells.then(|| stem.chars().take(STEM).collect())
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
