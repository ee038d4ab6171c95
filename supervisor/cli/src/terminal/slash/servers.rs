//! The commands about MCP servers.

use ganger_mcp::Server;
use ganger_mcp::browser::{self, Browser};

use super::{indented, misused};
use crate::error::{Error, Result};
use crate::mcp;
use crate::screen::{Look, Tone};
use crate::terminal::app::App;

pub(super) fn mcp(app: &mut App, words: &str) -> Result<()> {
    let servers = mcp::servers(&app.context).ok_or_else(|| Error::refused(mcp::NONE))?;
    let (words, look) = (words.trim().to_owned(), app.inner_look());
    app.stoppable_errand("waiting for the server", async move {
        if let Some(name) = words.strip_prefix("restart ") {
            let server = mcp::named(&servers, name.trim())?;
            server.stop().await;
            server.settled().await;
        } else if !words.is_empty() {
            return mcp::tools(mcp::named(&servers, &words)?, look).await.map(indented);
        }
        Ok(indented(mcp::overview(&servers, look)))
    });
    Ok(())
}

pub(super) fn browser(app: &mut App, choice: &str) -> Result<()> {
    let wanted = match choice.trim() {
        "" => None,
        "own" => Some(Browser::Own(None)),
        "isolated" => Some(Browser::Isolated),
        url => Some(Browser::at(url).map_err(|_| misused("browser"))?),
    };
    let (servers, look) = (mcp::servers(&app.context), app.inner_look());
    app.errand("switching the browser", async move {
        let mut all = servers.as_ref().map_or(&[][..], |servers| servers.all()).iter();
        let server = all.find(|server| browser::is_own(server).is_some()).ok_or_else(|| {
            Error::refused("there is no browser: run `ganger mcp init-chrome`, and start again")
        })?;
        if let Some(wanted) = wanted {
            browser::switch(server, &wanted).await.map_err(Error::failed)?;
        }
        Ok(indented(standing(server, look)))
    });
    Ok(())
}

fn standing(server: &Server, look: Look) -> Vec<String> {
    let lines: &[_] = match browser::is_own(server) {
        Some(true) => &[
            (Tone::Warning, "agents use your own Chrome, and can read all that it is logged in to"),
            (Tone::Plain, "you are asked before each change to a page that is not local"),
            (Tone::Faint, "Chrome must allow it, at chrome://inspect/#remote-debugging"),
            (Tone::Faint, "/browser isolated goes back"),
        ],
        Some(false) | None => &[
            (Tone::Plain, "agents use an isolated browser"),
            (Tone::Faint, "/browser own gives them your Chrome"),
        ],
    };
    lines.iter().map(|&(tone, text)| look.paint(tone, text)).collect()
}
