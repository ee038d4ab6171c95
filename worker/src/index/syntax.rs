//! Parsing one file, and finding where it uses a name.

use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Range, Tree};

use super::language::Language;
use super::{allocator, decorations};

/// Recovering from errors can take a parser far longer than the size of a file suggests.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Syntax<'a> {
    pub(super) language: Language,
    pub(super) text: &'a [u8],
    pub(super) tree: Tree,
    deadline: Instant,
}

impl<'a> Syntax<'a> {
    pub(crate) fn parse(language: Language, text: &'a [u8]) -> Option<Self> {
        allocator::install();
        let deadline = Instant::now() + PATIENCE;
        let plain =
            if language.has_preprocessor() { decorations::without(text) } else { text.into() };
        Some(Self { language, text, tree: parse(language, &plain, &[], deadline)?, deadline })
    }

    /// What stands between the brackets that `node` starts and ends with, as if it were a file.
    pub(super) fn parse_inside(&self, node: Node) -> Option<Tree> {
        let mut inside = node.range();
        (inside.start_byte, inside.end_byte) = (inside.start_byte + 1, inside.end_byte - 1);
        inside.start_point.column += 1;
        parse(self.language, self.text, &[inside], self.deadline)
    }

    /// The lines on which `name` is a whole name: not part of one, of a comment or of a string.
    pub(crate) fn uses(&self, name: &str) -> Vec<u32> {
        let is_in_a_name = |at: usize| {
            self.text.get(at).is_some_and(|it| it.is_ascii_alphanumeric() || *it == b'_')
        };
        let line = |start: usize| {
            let range = start..start + name.len();
            let node = self.tree.root_node().descendant_for_byte_range(range.start, range.end)?;
            // A C macro's body is not parsed, and a decoration lies between nodes.
            let is_unparsed = node.kind() == "preproc_arg"
                || self.language.has_preprocessor() && node.child_count() > 0;
            let is_use = match is_unparsed {
                true => ![start.wrapping_sub(1), range.end].into_iter().any(is_in_a_name),
                false => node.kind().contains("identifier") && node.byte_range() == range,
            };
            let breaks = || memchr::memchr_iter(b'\n', &self.text[node.start_byte()..start]);
            is_use.then(|| (node.start_position().row + breaks().count()) as u32 + 1)
        };
        let mut lines: Vec<_> =
            memchr::memmem::find_iter(self.text, name).filter_map(line).collect();
        lines.dedup();
        lines
    }
}

/// All of `text` if there are no `parts`.
fn parse(language: Language, text: &[u8], parts: &[Range], deadline: Instant) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()?).ok()?;
    parser.set_included_ranges(parts).ok()?;
    let mut in_time =
        |_: &ParseState| if Instant::now() < deadline { Continue(()) } else { Break(()) };
    let options = ParseOptions::new().progress_callback(&mut in_time);
    let mut from = |offset: usize, _| text.get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut from, None, Some(options))
}
