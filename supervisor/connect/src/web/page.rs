//! What a server sent, and the text in it.

use encoding_rs::{Encoding, UTF_8};
use htmd::HtmlToMarkdown;
use htmd::node::Node;
use htmd::options::{NestingDepthLimit, Options};
use url::Url;

/// Converting recurses, and a page must not be able to overflow the stack.
const MAX_DEPTH: usize = 128;

const FURNITURE: &[&str] =
    &["head", "script", "style", "noscript", "template", "svg", "img", "nav", "footer", "button"];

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
        let text = self.decoded();
        if text.contains('\0') || self.kind.starts_with("application/pdf") {
            return Err(format!("it is not text, but {}", self.kind));
        }
        if !self.kind.contains("html") {
            return Ok(text);
        }
        let tree = converter().html_to_tree(&text).map_err(|error| error.to_string())?;
        let root = tree.root();
        let main = root.find(|node| {
            node.tag_name() == Some("main") || node.attr("role").as_deref() == Some("main")
        });
        let title = root.find(|node| node.tag_name() == Some("title"));
        let title = title.map(|title| format!("{}\n\n", words(&title)));
        let markdown = converter().convert(main.unwrap_or(root)).map_err(|it| it.to_string())?;
        Ok(title.unwrap_or_default() + markdown.trim())
    }

    /// The header names the encoding, or else a `meta` tag near the start does.
    pub(super) fn decoded(&self) -> String {
        let start = String::from_utf8_lossy(&self.body[..self.body.len().min(1024)]).to_lowercase();
        let encoding = charset(&self.kind).or_else(|| charset(&start)).unwrap_or(UTF_8);
        encoding.decode(&self.body).0.into_owned()
    }
}

fn charset(text: &str) -> Option<&'static Encoding> {
    let rest = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
    Encoding::for_label(rest.split(['"', '\'', ';', ' ', '/', '>']).next()?.as_bytes())
}

pub(super) fn converter() -> HtmlToMarkdown {
    let options =
        Options { nesting_depth_limit: NestingDepthLimit::Omit(MAX_DEPTH), ..Options::default() };
    HtmlToMarkdown::builder().options(options).skip_tags(FURNITURE.to_vec()).build()
}

/// All the text under a node, on one line.
pub(super) fn words(node: &Node) -> String {
    let mut text = String::new();
    // A search that never succeeds is the only walk on offer that does not recurse.
    node.find(|inner| {
        text.extend(inner.text().as_deref());
        false
    });
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
