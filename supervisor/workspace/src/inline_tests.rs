//! Tests that share a file with their code: Rust's `#[cfg(test)]` modules.

use std::io;
use std::ops::Range;

use crate::disk::Outlast;
use crate::error::{Result, step};
use crate::handles::{ChangeSet, Id, Tree};
use crate::node::{Entry, Kind, Node};
use crate::record::Record;
use crate::workspace::Workspace;

impl Workspace {
    /// The files in which a change set edits or removes a test module.
    pub fn touched_test_modules(&self, changes: &ChangeSet) -> Result<Vec<String>> {
        step("look for changed tests", || {
            let state = self.store.state(Tree(changes.record))?;
            let mut paths = Vec::new();
            for (path, entry) in &state.record.entries {
                let is_source =
                    entry.kind == Kind::Change && path.extension() == Some("rs".as_ref());
                if is_source && self.with_old_modules(&entry.before, &entry.after)?.is_some() {
                    paths.push(self.project.shown(path));
                }
            }
            Ok(paths)
        })
    }

    /// The tree `onto`, with the test modules of these files as they are in `from`.
    pub fn restore_test_modules(&self, onto: &Tree, from: &Tree, paths: &[String]) -> Result<Tree> {
        step("put tests back", || {
            let (state, wanted) = (self.store.state(*onto)?, self.store.state(*from)?);
            let mut record = Record { parent: *onto, ..Record::default() };
            for (path, entry) in &state.files {
                let old = wanted.files.get(path).map_or(&entry.before, |it| &it.after);
                if let Node::File(blob) = entry.after
                    && paths.contains(&self.project.shown(path))
                    && let Some(text) = self.with_old_modules(old, &entry.after)?
                {
                    let (before, after) =
                        (entry.after.clone(), self.store.write(&text, blob.mode)?);
                    record
                        .entries
                        .insert(path.clone(), Entry { before, after, kind: Kind::Change });
                }
            }
            if record.entries.is_empty() {
                return Ok(*onto);
            }
            self.store.freshen(record.entries.values())?;
            self.store.commit(Id::new(), record, Outlast::PowerCut)
        })
    }

    /// `None` if that makes no difference.
    fn with_old_modules(&self, old: &Node, new: &Node) -> io::Result<Option<Vec<u8>>> {
        let texts = self.store.text(old)?.zip(self.store.text(new)?);
        Ok(texts.and_then(|(old, new)| {
            let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
            Some(graft(&old, &new)).filter(|grafted| *grafted != new).map(String::into_bytes)
        }))
    }
}

/// `new`, with each test module of `old` in place of the module of its name, or else at the end.
fn graft(old: &str, new: &str) -> String {
    let mut text = new.to_owned();
    for module in modules(old).into_iter().filter(|module| module.is_for_tests) {
        let source = &old[module.span];
        match modules(&text).into_iter().find(|it| it.name == module.name).map(|it| it.span) {
            Some(span) => text.replace_range(span, source),
            None => text.extend(["\n", source, "\n"]),
        }
    }
    text
}

struct Module<'a> {
    name: &'a str,
    /// With its attributes.
    span: Range<usize>,
    is_for_tests: bool,
}

/// The modules at the top of a file.
fn modules(source: &str) -> Vec<Module<'_>> {
    let (mut modules, mut head, mut depth) = (Vec::new(), Vec::new(), 0_usize);
    let (mut start, mut end) = (0, 0);
    while let Some(length) = token_length(&source[end..]) {
        let token = &source[end..end + length];
        end += length;
        if token.trim().is_empty() || token.starts_with("//") || token.starts_with("/*") {
            continue;
        }
        if depth == 0 && head.is_empty() {
            start = end - length;
        }
        head.extend((depth == 0).then_some(token));
        depth = (depth + usize::from(token == "{")).saturating_sub(usize::from(token == "}"));
        let ends_inner_attribute = token == "]" && head.starts_with(&["#", "!"]);
        if depth == 0 && (token == "}" || token == ";" || ends_inner_attribute) {
            if let [.., "mod", name, _] = head[..] {
                let attributes = head.concat();
                let is_for_tests =
                    ["#[cfg(test)]", "#[cfg(all(test,"].iter().any(|it| attributes.contains(it));
                modules.push(Module { name, span: start..end, is_for_tests });
            }
            head.clear();
        }
    }
    modules
}

/// Words, comments and literals are one token each, so that no brace in them counts.
fn token_length(text: &str) -> Option<usize> {
    let through = |from: usize, end: &str| {
        text[from..].find(end).map_or(text.len(), |at| from + at + end.len())
    };
    let word = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    let unhashed = text[word..].trim_start_matches('#');
    let mut letters = text.char_indices();
    Some(match letters.next()?.1 {
        _ if text.starts_with("//") => through(2, "\n"),
        _ if text.starts_with("/*") => through(2, "*/"),
        _ if ["r", "br", "cr"].contains(&&text[..word]) && unhashed.starts_with('"') => {
            let quote = text.len() - unhashed.len();
            through(quote + 1, &format!("\"{}", &text[word..quote]))
        }
        '"' => {
            let mut is_escaped = false;
            let closing = letters.find(|&(_, c)| {
                let closes = c == '"' && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                closes
            });
            closing.map_or(text.len(), |(at, _)| at + 1)
        }
        '\'' => match (letters.next(), letters.next()) {
            (Some((_, '\\')), Some((at, c))) => through(at + c.len_utf8(), "'"),
            (_, Some((at, '\''))) => at + 1,
            // A lifetime.
            _ => 1,
        },
        first => word.max(first.len_utf8()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TESTS: &str = r##"#[cfg(test)]
#[allow(unused)]
mod tests {
    // }
    fn braces<'a>(_: &'a str) { ('}', '\'', '"', "\"}\\", r#"
}"}"#); /* } */ }
}"##;

    #[test]
    fn the_old_module_comes_back_however_it_was_silenced_and_the_code_stays_new() {
        let file = |value, tests| format!("#![no_std]\n{tests}\nconst A: u8 = {value};\n");
        let old = file(1, TESTS);
        for silenced in [
            TESTS,
            "#[cfg(test)] mod tests {}",
            "#[cfg(test)]\nmod tests;",
            &TESTS.replace("cfg(test)", "cfg(any())"),
            &format!("#[cfg(false)]\n{TESTS}"),
        ] {
            assert_eq!(graft(&old, &file(2, silenced)), file(2, TESTS));
        }
        assert_eq!(graft(&old, "fn f() {}"), format!("fn f() {{}}\n{TESTS}\n"));
    }

    #[test]
    fn other_modules_and_new_tests_are_left_alone() {
        let new = format!("mod code {{ fn new() {{}} }}\n{TESTS}");
        assert_eq!(graft("#[cfg(not(test))] mod code { fn old() {} }", &new), new);
    }
}
