//! The table of commands, which also drives help and completion.

mod changes;
mod equipment;
mod servers;
mod session;
mod setup;

use ganger_runtime::thread::{Style, Thread};

use self::When::{Always, Idle};
use super::app::App;
use super::input::prompt::Offer;
use super::view::wrap::hanging;
use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::screen::table::{Table, plain};
use crate::screen::{Look, Tone};

const MARGIN: &str = "  ";
const WIDEST_USAGE: usize = 24;
const KEYS: &str = "Alt+Enter or \\ Enter: a new line · Tab: complete · Ctrl+R: search the history · \
    Shift+Tab: the next mode · Ctrl+O: expand · Esc: interrupt · @path: show the model a file or a \
    folder · !command: run it yourself, outside the sandbox";

pub(super) struct Command {
    pub(super) name: &'static str,
    /// Its words in lower case are offered as completions.
    usage: &'static str,
    pub(super) help: &'static str,
    pub(super) when: When,
    pub(super) run: Action,
}

/// Takes what follows the command's name.
type Action = fn(&mut App, &str) -> Result<()>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    Always,
    /// During a turn, it waits for the turn's end.
    Idle,
}

const fn command(
    name: &'static str,
    usage: &'static str,
    when: When,
    run: Action,
    help: &'static str,
) -> Command {
    Command { name, usage, help, when, run }
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    command("react", "[TASK]", Idle, |app, task| switch(app, Style::React, task), "One agent works in place"),
    command("plan", "[GOAL | resume [RUN]]", Idle, |app, goal| switch(app, Style::Plan, goal), "Plan tasks, and run them at once"),
    command("team", "[GOAL | resume [RUN]]", Idle, |app, goal| switch(app, Style::Team, goal), "Like /plan, with a reviewer on every task"),
    command("diff", "", Idle, changes::diff, "Show the last turn's changes"),
    command("undo", "", Idle, changes::undo, "Take the last turn's changes back"),
    command("snapshot", "[LABEL | clean]", Idle, changes::snapshot, "Keep the files as they are now"),
    command("restore", "[NUMBER]", Idle, changes::restore, "List the snapshots, or go back to one"),
    command("open", "[PORT]", Always, changes::open, "Let your browser reach an agent's server"),
    command("task", "[list | add | cancel | log]", Idle, changes::task, "Manage tasks that outlive the terminal"),
    command("context", "", Idle, session::context, "Show what fills the model's window"),
    command("compact", "", Idle, session::compact, "Summarise the conversation to make room"),
    command("clear", "", Idle, session::clear, "Forget the conversation"),
    command("cost", "", Always, session::cost, "Show what the session has spent"),
    command("sessions", "", Always, session::list, "List this project's sessions"),
    command("resume", "ID", Idle, session::resume, "Go on with a session"),
    command("continue", "", Idle, session::resume, "Go on with the latest other session"),
    command("export", "[FILE]", Idle, session::export, "Write the conversation as Markdown"),
    command("model", "[PROVIDER/ID]", Always, setup::model, "Show or change the model"),
    command("hitl", "[auto | always | never]", Always, setup::hitl, "Choose what needs your approval"),
    command("config", "", Always, setup::config, "Show the settings"),
    command("search", "WORDS", Idle, equipment::search, "Search the code"),
    command("index", "", Idle, equipment::index, "Bring the code's index up to date"),
    command("tools", "", Idle, equipment::tools, "List the agent's tools"),
    command("policy", "", Always, equipment::policy, "Show the walls, and what is never allowed"),
    command("audit", "", Always, equipment::audit, "List the latest tool calls"),
    command("save", "FACT", Always, equipment::save, "Remember a fact"),
    command("memory", "[list | search | history | audit | delete | restore | clear]", Always, equipment::memory, "Manage the facts that agents recall"),
    command("skill", "[list | show | on | off | reload]", Always, equipment::skill, "Manage skills"),
    command("mcp", "[SERVER | restart SERVER]", Idle, servers::mcp, "Show the MCP servers, or one's tools"),
    command("browser", "[own | isolated | URL]", Idle, servers::browser, "Choose the browser that agents use"),
    command("history", "[clear]", Always, setup::history, "Show or forget what you have typed"),
    command("help", "", Always, help, "List the commands and keys"),
    command("exit", "", Always, exit, "Leave"),
];

/// The name and the rest, if the text is a command. A path such as `/etc/hosts` is none.
pub(super) fn split(text: &str) -> Option<(&str, &str)> {
    let line = text.strip_prefix('/')?;
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (!name.contains('/')).then_some((name, rest.trim_start()))
}

pub(super) fn find(name: &str) -> Result<&'static Command> {
    let name = if name.eq_ignore_ascii_case("quit") { "exit" } else { name };
    let found = COMMANDS.iter().find(|command| command.name.eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        Error::refused(format_args!("there is no command /{name}; /help lists them"))
    })
}

/// What may follow a command's name.
pub(super) fn arguments(name: &str, here: &Here) -> Vec<Offer> {
    if name == "resume" {
        let sessions = Thread::list(&here.runtime, &here.project).unwrap_or_default();
        return sessions.into_iter().map(|it| Offer { text: it.id, about: it.title }).collect();
    }
    let words = find(name).map_or("", |command| command.usage).split([' ', '[', ']', '|']);
    let words = words.filter(|word| word.starts_with(char::is_lowercase));
    words.map(|word| Offer { text: format!("{word} "), about: String::new() }).collect()
}

fn misused(name: &str) -> Error {
    Error::refused(format_args!("write /{name} {}", find(name).map_or("", |command| command.usage)))
}

fn remark(look: Look, text: &str) -> Vec<String> {
    hanging(look, (Tone::Plain, MARGIN), (Tone::Plain, text))
}

impl App {
    /// For lines that will be [`indented`].
    fn inner_look(&self) -> Look {
        let mut look = self.surface.look;
        look.width = look.width.map(|width| width.saturating_sub(MARGIN.len()).max(1));
        look
    }
}

fn indented(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("{MARGIN}{line}")).collect()
}

fn switch(app: &mut App, style: Style, text: &str) -> Result<()> {
    app.style = style;
    // A run's id starts with its date, so "resume uploads" is a goal.
    let is_run = |id: &str| id.starts_with(|c: char| c.is_ascii_digit());
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        [] => {}
        ["resume"] if style != Style::React => app.resume_run(None),
        ["resume", id] if style != Style::React && is_run(id) => app.resume_run(Some(id)),
        _ => app.start_turn(text),
    }
    Ok(())
}

fn help(app: &mut App, _: &str) -> Result<()> {
    let row = |it: &Command| {
        let usage = if it.usage.len() > WIDEST_USAGE { "…" } else { it.usage };
        vec![(Tone::Accent, format!("/{} {usage}", it.name)), plain(it.help)]
    };
    let look = app.inner_look();
    app.surface.print(indented(Table::new(&["", ""], COMMANDS.iter().map(row)).lines(look)));
    app.surface.print([String::new()]);
    app.surface.say(Tone::Faint, KEYS);
    Ok(())
}

fn exit(app: &mut App, _: &str) -> Result<()> {
    app.leave(status::OK);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_knows_every_command() {
        let manual = include_str!("../../../../docs/terminal.md");
        for command in COMMANDS {
            assert!(
                manual.contains(&format!("`/{}", command.name)),
                "/{} is missing",
                command.name
            );
        }
    }
}
