//! `semantic` search. The index picks the likely files, and BM25 ranks the passages in them.

use std::collections::{BTreeSet, HashMap};

use super::embeddings::Embeddings;
use super::{Findings, Lines, is_sideline, span};
use crate::index::{FileId, Index, Result, Symbol, Which, words};

const MAX_TERMS: usize = 32;
const LIKELY_FILES: usize = 200;
const PASSAGE_LINES: std::ops::RangeInclusive<usize> = 3..=60;
/// How many of the best passages are ranked again by meaning.
const EMBEDDED: usize = 256;
const SHOWN: usize = 10;
const LINES_SHOWN: usize = 4;

struct Passage<'a> {
    path: &'a str,
    first_line: u32,
    text: String,
    score: f64,
}

/// Each term of the query, with how rare it is.
struct Query(Vec<(String, f64)>);

pub(super) fn search(index: &Index, embeddings: Option<&mut Embeddings>, text: &str) -> Findings {
    let (query, files) = likely_files(index, text)?;
    let mut passages = Vec::new();
    // With embeddings, a passage may answer the query without sharing a word with it.
    for (file, _) in files.iter().filter(|(_, score)| *score > 0.0 || embeddings.is_some()) {
        passages.extend(passages_of(index, *file)?);
    }
    let sizes = passages.iter().map(|passage| passage.text.len());
    let usual_size = sizes.sum::<usize>() as f64 / passages.len() as f64;
    for passage in &mut passages {
        let text = format!("{}\n{}", passage.path, passage.text);
        passage.score = query.score(&text, passage.text.len() as f64 / usual_size);
        passage.score /= if is_sideline(passage.path) { 1.5 } else { 1.0 };
    }
    sort(&mut passages);
    passages.truncate(EMBEDDED);

    let mut listing = String::new();
    if let Some(Err(why)) = embeddings.map(|it| rank_by_meaning(&mut passages, it, text)) {
        listing = format!("[Ranked by words alone: {}]\n", why.into_text());
    }
    let best = passages.iter().take(SHOWN).filter(|passage| passage.score > 0.0);
    listing.extend(best.map(|passage| passage.show(&query)));
    Ok(Some(listing).filter(|listing| !listing.is_empty()))
}

fn likely_files(index: &Index, text: &str) -> Result<(Query, Vec<(FileId, f64)>)> {
    let mut terms = BTreeSet::new();
    words::each_term(text, |term| terms.extend((terms.len() < MAX_TERMS).then(|| term.to_owned())));
    let (files, mut query) = (index.files(), Vec::new());
    let mut scores: HashMap<FileId, f64> = HashMap::new();
    for term in terms {
        let holders = index.holding(&term)?;
        let rarity = ((files.len() as f64 + 1.0) / (holders.len() as f64 + 0.5)).ln();
        for file in holders {
            // A long file holds more terms by chance.
            *scores.entry(file).or_default() += rarity / f64::from(files[&file].size + 1000).ln();
        }
        query.push((term, rarity));
    }
    let mut ranked = Vec::from_iter(files.keys().map(|id| (*id, scores.remove(id).unwrap_or(0.0))));
    ranked
        .sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| files[&a.0].path.cmp(&files[&b.0].path)));
    ranked.truncate(LIKELY_FILES);
    Ok((Query(query), ranked))
}

/// Cuts where a definition ends, so that a comment stays with what follows it.
fn passages_of(index: &Index, file: FileId) -> Result<Vec<Passage<'_>>> {
    let symbols = index.symbols(Which::In(file))?;
    let is_field = |it: &Symbol| it.depth > 0 && it.last_line == it.line;
    let wholes = symbols.iter().filter(|(_, it)| !is_field(it));
    let ends: BTreeSet<_> = wholes.map(|(_, symbol)| symbol.last_line).collect();
    let path = index.files()[&file].path.as_str();
    let (mut passages, mut length) = (Vec::new(), 0);
    for (number, line) in (1..).zip(index.text(file).lines()) {
        if length == 0 && !line.trim().is_empty() {
            passages.push(Passage { path, first_line: number, text: String::new(), score: 0.0 });
        } else if length == 0 {
            continue;
        }
        passages.last_mut().expect("one was begun").text.extend([line, "\n"]);
        length += 1;
        if length == *PASSAGE_LINES.end()
            || PASSAGE_LINES.contains(&length) && ends.contains(&number)
        {
            length = 0;
        }
    }
    Ok(passages)
}

/// Joins the order by words and the order by meaning, by reciprocal rank.
fn rank_by_meaning(
    passages: &mut [Passage],
    embeddings: &mut Embeddings,
    query: &str,
) -> Result<()> {
    let texts = passages.iter().map(|passage| format!("{}\n{}", passage.path, passage.text));
    let likeness = embeddings.likeness(query, texts.collect())?;
    let share = |rank: usize| 1.0 / (rank as f64 + 60.0);
    for (rank, (passage, own)) in passages.iter_mut().zip(&likeness).enumerate() {
        let by_words = if passage.score > 0.0 { share(rank) } else { share(EMBEDDED) };
        passage.score = by_words + share(likeness.iter().filter(|&other| other > own).count());
    }
    sort(passages);
    Ok(())
}

fn sort(passages: &mut [Passage]) {
    passages.sort_by(|a, b| b.score.total_cmp(&a.score));
}

impl Query {
    /// BM25, with its usual constants. `size` is 1 for a text of the usual size.
    fn score(&self, text: &str, size: f64) -> f64 {
        let mut counts = vec![0.0; self.0.len()];
        words::each_term(text, |term| {
            if let Some(at) = self.0.iter().position(|(wanted, _)| wanted == term) {
                counts[at] += 1.0;
            }
        });
        let damping = 1.2 * (0.25 + 0.75 * size);
        self.0.iter().zip(counts).map(|((_, rarity), n)| rarity * n / (n + damping)).sum()
    }
}

impl Passage<'_> {
    /// Its place, and the lines that bear most on the query.
    fn show(&self, query: &Query) -> String {
        let lines = Lines::of(&self.text);
        let mut best = Vec::from_iter((1..).zip(lines.0.iter().map(|it| query.score(it, 1.0))));
        if best.iter().any(|(_, score)| *score > 0.0) {
            best.retain(|(_, score)| *score > 0.0);
        }
        best.sort_by(|a, b| b.1.total_cmp(&a.1));
        let numbers: BTreeSet<u32> = best.iter().take(LINES_SHOWN).map(|best| best.0).collect();
        let before = self.first_line - 1;
        let shown = numbers.iter().map(|&at| format!("  {}: {}\n", before + at, lines.show(at)));
        let place = span(self.first_line, before + lines.0.len() as u32);
        format!("{}:{place}\n{}", self.path, String::from_iter(shown))
    }
}
