//! What could follow: a command, its argument, or a path after `@`.

use std::path::{Component, Path};

use ignore::WalkBuilder;

use crate::here::Here;
use crate::terminal::slash::{self, COMMANDS};

const MOST_OFFERS: usize = 50;
/// Each key walks the folder again, so in a large project it sees only a part.
const MOST_WALKED: usize = 5000;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Offer {
    pub(crate) text: String,
    pub(crate) about: String,
}

/// The offers for the last word of `typed`, and where that word starts.
pub(super) fn offers(typed: &str, here: &Here) -> (usize, Vec<Offer>) {
    let word = typed.rsplit(char::is_whitespace).next().unwrap_or_default();
    let start = typed.len() - word.len();
    let mut offers = match (word.strip_prefix('@'), slash::split(typed)) {
        (Some(path), _) => paths(path, &here.project),
        (_, Some(_)) if start == 0 => {
            let offer = |it: &slash::Command| Offer {
                text: format!("/{} ", it.name),
                about: it.help.into(),
            };
            COMMANDS.iter().map(offer).filter(|offer| offer.text.starts_with(word)).collect()
        }
        (_, Some((name, argument))) if argument == word => {
            let mut all = slash::arguments(name, here);
            all.retain(|offer| offer.text.starts_with(word));
            all
        }
        _ => Vec::new(),
    };
    offers.truncate(MOST_OFFERS);
    (start, offers)
}

/// The folder's own entries come first, then deeper ones whose names match.
fn paths(typed: &str, project: &Path) -> Vec<Offer> {
    let (folder, name) = typed.rsplit_once('/').unwrap_or(("", typed));
    if !Path::new(typed).components().all(|part| matches!(part, Component::Normal(_))) {
        return Vec::new();
    }
    let name = name.to_lowercase();
    let walk = |depth| {
        let mut walk = WalkBuilder::new(project.join(folder));
        walk.max_depth(depth).hidden(!name.starts_with('.')).require_git(false);
        walk.filter_entry(|entry| entry.file_name() != ".git")
            .build()
            .flatten()
            .skip(1)
            .take(MOST_WALKED)
    };
    let deeper = (!name.is_empty()).then(|| walk(None).filter(|entry| entry.depth() > 1));
    let found = walk(Some(1)).chain(deeper.into_iter().flatten()).filter_map(|entry| {
        let at = entry.file_name().to_string_lossy().to_lowercase().find(&name)?;
        let path = entry.path().strip_prefix(project).ok()?.to_str()?;
        let text = match entry.file_type()?.is_dir() {
            _ if path.contains(' ') => format!("@\"{path}\" "),
            true => format!("@{path}/"),
            false => format!("@{path} "),
        };
        Some((at > 0, entry.depth(), text))
    });
    let mut found: Vec<_> = found.collect();
    found.sort();
    found.into_iter().map(|(.., text)| Offer { text, about: String::new() }).collect()
}
