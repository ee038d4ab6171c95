//! The commands about the conversation, and about other sessions.

use std::fs::File;
use std::io::Write;
use std::mem;

use ganger_protocol::event::Kind;
use ganger_runtime::thread::{Footing, Past, Room, Thread};
use jiff::Timestamp;

use super::{indented, remark};
use crate::commands::cost;
use crate::error::{Error, Result};
use crate::screen::table::{Table, plain};
use crate::screen::{Tone, text};
use crate::terminal::app::App;

const LISTED_SESSIONS: usize = 30;
const BAR: u64 = 30;

pub(super) fn context(app: &mut App, _: &str) -> Result<()> {
    let (thread, context, look) = (app.thread.clone(), app.context.clone(), app.inner_look());
    app.errand("measuring", async move {
        let Room { window, parts } = thread.room(&context).await?;
        let free = window.saturating_sub(parts.iter().map(|(_, tokens)| tokens).sum());
        let row = |tone, (name, tokens): (&str, u64)| {
            let bar = "█".repeat((tokens * BAR).div_ceil(window.max(1)).min(BAR) as usize);
            vec![plain(name), plain(text::tokens(tokens)), (tone, bar)]
        };
        let rows = parts
            .iter()
            .map(|part| row(Tone::Accent, *part))
            .chain([row(Tone::Faint, ("free", free))]);
        let title = format!("window of {}", text::tokens(window));
        Ok(indented(Table::new(&[&title, ">tokens", ""], rows).lines(look)))
    });
    Ok(())
}

pub(super) fn compact(app: &mut App, _: &str) -> Result<()> {
    let (thread, context, look) = (app.thread.clone(), app.context.clone(), app.inner_look());
    app.dock.context = None;
    app.stoppable_errand("summarising", async move {
        Ok(match thread.compact(&context).await? {
            true => remark(look, "the conversation is summarised"),
            false => remark(look, "there is too little to summarise"),
        })
    });
    Ok(())
}

pub(super) fn clear(app: &mut App, _: &str) -> Result<()> {
    app.thread.clear()?;
    app.dock.context = None;
    app.surface.say(Tone::Plain, "the conversation starts afresh");
    Ok(())
}

pub(super) fn cost(app: &mut App, _: &str) -> Result<()> {
    let look = app.inner_look();
    app.surface.print(indented(cost::table("model", &app.thread.cost()?, look)));
    Ok(())
}

pub(super) fn list(app: &mut App, _: &str) -> Result<()> {
    let sessions = Thread::list(&app.here.runtime, &app.here.project)?;
    if sessions.is_empty() {
        app.surface.say(Tone::Plain, "this project has no session yet");
        return Ok(());
    }
    let rows = sessions.iter().take(LISTED_SESSIONS).map(|it| {
        let age = text::age(Timestamp::now().duration_since(it.updated).unsigned_abs());
        let this = if it.id == app.thread.id() { "this one" } else { "" };
        vec![
            (Tone::Accent, it.id.clone()),
            plain(age),
            (Tone::Faint, this.into()),
            plain(&it.title),
        ]
    });
    let look = app.inner_look();
    let lines = Table::new(&["session", ">age", "", "title"], rows).lines(look);
    app.surface.print(indented(lines));
    Ok(())
}

/// With no id, the latest session but this one.
pub(super) fn resume(app: &mut App, id: &str) -> Result<()> {
    let (runtime, project) = (&app.here.runtime, &app.here.project);
    let id = match id {
        "" => {
            let other =
                Thread::list(runtime, project)?.into_iter().find(|it| it.id != app.thread.id());
            other.ok_or_else(|| Error::refused("this project has no other session"))?.id
        }
        id if id == app.thread.id() => return Err(Error::refused("that is this session")),
        id => id.to_owned(),
    };
    let left =
        mem::replace(&mut app.thread, Thread::open(runtime, project, Some(&id), Footing::InPlace)?);
    app.errand("closing the last session", async move {
        left.close().await;
        Ok(Vec::new())
    });
    app.dock.context = None;
    app.recap()
}

pub(super) fn export(app: &mut App, name: &str) -> Result<()> {
    let name = if name.is_empty() { &format!("ganger-{}.md", app.thread.id()) } else { name };
    let parts: Vec<_> =
        app.thread.recent(usize::MAX)?.into_iter().filter_map(as_markdown).collect();
    let path = match name.strip_prefix("~/") {
        Some(in_home) => app.here.host().home.join(in_home),
        None => app.here.project.join(name),
    };
    File::create_new(path)
        .and_then(|mut file| writeln!(file, "{}", parts.join("\n\n")))
        .map_err(Error::at(name))?;
    app.surface.say(Tone::Plain, &format!("written to {name}"));
    Ok(())
}

fn as_markdown(past: Past) -> Option<String> {
    let set_off = |margin, text: &str| {
        text.lines().map(|line| format!("{margin}{line}")).collect::<Vec<_>>().join("\n")
    };
    Some(match past {
        Past::Turn { text, .. } => set_off("> ", &text),
        Past::Command { command, output } => set_off("    ", &format!("$ {command}\n{output}")),
        Past::Cleared => "---".into(),
        Past::Event(event) => match event.kind {
            Kind::Message { text } => text,
            Kind::ToolStart(call) => set_off("    ", &text::call(&call)),
            Kind::RunEnd(end) => {
                format!("*{}: {}*", end.judgement.verdict, text::first_line(&end.judgement.message))
            }
            _ => return None,
        },
    })
}
