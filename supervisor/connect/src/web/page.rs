//! What a server sent, and the text in it.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use htmd::HtmlToMarkdown;
use htmd::element_handler::{Element, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{NestingDepthLimit, Options};
use url::Url;

/// Converting recurses, and a page must not be able to overflow the stack.
const MAX_DEPTH: usize = 128;

const FURNITURE: &[&str] = &[
    "head", "title", "script", "style", "noscript", "template", "svg", "img", "nav", "footer",
    "button",
];

#[derive(Debug)]
pub struct Page {
    /// After redirects.
    pub url: Url,
    /// Its `Content-Type`, in lower case.
    pub(super) kind: String,
    pub body: Vec<u8>,
}

impl Page {
    /// The main part of HTML as Markdown, and other text as it is. This blocks.
    pub fn text(&self) -> Result<String, String> {
        let (text, encoding, has_strays) = self.decoded();
        if text.contains('\0') || self.kind.starts_with("application/pdf") {
            return Err(format!("it is not text, but {}", self.kind));
        }
        let text = if self.kind.contains("html") { markdown(&text)? } else { text.into() };
        Ok(match has_strays {
            true => {
                format!("[\u{FFFD} stands for bytes that are not {}.]\n{text}", encoding.name())
            }
            false => text,
        })
    }

    /// The header names the encoding, or else in HTML a `meta` tag near the start does.
    pub(super) fn decoded(&self) -> (Cow<'_, str>, &'static Encoding, bool) {
        let encoding = charset(&self.kind).or_else(|| self.charset_in_meta()).unwrap_or(UTF_8);
        encoding.decode(&self.body)
    }

    fn charset_in_meta(&self) -> Option<&'static Encoding> {
        let start = self.kind.contains("html").then(|| &self.body[..self.body.len().min(1024)])?;
        let tree = converter().html_to_tree(&String::from_utf8_lossy(start)).ok()?;
        let named = |node: &Node| match node.attr("charset") {
            _ if node.tag_name() != Some("meta") => None,
            Some(label) => Encoding::for_label(label.as_bytes()),
            None => charset(&node.attr("http-equiv").and(node.attr("content"))?.to_lowercase()),
        };
        // A tag that could be read as ASCII is wrong if it says UTF-16.
        named(&tree.root().find(|node| named(node).is_some())?).map(Encoding::output_encoding)
    }
}

fn markdown(html: &str) -> Result<String, String> {
    let tree = converter().html_to_tree(html).map_err(|error| error.to_string())?;
    let root = tree.root();
    let title = root.find(|node| node.tag_name() == Some("title"));
    let title = title.map(|title| format!("{}\n\n", words(&title)));
    let main = main_part(&root).unwrap_or(root);
    let markdown = converter().convert(main.clone()).unwrap_or_else(|_| bare_text(&main));
    Ok(title.unwrap_or_default() + markdown.trim())
}

/// `None` if there are several to choose from.
fn main_part<'a>(root: &Node<'a>) -> Option<Node<'a>> {
    let is_main = |node: &Node| {
        (node.tag_name() == Some("main") || node.attr("role").as_deref() == Some("main"))
            && node.attr("hidden").is_none()
    };
    let count = |top: &Node| {
        let mut count = 0;
        visit(top, |node| count += usize::from(is_main(node)));
        count
    };
    root.find(is_main).filter(|main| count(main) == count(root))
}

fn charset(text: &str) -> Option<&'static Encoding> {
    let rest = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
    Encoding::for_label(rest.split(['"', '\'', ';', ' ', '/', '>']).next()?.as_bytes())
}

pub(super) fn converter() -> HtmlToMarkdown {
    let options =
        Options { nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH), ..Options::default() };
    // The library's own tables need a header row, and drop a `th` in any other.
    let builder = HtmlToMarkdown::builder().options(options).skip_tags(FURNITURE.to_vec());
    let builder = builder.add_handler(vec!["table", "thead", "tbody", "tfoot"], rows);
    builder.add_handler(vec!["tr"], row).build()
}

fn rows(handlers: &dyn Handlers, table: &Element) -> Option<HandlerResult> {
    Some(format!("\n\n{}\n\n", parts(handlers, table).join("\n")).into())
}

fn row(handlers: &dyn Handlers, row: &Element) -> Option<HandlerResult> {
    let cells = parts(handlers, row);
    // Cells of several lines are a page's layout, and not data.
    Some(match cells.iter().any(|cell| cell.contains('\n')) {
        true => cells.join("\n\n").into(),
        false => format!("| {} |", cells.join(" | ")).into(),
    })
}

/// The Markdown of each element directly in `element`.
fn parts(handlers: &dyn Handlers, element: &Element) -> Vec<String> {
    let children = element.node.children();
    let elements = children.iter().filter(|child| child.tag_name().is_some());
    let converted = elements.filter_map(|child| handlers.handle(&child, element.context));
    converted.map(|part| part.content.trim().to_owned()).collect()
}

/// For a page that is nested too deeply to convert: a line for each piece of its text.
fn bare_text(top: &Node) -> String {
    let is_furniture = |it: Node| it.tag_name().is_some_and(|tag| FURNITURE.contains(&tag));
    let mut lines = Vec::new();
    visit(top, |node| {
        if node.text().is_some() && !node.parent().is_some_and(is_furniture) {
            lines.extend(Some(words(node)).filter(|line| !line.is_empty()));
        }
    });
    lines.join("\n")
}

/// All the text under a node, on one line.
pub(super) fn words(node: &Node) -> String {
    let mut text = String::new();
    visit(node, |inner| text.extend(inner.text().as_deref()));
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A search that never succeeds is the only walk on offer that does not recurse.
fn visit(top: &Node, mut visitor: impl FnMut(&Node)) {
    top.find(|node| {
        visitor(node);
        false
    });
}
