//! `repo_map`: the definitions that the rest of the project leans on most.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::{Findings, Lines, is_sideline, within};
use crate::index::{FileId, Index, Result, Symbol, Which, words};

const DEFAULT_TOKENS: usize = 2000;
const MAX_TOKENS: usize = 12_000;
const BYTES_PER_TOKEN: usize = 4;

pub(super) fn draw(index: &Index, folder: &Path, tokens: Option<usize>) -> Findings {
    let tokens = tokens.filter(|&tokens| tokens > 0).unwrap_or(DEFAULT_TOKENS).min(MAX_TOKENS);
    let mut ranked = rank(index)?;
    ranked.retain(|(file, _)| Path::new(&index.files()[file].path).starts_with(folder));

    let mut chosen: BTreeMap<&str, BTreeMap<u32, String>> = BTreeMap::new();
    let (mut size, mut left_out) = (0, ranked.len());
    for (file, symbol) in &ranked {
        let path = index.files()[file].path.as_str();
        let headline = Lines::of(&index.text(*file)).headline(symbol);
        let entry = format!("  {headline}{}\n", within(&symbol.owner));
        size += entry.len() + if chosen.contains_key(path) { 0 } else { path.len() + 1 };
        if size > tokens * BYTES_PER_TOKEN {
            break;
        }
        chosen.entry(path).or_default().insert(symbol.line, entry);
        left_out -= 1;
    }
    let mut map = String::new();
    for (path, entries) in chosen {
        map += &format!("{path}\n{}", String::from_iter(entries.into_values()));
    }
    if left_out > 0 {
        map += &format!("[{left_out} more definitions. Give a path, or more tokens.]\n");
    }
    Ok(Some(map).filter(|map| !map.is_empty()))
}

/// Best first. A name weighs as much as the files that use it, shared among those that define it.
fn rank(index: &Index) -> Result<Vec<(FileId, Symbol)>> {
    let (mut symbols, spread) = (index.symbols(Which::All)?, index.spread()?);
    symbols.retain(|(_, symbol)| !symbol.extends);
    let keys: Vec<_> =
        symbols.iter().map(|(_, it)| words::key(&it.name).unwrap_or_default()).collect();
    let mut definers: HashMap<&str, f64> = HashMap::new();
    keys.iter().for_each(|key| *definers.entry(key).or_default() += 1.0);

    let weigh = |((file, symbol), key): ((FileId, Symbol), &String)| {
        let path = index.files()[&file].path.as_str();
        let users = f64::from(spread.get(key).copied().unwrap_or(1)) / definers[key.as_str()];
        // A lone word also turns up in comments and inside other names.
        let users = if words::is_compound(&symbol.name) { users } else { users.sqrt() };
        let bulk = f64::from(symbol.last_line.saturating_sub(symbol.line) + 2).ln();
        let is_minor = is_sideline(path) || symbol.name.starts_with('_') || symbol.owner == "tests";
        let weight = users.ln_1p() * bulk.sqrt() / f64::from(symbol.depth + 1).sqrt();
        (if is_minor { weight / 4.0 } else { weight }, path, file, symbol)
    };
    let mut weighed: Vec<_> = symbols.into_iter().zip(&keys).map(weigh).collect();
    weighed.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| (a.1, a.3.line).cmp(&(b.1, b.3.line))));
    Ok(weighed.into_iter().map(|(.., file, symbol)| (file, symbol)).collect())
}
