//! `repo_map`: the definitions that the rest of the project leans on most.

use std::collections::BTreeMap;
use std::path::Path;

use super::ranking::rank;
use super::{Findings, Lines, within};
use crate::index::Index;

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
