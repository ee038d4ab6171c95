//! The commands about how this sitting is set up.

use ganger_protocol::settings::{Key, Settings, provider_of, read};
use ganger_protocol::value::Names;
use ganger_runtime::{Context, Oversight};
use serde_json::Value;

use super::{indented, misused};
use crate::args::Options;
use crate::config;
use crate::error::{Error, Result};
use crate::flags::{Flags, as_typed};
use crate::screen::Tone;
use crate::screen::table::{Table, plain};
use crate::screen::text::one_line;
use crate::terminal::app::App;

const LISTED_ENTRIES: usize = 20;

pub(super) fn model(app: &mut App, name: &str) -> Result<()> {
    let mut context = app.context.clone();
    if !name.is_empty() {
        let [mut settings, mut flags] = app.first_layers.clone();
        let provider = provider_of(name);
        if settings.overlaid(&flags).provider().is_some_and(|first| first != provider) {
            flags.forget_provider();
        }
        settings.keep_to_provider(Some(&provider));
        let flags = Settings { model: Some(Names(vec![name.to_owned()])), ..flags };
        context = Context { settings, flags: flags.clone(), ..context };
        if !app.is_trusted {
            // Another model has another key, which the project must not steer either.
            let options = Options { flags: Flags(flags), ..Options::default() };
            let Context { settings, tables, dotenv, .. } =
                config::context(&app.here, &options, &Settings::default())?;
            context = Context { settings, tables, dotenv, ..context };
        }
    }
    let model = app.model(&context)?;
    app.context = context;
    app.show_model(&model);
    app.surface.say(Tone::Plain, &format!("the model is {}", model.name()));
    Ok(())
}

pub(super) fn hitl(app: &mut App, choice: &str) -> Result<()> {
    let oversight = match choice {
        "" => app.operator.oversight(),
        _ => read("hitl", &choice.into()).ok().flatten().ok_or_else(|| misused("hitl"))?,
    };
    app.operator.set_oversight(oversight);
    let meaning = match oversight {
        Oversight::Auto => "auto: you are asked about what would leave the sandbox",
        Oversight::Always => "always: you are asked before each write and command too",
        Oversight::Never => "never: what would leave the sandbox is denied, without asking",
    };
    app.surface.say(Tone::Plain, meaning);
    Ok(())
}

pub(super) fn config(app: &mut App, _: &str) -> Result<()> {
    let (defaults, look) = (Settings::defaults().to_map(), app.inner_look());
    let settings = app.settings();
    let rows = settings.entries().map(|(key, value)| {
        let name = key.name();
        let tone = if defaults.get(&name) == Some(&value) { Tone::Faint } else { Tone::Accent };
        vec![(tone, name), plain(app.prompt.secrets.mask(&shown(key, &value)))]
    });
    let lines = Table::new(&["setting", "value"], rows).lines(look);
    app.surface.print(indented(lines));
    Ok(())
}

pub(super) fn shown(key: &Key, value: &Value) -> String {
    as_typed(key, value).unwrap_or_else(|| "none".into())
}

pub(super) fn history(app: &mut App, argument: &str) -> Result<()> {
    let (look, history) = (app.inner_look(), &mut app.prompt.history);
    match argument {
        "" => {
            let newest: Vec<_> = history.matching("").take(LISTED_ENTRIES).collect();
            let lines = newest.iter().rev().map(|entry| look.paint(Tone::Plain, one_line(entry)));
            app.surface.print(indented(lines));
        }
        "clear" => {
            history.clear().map_err(Error::at("cannot delete the history"))?;
            app.surface.say(Tone::Plain, "what you typed in this project is forgotten");
        }
        _ => return Err(misused("history")),
    }
    Ok(())
}
