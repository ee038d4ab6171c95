//! Where a name is defined, and where it is used.

use std::path::Path;

use super::{Findings, Lines, MAX_BYTES, is_sideline, span, within};
use crate::index::{FileId, Index, Language, Symbol, Syntax, Which, words};

/// Exact names, or failing those, names that contain the query.
pub(super) fn definitions(index: &Index, query: &str) -> Findings {
    let (owner, name) = split(query);
    let mut found = index.symbols(Which::Named(name))?;
    if found.is_empty() {
        found = index.symbols(Which::Containing(name))?;
    }
    if !owner.is_empty() {
        found = owned_by(owner, found, index);
    }
    found.sort_by_cached_key(|(file, symbol)| {
        let path = index.files()[file].path.as_str();
        (
            symbol.name != name,
            symbol.name.len(),
            symbol.extends,
            is_sideline(path),
            path,
            symbol.line,
        )
    });
    let (mut listing, mut left) = (String::new(), found.len());
    for symbols in found.chunk_by(|a, b| a.0 == b.0) {
        let (path, text) = (&index.files()[&symbols[0].0].path, index.text(symbols[0].0));
        let lines = Lines::of(&text);
        for (_, symbol) in symbols {
            if listing.len() >= MAX_BYTES {
                return Ok(Some(format!("{listing}[{left} more left out. Narrow the search.]\n")));
            }
            left -= 1;
            let (place, line) = (span(symbol.line, symbol.last_line), lines.show(symbol.line));
            listing += &format!("{path}:{place}: {line}{}\n", within(&symbol.owner));
        }
    }
    Ok(Some(listing).filter(|listing| !listing.is_empty()))
}

/// Those of the type or scope `owner`, or failing any, those of a file or folder of that name.
fn owned_by(owner: &str, found: Vec<(FileId, Symbol)>, index: &Index) -> Vec<(FileId, Symbol)> {
    let names_owner = |text: &str| {
        let mut words = text.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c));
        words.any(|word| word.eq_ignore_ascii_case(owner))
    };
    let (mut owned, others): (Vec<_>, _) =
        found.into_iter().partition(|it| names_owner(&it.1.owner));
    if owned.is_empty() {
        owned.extend(others.into_iter().filter(|(file, _)| names_owner(&index.files()[file].path)));
    }
    owned
}

/// By name alone: it does not know which of two things of one name is meant.
pub(super) fn references(index: &Index, query: &str) -> Findings {
    let (_, name) = split(query);
    let mut files = match words::key(name) {
        Some(term) => index.holding(&term)?,
        None => index.files().keys().copied().collect(),
    };
    let path_of = |file| index.files()[&file].path.as_str();
    files.sort_by_cached_key(|&file| (is_sideline(path_of(file)), path_of(file)));
    let mut listing = String::new();
    for (done, &file) in files.iter().enumerate() {
        let (path, text) = (path_of(file), index.text(file));
        let language = Language::of(Path::new(path)).filter(|_| text.contains(name));
        let Some(syntax) = language.and_then(|it| Syntax::parse(it, text.as_bytes())) else {
            continue;
        };
        let (symbols, lines) = (syntax.symbols(), Lines::of(&text));
        for line in syntax.uses(name) {
            if listing.len() >= MAX_BYTES {
                let left = files.len() - done;
                return Ok(Some(format!("{listing}[There is more, in up to {left} files.]\n")));
            }
            let around = symbols.iter().rfind(|it| (it.line + 1..=it.last_line).contains(&line));
            let around = within(around.map_or("", |symbol| &symbol.name));
            listing += &format!("{path}:{line}: {}{around}\n", lines.show(line));
        }
    }
    Ok(Some(listing).filter(|listing| !listing.is_empty()))
}

/// The owner and the name in `shop::Basket::total()`, `Basket.total` or `def total(self)`.
fn split(query: &str) -> (&str, &str) {
    let head = query.split('(').next().and_then(|head| head.split_whitespace().last());
    let mut parts = head.unwrap_or(query).rsplit([':', '.']).filter(|it| !it.is_empty());
    let name = parts.next().unwrap_or(query);
    (parts.next().unwrap_or(""), name)
}
