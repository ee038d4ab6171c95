//! `search_code`, `repo_map` and `document_symbols`.

mod embeddings;
mod map;
mod names;
mod passages;
mod ranking;

use std::path::{Path, PathBuf};

use ganger_protocol::link::{FromWorker, ToWorker};
use ganger_protocol::tools::{DocumentSymbols, GrepCode, RepoMap, SearchCode, SearchMode};
use parking_lot::Mutex;

use self::embeddings::Embeddings;
use super::project::Project;
use super::{Failure, Outcome, fail, files, grep};
use crate::index::{Index, Language, Symbol, Syntax};
use crate::walk::SKIPPED;
use crate::{clip, link};

const MAX_BYTES: usize = 12_000;
const LINE_WIDTH: usize = 160;
const MAX_INDENT: u32 = 12;

/// `None` if nothing was found.
type Findings = Result<Option<String>, Failure>;

/// It opens the index on first need.
#[derive(Default)]
pub(super) struct Navigator(Mutex<Option<Opened>>);

struct Opened {
    index: Index,
    embeddings: Option<Embeddings>,
}

/// One search in `auto` mode, for a person.
pub(crate) fn search(root: PathBuf, shared: &Path, query: String) -> Outcome {
    let opened = Opened { index: Index::open(root.clone(), shared)?, embeddings: None };
    let navigator = Navigator(Mutex::new(Some(opened)));
    navigator.search_code(&Project::at(root), SearchCode { query, mode: None })
}

impl Navigator {
    pub(super) fn search_code(&self, project: &Project, args: SearchCode) -> Outcome {
        use SearchMode::{Auto, References, Semantic, Symbol, Text};
        let query = args.query.trim();
        if query.is_empty() {
            return fail("The query is empty.");
        }
        let modes = match args.mode.unwrap_or(Auto) {
            Auto if query.contains(' ') => vec![Text, Semantic],
            Auto => vec![Symbol, Text, Semantic],
            mode => vec![mode],
        };
        for mode in modes {
            let findings = match mode {
                Symbol => self.consult(project, |it| names::definitions(&it.index, query)),
                References => self.consult(project, |it| names::references(&it.index, query)),
                Semantic => self.consult(project, |Opened { index, embeddings }| {
                    passages::search(index, embeddings.as_mut(), query)
                }),
                Auto | Text => {
                    let pattern = format!("(?i){}", regex_syntax::escape(query));
                    grep::matches(
                        project,
                        GrepCode { pattern, path: None, glob: None, context: None },
                    )
                }
            };
            if let Some(found) = findings? {
                return Ok(found);
            }
        }
        Ok(format!("Nothing matches. {SKIPPED}"))
    }

    pub(super) fn repo_map(&self, project: &Project, args: RepoMap) -> Outcome {
        let place = project.locate(args.path.as_deref().unwrap_or("."))?;
        place.must_exist()?;
        let folder = project.relative(&place.path);
        let map = self.consult(project, |it| map::draw(&it.index, folder, args.tokens))?;
        Ok(map.unwrap_or_else(|| "No source file there defines anything.".into()))
    }

    fn consult(&self, project: &Project, ask: impl FnOnce(&mut Opened) -> Findings) -> Findings {
        let mut slot = self.0.lock();
        let opened = match &mut *slot {
            Some(opened) => opened,
            None => slot.insert(Opened::new(project)?),
        };
        opened.index.refresh()?;
        let findings = ask(opened)?;
        Ok(match opened.index.behind {
            0 => findings,
            behind => Some(format!(
                "{}[{behind} files are not indexed yet. Ask again for more, or use grep_code.]",
                findings.unwrap_or_default()
            )),
        })
    }
}

impl Opened {
    fn new(project: &Project) -> Result<Self, Failure> {
        let Some(ToWorker::Indexed { shared, can_embed }) = link::ask(&FromWorker::Index)? else {
            return fail("The task was stopped.");
        };
        let index = Index::open(project.root().to_owned(), &shared)?;
        Ok(Self { index, embeddings: can_embed.then(Embeddings::default) })
    }
}

/// This needs no index, so it also serves for a file that is ignored.
pub(super) fn document_symbols(project: &Project, args: DocumentSymbols) -> Outcome {
    let place = project.locate_to_read(&args.path)?;
    let content = files::load(&place.path).map_err(|error| place.failure(error))?;
    let parse = |language| Syntax::parse(language, &content.bytes);
    let Some(syntax) = Language::of(&place.path).and_then(parse) else {
        return fail(format!("{} cannot be parsed here. Use read_file or grep_code.", args.path));
    };
    let text = String::from_utf8_lossy(&content.bytes);
    let lines = Lines::of(&text);
    let entry = |it: &Symbol| {
        format!("{}{}\n", "  ".repeat(it.depth.min(MAX_INDENT) as usize), lines.headline(it))
    };
    let mut symbols = syntax.symbols();
    symbols.dedup_by_key(|symbol| symbol.line);
    let outline: String = symbols.iter().map(entry).collect();
    Ok(if outline.is_empty() { "[The file defines nothing.]".into() } else { clip::text(&outline) })
}

struct Lines<'a>(Vec<&'a str>);

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        Self(text.trim_start_matches('\u{FEFF}').lines().collect())
    }

    fn show(&self, number: u32) -> String {
        let line = self.0.get(number as usize - 1).map_or("", |line| line.trim());
        clip::line(line.as_bytes(), 0, LINE_WIDTH)
    }

    fn headline(&self, symbol: &Symbol) -> String {
        let line = self.show(symbol.line);
        format!("{} {}", span(symbol.line, symbol.last_line), line.trim_end_matches(" {"))
    }
}

fn span(first: u32, last: u32) -> String {
    if last > first { format!("{first}-{last}") } else { first.to_string() }
}

fn within(owner: &str) -> String {
    if owner.is_empty() { String::new() } else { format!("  [in {owner}]") }
}

/// Tests and other people's code are seldom what is looked for.
fn is_sideline(path: &str) -> bool {
    path.split(['/', '_', '.', '-']).any(|word| {
        matches!(word, "test" | "tests" | "testdata" | "spec" | "fixtures" | "benches")
            || matches!(word, "vendor" | "examples")
    })
}
