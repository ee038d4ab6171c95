//! The commands about what agents are given, and what they may do with it.

use clap::{Args, FromArgMatches};
use ganger_protocol::event::ToolStart;
use ganger_runtime::pipeline::audit::{self, Line, Stage};
use ganger_runtime::pipeline::{Effect, Offer, guard};

use super::{indented, remark};
use crate::commands::{memory, skill};
use crate::error::{Error, Result};
use crate::screen::summary::fact;
use crate::screen::table::{Cell, Table, plain};
use crate::screen::{Tone, text};
use crate::terminal::app::App;

const AUDITED_LINES: usize = 60;
const WALLS: [&str; 6] = ["sandbox", "allow-net", "allow-read", "allow-write", "env", "protect"];

pub(super) fn memory(app: &mut App, words: &str) -> Result<()> {
    let look = app.surface.look;
    let lines = parse::<memory::Args>("/memory", words)?.lines(&app.here, look)?;
    app.surface.print(indented(lines));
    Ok(())
}

pub(super) fn save(app: &mut App, fact: &str) -> Result<()> {
    memory(app, &format!("save {fact}"))
}

/// Each turn reads the skills afresh, so to reload them is to list them.
pub(super) fn skill(app: &mut App, words: &str) -> Result<()> {
    let words = if words == "reload" { "list" } else { words };
    let lines = parse::<skill::Args>("/skill", words)?.lines(&app.here, app.inner_look())?;
    app.count_skills();
    app.surface.print(indented(lines));
    Ok(())
}

pub(super) fn tools(app: &mut App, _: &str) -> Result<()> {
    let (runtime, context, look) =
        (app.here.runtime.clone(), app.attended_context(), app.inner_look());
    app.stoppable_errand("looking", async move {
        let equipment = runtime.equipment(&context).await?;
        let rows = equipment.tools().map(tool_row);
        Ok(indented(Table::new(&["tool", "acts", "does"], rows).lines(look)))
    });
    Ok(())
}

pub(super) fn index(app: &mut App, _: &str) -> Result<()> {
    let (runtime, context, look) =
        (app.here.runtime.clone(), app.context.clone(), app.surface.look);
    app.stoppable_errand(
        "indexing",
        async move { Ok(remark(look, &runtime.index(&context).await?)) },
    );
    Ok(())
}

pub(super) fn search(app: &mut App, words: &str) -> Result<()> {
    let (runtime, context, look) =
        (app.here.runtime.clone(), app.context.clone(), app.surface.look);
    let words = words.to_owned();
    app.stoppable_errand("searching", async move {
        Ok(remark(look, &runtime.search(&context, &words).await?))
    });
    Ok(())
}

pub(super) fn policy(app: &mut App, _: &str) -> Result<()> {
    let (look, settings) = (app.surface.look, app.settings());
    let walls = settings.entries().filter(|(key, _)| WALLS.contains(&key.name().as_str()));
    app.surface.print(
        walls.map(|(key, value)| fact(look, &key.name(), &super::setup::shown(key, &value))),
    );
    app.surface.print([fact(look, "hitl", &app.operator.oversight().to_string())]);
    app.surface.print(guard::RULES.iter().map(|rule| fact(look, "a command may not", rule.what)));
    Ok(())
}

pub(super) fn audit(app: &mut App, _: &str) -> Result<()> {
    let mut lines = audit::recent(&app.here.runtime, &app.here.project, AUDITED_LINES)?;
    lines.retain(|line| line.stage != Stage::Allowed);
    if lines.is_empty() {
        app.surface.say(Tone::Plain, "no tool has been called in this project");
    } else {
        let table =
            Table::new(&["UTC", "task", "result", "call"], lines.into_iter().map(audit_row));
        app.surface.print(indented(table.lines(app.inner_look())));
    }
    Ok(())
}

/// The words as a command line. They are not quoted as for a shell, since a fact holds apostrophes.
fn parse<A: Args + FromArgMatches>(name: &'static str, words: &str) -> Result<A> {
    let command = A::augment_args(clap::Command::new(name).no_binary_name(true));
    let matches = command.try_get_matches_from(words.split_whitespace());
    let parsed = matches.and_then(|matches| A::from_arg_matches(&matches));
    parsed.map_err(|error| Error::refused(error.to_string().trim()))
}

fn tool_row(offer: &Offer) -> Vec<Cell> {
    let acts = match offer.effect {
        Effect::ReadOnly => (Tone::Faint, "reads".into()),
        Effect::Confined => plain("inside"),
        Effect::Outside => (Tone::Warning, "outside".into()),
    };
    vec![
        (Tone::Accent, offer.spec.name.clone()),
        acts,
        plain(text::one_line(&offer.spec.description)),
    ]
}

fn audit_row(Line { time, origin, call_id, tool, args, error, .. }: Line) -> Vec<Cell> {
    let call = text::call(&ToolStart { call_id, tool, args });
    let task = plain(origin.task.map(|task| task.to_string()).unwrap_or_default());
    let (result, call) = match error {
        Some(error) => {
            ((Tone::Bad, "failed".into()), format!("{call}: {}", text::one_line(&error)))
        }
        None => ((Tone::Good, "ok".into()), call),
    };
    vec![plain(time.strftime("%T")), task, result, plain(call)]
}
