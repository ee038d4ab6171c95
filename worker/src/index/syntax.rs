//! Parsing one file, for what it defines and for where it uses a name.

use std::iter::successors;
use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::allocator;
use super::language::{Language, Role};

/// Recovering from errors can take a parser far longer than the size of a file suggests.
const PATIENCE: Duration = Duration::from_secs(10);
/// The fields that lead from a definition towards its name, in order of preference.
const WAY_TO_NAME: [&str; 6] = ["name", "declarator", "left", "property", "key", "type"];

/// A definition. Lines count from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Symbol {
    pub(crate) name: String,
    /// The name of the definition that holds it, or nothing.
    pub(crate) owner: String,
    pub(crate) depth: u32,
    /// The line of its name.
    pub(crate) line: u32,
    pub(crate) last_line: u32,
    /// It only adds to what the name stands for, as an `impl` does.
    pub(crate) extends: bool,
}

pub(crate) struct Syntax<'a> {
    language: Language,
    text: &'a [u8],
    tree: Tree,
    /// The grammar's ids for [`WAY_TO_NAME`], which it is slow to look up.
    way: Vec<u16>,
}

impl<'a> Syntax<'a> {
    pub(crate) fn parse(language: Language, text: &'a [u8]) -> Option<Self> {
        allocator::install();
        let mut parser = Parser::new();
        let grammar = language.grammar()?;
        parser.set_language(&grammar).ok()?;
        let deadline = Instant::now() + PATIENCE;
        let mut in_time =
            |_: &ParseState| if Instant::now() < deadline { Continue(()) } else { Break(()) };
        let options = ParseOptions::new().progress_callback(&mut in_time);
        let mut from = |offset: usize, _| text.get(offset..).unwrap_or_default();
        let tree = parser.parse_with_options(&mut from, None, Some(options))?;
        let way = WAY_TO_NAME.iter().filter_map(|name| grammar.field_id_for_name(name));
        Some(Self { language, text, tree, way: way.map(u16::from).collect() })
    }

    /// In the order of the file.
    pub(crate) fn symbols(&self) -> Vec<Symbol> {
        let mut symbols: Vec<Symbol> = Vec::new();
        // Where each open scope ends, and its place in `symbols`.
        let mut scopes: Vec<(usize, usize)> = Vec::new();
        let mut cursor = self.tree.walk();
        loop {
            let node = cursor.node();
            let role = node.is_named().then(|| self.language.role(node.kind())).flatten();
            let mut role = role.filter(|&role| self.applies(role, node));
            if role.is_some_and(|role| role != Role::Skipped) {
                scopes.retain(|&(end, _)| end > node.start_byte());
                let owner = scopes.last().map_or("", |&(_, at)| &symbols[at].name);
                match self.symbol(node, owner, scopes.len()) {
                    Some(symbol) => {
                        scopes.push((node.end_byte(), symbols.len()));
                        symbols.push(symbol);
                    }
                    None => role = None,
                }
            }
            let is_open = match role {
                None | Some(Role::Scope | Role::ScopeWithBody | Role::Extension) => true,
                Some(Role::Item | Role::ItemIfFunction | Role::Skipped) => false,
                Some(Role::ScopeIfObject) => node
                    .child_by_field_name("value")
                    .is_some_and(|value| matches!(value.kind(), "object" | "class")),
            };
            if is_open && cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return symbols;
                }
            }
        }
    }

    /// The lines on which `name` is a whole name: not part of one, of a comment or of a string.
    pub(crate) fn uses(&self, name: &str) -> Vec<u32> {
        let is_in_a_name = |at: usize| {
            self.text.get(at).is_some_and(|it| it.is_ascii_alphanumeric() || *it == b'_')
        };
        let line = |start: usize| {
            let range = start..start + name.len();
            let node = self.tree.root_node().descendant_for_byte_range(range.start, range.end)?;
            let is_use = match node.kind() {
                // The body of a C macro is not parsed.
                "preproc_arg" => ![start - 1, range.end].into_iter().any(is_in_a_name),
                kind => kind.contains("identifier") && node.byte_range() == range,
            };
            let breaks = || memchr::memchr_iter(b'\n', &self.text[node.start_byte()..start]);
            is_use.then(|| (node.start_position().row + breaks().count()) as u32 + 1)
        };
        let mut lines: Vec<_> =
            memchr::memmem::find_iter(self.text, name).filter_map(line).collect();
        lines.dedup();
        lines
    }

    fn symbol(&self, node: Node, owner: &str, depth: usize) -> Option<Symbol> {
        let name = self.way_to_name(node).skip(1).last()?;
        if name.named_child_count() > 1 || name.kind().ends_with("pattern") || name.is_missing() {
            return None;
        }
        let end = node.end_position();
        Some(Symbol {
            name: String::from_utf8_lossy(&self.text[name.byte_range()]).into_owned(),
            owner: owner.to_owned(),
            depth: depth as u32,
            line: name.start_position().row as u32 + 1,
            last_line: end.row as u32 + u32::from(end.column > 0),
            extends: self.language.role(node.kind()) == Some(Role::Extension),
        })
    }

    fn applies(&self, role: Role, node: Node) -> bool {
        match role {
            Role::Item | Role::Scope | Role::ScopeIfObject | Role::Extension | Role::Skipped => {
                true
            }
            Role::ScopeWithBody => node.child_by_field_name("body").is_some(),
            Role::ItemIfFunction => {
                let values = ["right", "value"].map(|field| node.child_by_field_name(field));
                let mut parts = self.way_to_name(node).chain(values.into_iter().flatten());
                parts.any(|part| part.kind().contains("function"))
            }
        }
    }

    fn way_to_name<'t>(&self, definition: Node<'t>) -> impl Iterator<Item = Node<'t>> {
        successors(Some(definition), |node| match node.kind() {
            "reference_declarator" | "parenthesized_declarator" => node.named_child(0),
            _ => self.way.iter().find_map(|&field| node.child_by_field_id(field)),
        })
    }
}
