//! What is particular to Chrome DevTools MCP: its set-up, and care in the user's own browser.

use ganger_runtime::pipeline::ToolUse;
use reqwest::Url;
use serde_json::{Value, json};

use crate::Server;
use crate::config::Transport;
use crate::offer::Action;

/// What its entry is called.
pub const NAME: &str = "chrome-devtools";
const PACKAGE: &str = "chrome-devtools-mcp";
/// Pinned, since the flags and the list of pages are read here.
const VERSION: &str = "1.17.0";

/// Its flags, without dashes and in lower case, that join a browser which is running.
const JOINING: &[&str] = &["autoconnect", "browserurl", "u", "wsendpoint", "w", "wsheaders"];
/// Those that choose a profile for one which it starts.
const PROFILE: &[&str] = &["isolated", "userdatadir"];
/// Those that choose which one it starts.
const BINARY: &[&str] = &["executablepath", "e", "channel"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Browser {
    /// A new one, with an empty profile.
    Isolated,
    /// The user's, with all its logins: at a debugging URL, or else wherever Chrome says it is.
    Own(Option<String>),
}

impl Browser {
    pub fn at(url: &str) -> Result<Self, &'static str> {
        match Url::parse(url) {
            Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => {
                Ok(Self::Own(Some(url.into())))
            }
            _ => Err("give Chrome's debugging URL, such as http://127.0.0.1:9222"),
        }
    }

    fn flag(&self) -> String {
        match self {
            Self::Isolated => "--isolated".into(),
            Self::Own(None) => "--auto-connect".into(),
            Self::Own(Some(url)) => format!("--browser-url={url}"),
        }
    }

    /// An entry for `mcpServers`, which opens no `file:` URL and reports nothing to Google.
    /// `more` are further flags.
    pub fn entry(&self, more: &[String]) -> Value {
        let package = format!("{PACKAGE}@{VERSION}");
        let args = [
            "-y",
            &package,
            &self.flag(),
            "--no-file-navigations",
            "--no-usage-statistics",
            "--no-performance-crux",
        ];
        json!({
            "command": "npx",
            "args": args.map(String::from).iter().chain(more).collect::<Vec<_>>(),
            "env": {"CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1"},
            // In a project, npx would obey its `.npmrc` and prefer its `node_modules`.
            "cwd": "${HOME}",
        })
    }
}

/// Whether the server drives the user's own browser. `None` if it drives none.
pub fn is_own(server: &Server) -> Option<bool> {
    let Transport::Stdio(program) = server.config().ok()?.transport else { return None };
    let (_, flags) = split(&program.words)?;
    Some(flags.iter().any(|word| is_among(word, JOINING)))
}

/// Ends the server, whose next start is in `browser`. Its file is left as it is.
pub async fn switch(server: &Server, browser: &Browser) -> Result<(), String> {
    let mut config = server.declared()?;
    if let Transport::Stdio(program) = &mut config.transport {
        program.words = switched(&program.words, browser).ok_or("it drives no browser")?;
    }
    server.reconfigure(config).await;
    Ok(())
}

fn switched(words: &[String], browser: &Browser) -> Option<Vec<String>> {
    let (launcher, flags) = split(words)?;
    let unwanted = match browser {
        Browser::Own(None) if flags.iter().any(|word| is_among(word, JOINING)) => {
            return Some(words.to_vec());
        }
        Browser::Own(_) => [JOINING, PROFILE, BINARY].concat(),
        Browser::Isolated => [JOINING, PROFILE].concat(),
    };
    // A flag's value may be a word of its own.
    let with_values = flags.chunk_by(|_, next| !next.starts_with('-'));
    let kept = with_values.filter(|flag| !is_among(&flag[0], &unwanted)).flatten();
    Some(launcher.iter().chain(kept).cloned().chain([browser.flag()]).collect())
}

/// A command line up to the server's name, and the server's own flags.
fn split(words: &[String]) -> Option<(&[String], &[String])> {
    Some(words.split_at(words.iter().position(|word| word.contains(PACKAGE))? + 1))
}

fn is_among(word: &str, flags: &[&str]) -> bool {
    let name = word.split('=').next().unwrap_or_default().replace('-', "").to_lowercase();
    word.starts_with('-') && flags.contains(&name.as_str())
}

/// Why a person must see a call that is not read-only, whatever has been allowed. No list could
/// name every bank, so in the user's own browser each page is sensitive unless it is local.
pub(crate) async fn caution(server: &Server, call: &ToolUse) -> Option<String> {
    is_own(server).filter(|own| *own)?;
    // These are not marked as read-only because they can write a file.
    let looks = ["__take_snapshot", "__take_screenshot"].iter().any(|it| call.tool.ends_with(it));
    if looks && call.args["filePath"].is_null() {
        return None;
    }
    let mut urls = Vec::from_iter(call.args["url"].as_str().map(String::from));
    if !call.tool.ends_with("__new_page") {
        let pages = list_pages(server).await.unwrap_or_default();
        urls.push(url_of(&pages, &call.args["pageId"]).unwrap_or("an unknown page").into());
    }
    let sensitive = urls.into_iter().find(|url| !is_local(url))?;
    Some(format!("{} acts on {sensitive} in your own browser", call.tool))
}

async fn list_pages(server: &Server) -> Result<String, String> {
    let list = Action::Call("list_pages".into());
    Ok(server.session().await?.perform(&list, Default::default()).await?.text)
}

/// Pages are listed as `ID: URL` or `ID: TITLE (URL)`, with labels after. A page chooses its title.
fn url_of<'a>(pages: &'a str, id: &Value) -> Option<&'a str> {
    let mut listed =
        pages.rsplit_once("## Pages\n")?.1.lines().filter_map(|it| it.split_once(": "));
    let (_, page) = match id {
        Value::Null => listed.rfind(|(_, page)| page.ends_with(" [selected]")),
        _ => listed.find(|(number, _)| number.parse::<Value>().is_ok_and(|it| it == *id)),
    }?;
    match page.rsplit_once(" (") {
        Some((_, rest)) => rest.split(' ').next()?.strip_suffix(')'),
        None => page.split(' ').next(),
    }
}

fn is_local(url: &str) -> bool {
    let local = |url: Url| {
        matches!(url.scheme(), "http" | "https")
            && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    };
    url == "about:blank" || Url::parse(url).is_ok_and(local)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_replaces_only_the_flags_that_choose_the_browser() {
        let switch = |line: &str, browser| {
            let words: Vec<_> = line.split(' ').map(String::from).collect();
            switched(&words, &browser).unwrap().join(" ")
        };
        assert_eq!(
            switch("npx -y chrome-devtools-mcp --isolated -e /bin/c --slim", Browser::Own(None)),
            "npx -y chrome-devtools-mcp --slim --auto-connect"
        );
        let joined = "chrome-devtools-mcp --browserUrl http://localhost:1 --slim";
        assert_eq!(switch(joined, Browser::Isolated), "chrome-devtools-mcp --slim --isolated");
        assert_eq!(switch(joined, Browser::Own(None)), joined);
    }

    #[test]
    fn a_title_cannot_make_a_page_local() {
        let pages = "## Pages\n1: about:blank\n2: App (http://localhost:3000/a_(b)) [selected]\n\
            3: x (http://localhost/) [selected] (https://bank.test/)\n4: http://localhost.test/";
        let local = |id: Value| url_of(pages, &id).is_some_and(is_local);
        let ids = [json!(1), json!(2), json!(null), json!(3), json!(4), json!(5), json!("1")];
        assert_eq!(ids.map(local), [true, true, true, false, false, false, false]);
    }
}
