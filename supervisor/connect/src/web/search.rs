//! The search engines, each asked in its own way for titles, links and snippets.

use htmd::node::Node;
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use serde_json::Value;
use url::Url;

use super::page::{converter, words};
use super::{Allowed, Page, Web, WebError, failed, read, target};

const DUCKDUCKGO: &str = "https://html.duckduckgo.com/html/";
const BRAVE: &str = "https://api.search.brave.com/res/v1/web/search?text_decorations=false";
const BRAVE_KEY: &str = "BRAVE_API_KEY";
const MAX_HITS: usize = 8;

#[derive(Clone)]
pub struct Engine {
    pub(super) url: Url,
    dialect: Dialect,
}

#[derive(Clone)]
enum Dialect {
    DuckDuckGo,
    Brave(HeaderValue),
    Searxng,
}

/// A title, a link and a snippet.
type Hit = [String; 3];

impl Engine {
    /// Reads the `web-search` setting. `variable` looks up a key.
    pub fn named<'a>(
        name: Option<&str>,
        variable: impl Fn(&str) -> Option<&'a String>,
    ) -> Result<Self, String> {
        let name = name.unwrap_or("duckduckgo").trim();
        let (url, dialect) = match name.to_lowercase().as_str() {
            "duckduckgo" => (Url::parse(DUCKDUCKGO), Dialect::DuckDuckGo),
            "brave" => {
                let key = variable(BRAVE_KEY).and_then(|key| key.trim().parse().ok());
                let key = key.ok_or(format!("`web-search` is brave, so set {BRAVE_KEY}"))?;
                (Url::parse(BRAVE), Dialect::Brave(key))
            }
            _ => (Url::parse(name).map(searxng_endpoint), Dialect::Searxng),
        };
        let url = url.ok().filter(|url| target(url).is_some());
        let url = url.ok_or("`web-search` must be duckduckgo, brave or a SearXNG server's URL")?;
        Ok(Self { url, dialect })
    }

    /// The `allow-net` rule that lets it be reached.
    pub fn rule(&self) -> String {
        target(&self.url).map(|target| target.to_string()).unwrap_or_default()
    }

    pub fn is_allowed(&self, allowed: &Allowed) -> bool {
        target(&self.url).is_some_and(|target| allowed.permits(&target))
    }

    fn hits(&self, page: &Page) -> Result<Vec<Hit>, WebError> {
        let (list, snippet) = match self.dialect {
            Dialect::DuckDuckGo => return duckduckgo_hits(page),
            Dialect::Brave(_) => ("/web/results", "description"),
            Dialect::Searxng => ("/results", "content"),
        };
        let answer: Value = serde_json::from_slice(&page.body)
            .map_err(|_| failed("the search engine did not answer in JSON"))?;
        let hits = answer.pointer(list).and_then(Value::as_array).into_iter().flatten();
        let text = |field: &Value| field.as_str().unwrap_or_default().to_owned();
        let hits = hits.map(|hit| ["title", "url", snippet].map(|name| text(&hit[name])));
        // SearXNG answers with an empty list even if all that it asked has failed.
        match (Vec::from_iter(hits), &answer["unresponsive_engines"]) {
            (hits, silent) if hits.is_empty() && silent.get(0).is_some() => {
                Err(failed(format!("nothing was found, but some engines did not answer: {silent}")))
            }
            (hits, _) => Ok(hits),
        }
    }
}

impl Web {
    /// No redirect is followed, since it would carry the key.
    pub async fn search(&self, engine: &Engine, query: &str) -> Result<String, WebError> {
        let (mut url, mut headers) = (engine.url.clone(), HeaderMap::new());
        url.query_pairs_mut().append_pair("q", query);
        if let Dialect::Brave(key) = &engine.dialect {
            headers.insert("x-subscription-token", key.clone());
            headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        }
        let hits = engine.hits(&read(self.get(&url, headers).await?).await?)?;
        let hits: Vec<_> = hits.iter().take(MAX_HITS).map(|hit| hit.join("\n")).collect();
        Ok(if hits.is_empty() { "Nothing was found.".into() } else { hits.join("\n\n") })
    }
}

/// `url` may be the server's home page or one of its searches, whose options are kept.
fn searxng_endpoint(mut url: Url) -> Url {
    let base = url.path().trim_end_matches('/').trim_end_matches("/search");
    url.set_path(&format!("{base}/search"));
    let options = url.query_pairs().into_owned();
    let options = Vec::from_iter(options.filter(|(name, _)| name != "q" && name != "format"));
    url.query_pairs_mut().clear().extend_pairs(options).append_pair("format", "json");
    url
}

fn duckduckgo_hits(page: &Page) -> Result<Vec<Hit>, WebError> {
    let tree = converter().html_to_tree(&page.decoded().0).map_err(failed)?;
    let root = tree.root();
    let first = root.find(|node| has_class(node, "result"));
    if first.is_none() && root.find(|node| has_class(node, "no-results")).is_none() {
        return Err(failed("DuckDuckGo refused; the user can set `web-search` to another engine"));
    }
    let hit = |result: Node| {
        let title = result.find(|node| has_class(node, "result__a"))?;
        let link = page.url.join(&title.attr("href")?).ok()?;
        // A link leads through a redirector, which is given the real one.
        let real = link.query_pairs().find(|(name, _)| name == "uddg").map(|(_, real)| real.into());
        let snippet = result.find(|node| has_class(node, "result__snippet"));
        let snippet = snippet.as_ref().map(words).unwrap_or_default();
        Some([words(&title), real.unwrap_or_else(|| link.to_string()), snippet])
    };
    let results = std::iter::successors(first, Node::next_sibling);
    Ok(results.filter(|result| !has_class(result, "result--ad")).filter_map(hit).collect())
}

fn has_class(node: &Node, class: &str) -> bool {
    node.attr("class").is_some_and(|classes| classes.split_whitespace().any(|it| it == class))
}
