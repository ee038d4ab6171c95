//! Which definitions a newcomer should see first: large ones that many other files use.
//!
//! Names are not resolved. Most files that say `get` or `len` mean some other one, so a plain word
//! counts only in a file that also names its type or module.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::is_sideline;
use crate::index::{FileId, Index, Language, Result, Symbol, Which, words};

/// Nothing uses `main`, yet it is where to start reading.
const USERS_OF_MAIN: f64 = 10.0;
const COMMENT_STARTS: [&str; 4] = ["//", "/*", "* ", "# "];

/// Best first. A file's definitions of one name count as one.
pub(super) fn rank(index: &Index) -> Result<Vec<(FileId, Symbol)>> {
    let definitions = definitions(index)?;
    let usage = Usage::of(index, &definitions);
    let weigh = |definition: &Definition| {
        let Definition { path, symbol, lines, .. } = definition;
        let is_test =
            [&symbol.name, &symbol.owner].iter().any(|it| matches!(it.as_str(), "test" | "tests"));
        let is_minor = is_sideline(path) || is_test || symbol.name.starts_with('_');
        let weight = (usage.users(definition) + 0.1).ln_1p() * f64::from(lines + 2).ln();
        let depth = symbol.depth.max(u32::from(!symbol.owner.is_empty()));
        weight / f64::from(depth + 1).sqrt() / if is_minor { 4.0 } else { 1.0 }
    };
    let mut weighed = Vec::from_iter(definitions.iter().map(|it| (weigh(it), it)));
    weighed.sort_by(|a, b| b.0.total_cmp(&a.0));
    // No one file may fill the map.
    let mut taken: HashMap<FileId, f64> = HashMap::new();
    for (weight, definition) in &mut weighed {
        let before = taken.entry(definition.file).or_default();
        *weight /= (1.0 + *before).powf(0.25);
        *before += 1.0;
    }
    weighed.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(weighed.into_iter().map(|(_, it)| (it.file, it.symbol.clone())).collect())
}

struct Definition<'a> {
    file: FileId,
    path: &'a str,
    symbol: Symbol,
    /// With those of its overloads, its `impl` blocks and the methods that are written outside it.
    lines: u32,
}

/// In order of path and name.
fn definitions(index: &Index) -> Result<Vec<Definition<'_>>> {
    let mut by_name: BTreeMap<_, Definition> = BTreeMap::new();
    let mut additions = Vec::new();
    for (file, symbol) in index.symbols(Which::All)? {
        let path = index.files()[&file].path.as_str();
        let lines = symbol.last_line.saturating_sub(symbol.line) + 1;
        if symbol.depth == 0 && !symbol.owner.is_empty() {
            additions.push(((path, symbol.owner.clone()), lines));
        }
        let key = (path, symbol.name.clone());
        match symbol.extends || by_name.get(&key).is_some_and(|it| it.symbol.depth <= symbol.depth)
        {
            true => additions.push((key, lines)),
            false => drop(by_name.insert(key, Definition { file, path, symbol, lines })),
        }
    }
    for (key, lines) in additions {
        by_name.entry(key).and_modify(|definition| definition.lines += lines);
    }
    Ok(by_name.into_values().collect())
}

impl Definition<'_> {
    /// The name by which other files reach it: that of its owner, or else of its module.
    fn home(&self) -> &str {
        if !self.symbol.owner.is_empty() {
            return &self.symbol.owner;
        }
        let mut parts = self.path.rsplit('/');
        let (stem, extension) = parts.next().and_then(|it| it.split_once('.')).unwrap_or_default();
        let is_of_folder = extension == "go" || matches!(stem, "mod" | "index" | "__init__");
        let module = parts.next().filter(|_| is_of_folder).unwrap_or(stem);
        module.rsplit('-').next().unwrap_or(module)
    }

    /// Whether its name alone is likely to mean it.
    fn is_distinct(&self) -> bool {
        let Symbol { name, owner, .. } = &self.symbol;
        owner.is_empty() && (name.starts_with(char::is_uppercase) || words::is_compound(name))
    }
}

#[derive(Default)]
struct Name {
    /// The files that hold it outside comments, in rising order.
    holders: Vec<FileId>,
    definers: usize,
}

struct Usage<'a>(HashMap<&'a str, Name, foldhash::fast::RandomState>);

impl<'a> Usage<'a> {
    /// Reads the files, because the index tells neither letter case nor comments from code.
    fn of(index: &Index, definitions: &'a [Definition]) -> Self {
        let mut names: HashMap<_, Name, _> = HashMap::default();
        for definition in definitions {
            names.entry(definition.symbol.name.as_str()).or_default().definers += 1;
            names.entry(definition.home()).or_default();
        }
        let is_parsed = |path: &str| Language::of(Path::new(path)) != Some(Language::Plain);
        let parsed = index.files().iter().filter(|(_, file)| is_parsed(&file.path));
        let mut files = Vec::from_iter(parsed.map(|(id, _)| *id));
        files.sort_unstable();
        for file in files {
            for word in words_of_code(&index.text(file)) {
                if let Some(name) = names.get_mut(word) {
                    name.holders.push(file);
                }
            }
        }
        Self(names)
    }

    /// About how many other files use it.
    fn users(&self, definition: &Definition) -> f64 {
        if definition.symbol.name == "main" {
            return USERS_OF_MAIN / self.0["main"].definers as f64;
        }
        let (name, home) = (&self.0[definition.symbol.name.as_str()], &self.0[definition.home()]);
        let mut lists = [&name.holders, &home.holders];
        lists.sort_by_key(|list| list.len());
        let is_in_both =
            |&file: &&FileId| *file != definition.file && lists[1].binary_search(file).is_ok();
        let likely = lists[0].iter().filter(is_in_both).count();
        let possible = name.holders.len().saturating_sub(likely + name.definers);
        let possible = if definition.is_distinct() { possible } else { 0 };
        let definers = name.definers as f64;
        likely as f64 / definers.sqrt() + possible as f64 / definers
    }
}

fn words_of_code(text: &str) -> HashSet<&str, foldhash::fast::RandomState> {
    let is_code = |line: &&str| !COMMENT_STARTS.iter().any(|start| line.starts_with(start));
    let lines = text.lines().map(str::trim_start).filter(is_code);
    lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_')).collect()
}
