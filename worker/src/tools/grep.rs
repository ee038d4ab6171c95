//! `grep_code`, on ripgrep's searcher.

use std::io;
use std::path::Path;

use ganger_protocol::tools::GrepCode;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::DirEntry;

use super::project::Project;
use super::{Failure, Outcome};
use crate::clip;
use crate::walk::{self, Found, Glob, SKIPPED};

const LINES_PER_FILE: usize = 200;
const LINE_WIDTH: usize = 300;
const MAX_CONTEXT: usize = 50;
const LONGEST_LINE: usize = 32 << 20;

pub(super) fn grep_code(project: &Project, args: GrepCode) -> Outcome {
    Ok(matches(project, args)?.unwrap_or_else(|| format!("No line matches. {SKIPPED}")))
}

pub(super) fn matches(project: &Project, args: GrepCode) -> Result<Option<String>, Failure> {
    let place = project.locate_to_read(args.path.as_deref().unwrap_or("."))?;
    place.must_exist()?;
    let glob = args.glob.as_deref().filter(|glob| !glob.is_empty()).map(Glob::new).transpose()?;
    let wanted = |path: &Path| {
        let within = path.strip_prefix(&place.path).unwrap_or(path);
        glob.as_ref().is_none_or(|glob| glob.takes(&[within, project.relative(path)]))
    };
    let matcher = RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(&args.pattern)?;
    let context = args.context.unwrap_or(0).min(MAX_CONTEXT);
    let mut searchers = SearcherBuilder::new();
    searchers.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(LONGEST_LINE));
    searchers.before_context(context).after_context(context);

    let found = walk::gather(&place.path, || {
        let (mut searcher, matcher) = (searchers.build(), matcher.clone());
        move |entry: &DirEntry| {
            if !entry.file_type()?.is_file() || !wanted(entry.path()) {
                return None;
            }
            let found = Found { lines: Vec::new(), more: 0 };
            let mut hits = Hits { name: project.relative(entry.path()), matcher: &matcher, found };
            if let Err(error) = searcher.search_path(&matcher, entry.path(), &mut hits) {
                hits.found.lines.push(format!("[{} was skipped: {error}]", hits.name.display()));
            }
            Some(hits.found).filter(|found| !found.lines.is_empty())
        }
    });
    Ok(found)
}

/// Writes one file's matches as `path:12:text`, and the lines around them as `path-13-text`.
struct Hits<'a> {
    name: &'a Path,
    matcher: &'a RegexMatcher,
    found: Found,
}

impl Hits<'_> {
    fn add(&mut self, mark: char, number: Option<u64>, line: &[u8]) -> io::Result<bool> {
        if self.found.lines.len() == LINES_PER_FILE {
            self.found.more += 1;
            return Ok(true);
        }
        let first_match = (line.len() > LINE_WIDTH).then(|| self.matcher.find(line).ok()?);
        let text = clip::line(line, first_match.flatten().map_or(0, |at| at.start()), LINE_WIDTH);
        let (name, number) = (self.name.display(), number.unwrap_or(0));
        self.found.lines.push(format!("{name}{mark}{number}{mark}{text}"));
        Ok(true)
    }
}

impl Sink for Hits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        self.add(':', line.line_number(), line.bytes())
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        self.add('-', line.line_number(), line.bytes())
    }
}
