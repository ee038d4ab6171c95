//! The run page: one HTML document with no outside assets. The templates escape all that they are
//! given, so text from models and files stays text.

mod chapter;
mod graph;
mod story;
mod timeline;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ganger_protocol::wording;
use ganger_runtime::Runtime;
use ganger_store::RunDir;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use self::story::Story;
use crate::overview::Overview;
use crate::{Error, State};

const STYLE: &str = include_str!("page/style.css");

/// Swaps in a fresh body until the run has ended. What the reader has opened stays open.
const REFRESH: &str = "
(async () => {
  while (document.body.hasAttribute('data-live')) {
    await new Promise(wake => setTimeout(wake, 1000));
    const reply = await fetch(location.href).catch(() => null);
    if (!reply?.ok || !getSelection().isCollapsed) continue;
    const fresh = new DOMParser().parseFromString(await reply.text(), 'text/html');
    for (const { id } of document.querySelectorAll('details[open]')) fresh.getElementById(id)?.setAttribute('open', '');
    const across = [...document.querySelectorAll('.graph')].map(graph => graph.scrollLeft);
    document.body.replaceWith(fresh.body);
    document.querySelectorAll('.graph').forEach((graph, n) => graph.scrollLeft = across[n]);
  }
})();
";

/// Whether a page keeps up with its run, which takes a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    File,
    Served,
}

/// This blocks.
pub fn of_run(runtime: &Runtime, run: &RunDir, delivery: Delivery) -> Result<String, Error> {
    let story = Story::read(run)?;
    let kept = runtime.kept(run);
    let patch = |id| match &kept {
        Ok(kept) => kept.diff(Some(id)).map_err(|why| why.to_string()),
        Err(why) => Err(why.to_string()),
    };
    let body = html! {
        (heading(&story))
        @if !story.tasks.is_empty() {
            h2 { "Graph" }
            (graph::draw(&story))
        }
        h2 { "Timeline" }
        (timeline::draw(&story))
        h2 { "Tasks" }
        @for (number, task) in story.tasks.iter().enumerate() {
            (chapter::of_task(number, task, task.has_changes().then(|| patch(&task.task.id))))
        }
        (chapter::of_the_rest(&story.rest))
    };
    let Overview { title, state, .. } = &story.overview;
    Ok(document(title, delivery == Delivery::Served && *state == State::Running, &body))
}

/// `query` is what each link needs in order to be let in.
pub(crate) fn of_runs(runs: &[Overview], query: &str) -> String {
    let body = html! {
        h1 { "Runs" }
        @if runs.is_empty() { p.faint { "This project has no runs yet." } }
        table {
            @for run in runs {
                tr {
                    td { (badge(run.state)) }
                    td { a href={ "/runs/" (run.id) "?" (query) } { (run.title) } }
                    td.faint { (run.id) }
                    td.faint { @if let Some(end) = &run.end { (wording::known_cost(&end.usage)) } }
                }
            }
        }
    };
    document("Runs", true, &body)
}

fn document(title: &str, live: bool, body: &Markup) -> String {
    let mut policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:".to_owned();
    if live {
        let hash = STANDARD.encode(Sha256::digest(REFRESH));
        policy += &format!("; connect-src 'self'; script-src 'sha256-{hash}'");
    }
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="referrer" content="no-referrer";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) " · ganger" }
                style { (PreEscaped(STYLE)) }
            }
            body data-live[live] {
                (body)
                @if live { script { (PreEscaped(REFRESH)) } }
            }
        }
    };
    page.into_string()
}

fn heading(story: &Story) -> Markup {
    let Overview { id, title, state, end, time, .. } = &story.overview;
    let ended = story.tasks.iter().filter(|task| task.end.is_some()).count();
    let facts = [
        format!("{ended} of {} tasks ended", story.tasks.len()),
        wording::duration(story.length),
        wording::usage(&story.usage),
        time.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        id.clone(),
    ];
    html! {
        h1 { (badge(*state)) " " (title) }
        ul.facts { @for fact in facts.iter().filter(|fact| !fact.is_empty()) { li { (fact) } } }
        @if let Some(end) = end {
            p { (end.judgement.message) }
            @if !end.text.trim().is_empty() { (chapter::block(&end.text)) }
            @for hint in &end.hints { p.faint { (hint) } }
        }
    }
}

fn badge(state: State) -> Markup {
    html! { span.badge.(state) { (state) } }
}
