//! What a parsed file defines. What is local to a function is left out.

use std::iter::successors;
use std::num::NonZeroU16;

use memchr::memmem;
use tree_sitter::{Node, Tree, TreeCursor};

use super::language::{Language, Role};
use super::syntax::Syntax;

/// The fields that lead from a definition towards its name, in order of preference.
const WAY_TO_NAME: [&str; 5] = ["name", "declarator", "left", "property", "key"];
/// A Rust macro's body with none of these is data, on which the parser would only stumble.
const ITEM_WORDS: [&str; 8] =
    ["fn ", "struct ", "enum ", "trait ", "type ", "const ", "static ", "macro_rules!"];
/// A JavaScript function that is passed to one of these holds a module.
const WRAPPERS: [&str; 4] = ["define", "$", "jQuery", "ready"];
const MAX_NESTED_MACROS: usize = 4;

/// A definition. Lines count from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Symbol {
    pub(crate) name: String,
    /// The name of what it is a member of, or nothing.
    pub(crate) owner: String,
    pub(crate) depth: u32,
    /// The line of its name.
    pub(crate) line: u32,
    pub(crate) last_line: u32,
    /// It only adds to what the name stands for, as an `impl` does.
    pub(crate) extends: bool,
}

impl Syntax<'_> {
    /// In the order of the file.
    pub(crate) fn symbols(&self) -> Vec<Symbol> {
        let grammar = self.tree.language();
        // A Rust `impl` goes by the name of its type.
        let fields =
            WAY_TO_NAME.into_iter().chain((self.language == Language::Rust).then_some("type"));
        let way = fields.filter_map(|name| grammar.field_id_for_name(name)).collect();
        let mut finder = Finder { syntax: self, way, symbols: Vec::new(), scopes: Vec::new() };
        finder.search(&self.tree, 0);
        finder.symbols
    }
}

struct Finder<'a> {
    syntax: &'a Syntax<'a>,
    /// The grammar's ids for [`WAY_TO_NAME`], which it is slow to look up.
    way: Vec<NonZeroU16>,
    symbols: Vec<Symbol>,
    /// Where each open scope ends, and its place in `symbols`.
    scopes: Vec<(usize, usize)>,
}

impl Finder<'_> {
    /// `macros` is the number of those around the tree.
    fn search(&mut self, tree: &Tree, macros: usize) {
        let mut cursor = tree.walk();
        loop {
            let node = cursor.node();
            let is_open = match self.role(&cursor) {
                None => true,
                Some(Role::Skipped | Role::SkippedIfCallback) => false,
                Some(Role::Tokens) => {
                    self.search_macro(node, macros + 1);
                    false
                }
                Some(Role::Method) => {
                    if self.define(node, Role::Method) {
                        self.define_fields(node);
                    }
                    false
                }
                Some(role) => !self.define(node, role) || has_members(node, role),
            };
            if is_open && cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
            }
        }
    }

    fn search_macro(&mut self, body: Node, macros: usize) {
        // No item starts with a string, as the many thousands of `link!("a.dll" fn …)` do.
        if macros <= MAX_NESTED_MACROS
            && !self.bytes(body).starts_with(b"(\"")
            && ITEM_WORDS.iter().any(|word| self.has_keyword(body, word))
            && let Some(tree) = self.syntax.parse_inside(body)
        {
            self.search(&tree, macros);
        }
    }

    /// Not in a string, a comment or a longer name, nor as in `'static` and `*const`.
    fn has_keyword(&self, body: Node, word: &str) -> bool {
        memmem::find_iter(self.bytes(body), word).any(|at| {
            // The word's last character is no part of its token.
            let (start, end) = (body.start_byte() + at, body.start_byte() + at + word.len() - 1);
            let token = body.descendant_for_byte_range(start, end);
            token.is_some_and(|it| it.byte_range() == (start..end))
                && !matches!(self.syntax.text[..start].last(), Some(b'\'' | b'*'))
        })
    }

    /// That of the cursor's node, if it meets the role's condition.
    fn role(&self, cursor: &TreeCursor) -> Option<Role> {
        let node = cursor.node();
        let role = node.is_named().then(|| self.syntax.language.role(node.kind()))??;
        let applies = match role {
            Role::ScopeWithBody => node.child_by_field_name("body").is_some(),
            Role::ItemIfFunction => value(node).is_some_and(|it| it.kind().contains("function")),
            Role::ItemIfName => cursor.field_name() == Some("name"),
            Role::ScopeIfObject => !value(node).is_some_and(|it| self.is_import(it)),
            Role::SkippedIfCallback => self.is_callback(node),
            _ => true,
        };
        applies.then_some(role)
    }

    fn is_import(&self, value: Node) -> bool {
        self.bytes(value).starts_with(b"require(")
    }

    fn is_callback(&self, function: Node) -> bool {
        let Some(arguments) = function.parent().filter(|it| it.kind() == "arguments") else {
            return false;
        };
        let callee = arguments.parent().and_then(|call| call.child_by_field_name("function"));
        !callee.is_some_and(|callee| {
            let name = self.bytes(callee.child_by_field_name("property").unwrap_or(callee));
            // UMD passes its module to a function that is written in place.
            matches!(callee.kind(), "function_expression" | "parenthesized_expression")
                || WRAPPERS.iter().any(|wrapper| wrapper.as_bytes() == name)
        })
    }

    /// Those of `method`, which has just been defined.
    fn define_fields(&mut self, method: Node) {
        let part = match (self.syntax.language, self.symbols.last().map(|it| it.name.as_str())) {
            (Language::Python, Some("__init__")) => "body",
            (_, Some("constructor")) => "parameters",
            _ => return,
        };
        let Some(part) = method.child_by_field_name(part) else { return };
        // They belong to the class, not to the method.
        self.scopes.pop();
        for child in part.named_children(&mut part.walk()) {
            if let Some(name) = self.field_name(child) {
                self.define(name, Role::ItemIfName);
            }
        }
    }

    /// The `total` of the statement `self.total = 0`, and of the parameter `private total: number`.
    fn field_name<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        let first = node.child(0)?;
        match first.kind() {
            "accessibility_modifier" | "override_modifier" | "readonly" => {
                node.child_by_field_name("pattern")
            }
            "assignment" => {
                let target = first.child_by_field_name("left")?;
                let is_own = self.bytes(target.child_by_field_name("object")?) == b"self";
                target.child_by_field_name("attribute").filter(|_| is_own)
            }
            _ => None,
        }
    }

    /// Adds a symbol for each name that `node` defines. False if there is none.
    fn define(&mut self, node: Node, role: Role) -> bool {
        self.scopes.retain(|&(end, _)| end > node.start_byte());
        let (first, end) = (self.symbols.len(), node.end_position());
        for start in if role == Role::ItemIfName { vec![node] } else { self.starts_of_names(node) }
        {
            let name = self.way_to_name(start).last().unwrap_or(start);
            if name.named_child_count() > 1 || name.kind().ends_with("pattern") || name.is_missing()
            {
                continue;
            }
            let around = || Some(self.symbols[self.scopes.last()?.1].name.clone());
            let owner = self.written_owner(node, start).map(|it| self.text(it)).or_else(around);
            self.symbols.push(Symbol {
                name: self.text(name),
                owner: owner.unwrap_or_default(),
                depth: self.scopes.len() as u32,
                line: name.start_position().row as u32 + 1,
                last_line: end.row as u32 + u32::from(end.column > 0),
                extends: role == Role::Extension,
            });
        }
        let has_any = self.symbols.len() > first;
        self.scopes.extend(has_any.then_some((node.end_byte(), first)));
        has_any
    }

    /// There are several in `int width, height;` and in `LOW, HIGH = 1, 2`.
    fn starts_of_names<'t>(&self, definition: Node<'t>) -> Vec<Node<'t>> {
        let first = |&field: &NonZeroU16| Some((field, definition.child_by_field_id(field.get())?));
        let Some((field, first)) = self.way.iter().find_map(first) else { return Vec::new() };
        let mut cursor = definition.walk();
        if first.kind() == "pattern_list" {
            return first.named_children(&mut cursor).collect();
        }
        let is_exports = self.bytes(first) == b"module.exports";
        match is_exports.then(|| value(definition)?.child_by_field_name("name")).flatten() {
            Some(function) => vec![function],
            None => {
                definition.children_by_field_id(field, &mut cursor).filter(Node::is_named).collect()
            }
        }
    }

    fn way_to_name<'t>(&self, start: Node<'t>) -> impl Iterator<Item = Node<'t>> {
        successors(Some(start), |node| match node.kind() {
            "reference_declarator" | "parenthesized_declarator" => node.named_child(0),
            "type" | "generic_type" => node.named_child(0),
            "pointer_type" if self.syntax.language == Language::Go => node.named_child(0),
            _ => self.way.iter().find_map(|field| node.child_by_field_id(field.get())),
        })
    }

    /// The `Cart` of `Cart::pay` in C++, and of `(c *Cart) Pay` in Go.
    fn written_owner<'t>(&self, definition: Node<'t>, start: Node<'t>) -> Option<Node<'t>> {
        let owner = match self.syntax.language {
            Language::Go => definition
                .child_by_field_name("receiver")?
                .named_child(0)?
                .child_by_field_name("type"),
            Language::Cpp => {
                self.way_to_name(start).filter_map(|it| it.child_by_field_name("scope")).last()
            }
            _ => None,
        };
        self.way_to_name(owner?).last()
    }

    fn bytes(&self, node: Node) -> &[u8] {
        &self.syntax.text[node.byte_range()]
    }

    fn text(&self, node: Node) -> String {
        String::from_utf8_lossy(self.bytes(node)).into_owned()
    }
}

fn has_members(definition: Node, role: Role) -> bool {
    match role {
        Role::Scope | Role::ScopeWithBody | Role::Extension => true,
        Role::ScopeIfObject | Role::ItemIfFunction => value(definition).is_some_and(|value| {
            // `base => class extends base {}` is a mixin.
            let is_mixin = value.child_by_field_name("body").is_some_and(|it| it.kind() == "class");
            is_mixin || matches!(value.kind(), "object" | "class")
        }),
        _ => false,
    }
}

/// What is assigned, without any `as const` or `satisfies T`.
fn value(node: Node) -> Option<Node> {
    let written = node.child_by_field_name("value").or_else(|| node.child_by_field_name("right"));
    let is_cast = |it: &Node| matches!(it.kind(), "as_expression" | "satisfies_expression");
    successors(written, |cast| cast.named_child(0)).find(|it| !is_cast(it))
}
