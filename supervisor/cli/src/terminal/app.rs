//! The state of a sitting, and what becomes of an entered line.

use std::collections::VecDeque;
use std::time::Duration;

use ganger_models::{Catalog, Model};
use ganger_protocol::event::{ToolEnd, ToolStart};
use ganger_protocol::settings::Settings;
use ganger_runtime::pipeline::secrets::Secrets;
use ganger_runtime::thread::{Past, Style, Thread};
use ganger_runtime::{Context, Operator};
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, timeout};

use super::dialog::Dialog;
use super::input::editor::MAX_TEXT;
use super::input::feed::Feed;
use super::input::history::History;
use super::input::prompt::{MARKER, Prompt};
use super::slash::{self, When};
use super::surface::{Manner, Surface};
use super::view::dock::Dock;
use super::view::story::Story;
use super::view::wrap::hanging;
use super::work::{News, Work};
use crate::args::Options;
use crate::commands::background;
use crate::config;
use crate::error::{Error, Result};
use crate::here::Here;
use crate::mcp;
use crate::screen::Tone;

/// How long leaving waits for a turn to stop, and then for the screen and background commands.
const GRACE: Duration = Duration::from_secs(10);
const RECAPPED_TURNS: usize = 3;

pub(super) struct App {
    pub(super) here: Here,
    /// By `--trust`.
    pub(super) is_trusted: bool,
    /// Read once: an agent that works in place could rewrite the project's config.
    pub(super) context: Context,
    /// The context's settings and flags, before any `/model`.
    pub(super) first_layers: [Settings; 2],
    pub(super) operator: Operator,
    pub(super) thread: Thread,
    pub(super) style: Style,
    pub(super) surface: Surface,
    pub(super) prompt: Prompt,
    pub(super) dock: Dock,
    pub(super) work: Option<Work>,
    /// There while a `!command` runs.
    pub(super) feed: Option<Feed>,
    /// Lines that wait for the work to end.
    pub(super) queued: VecDeque<String>,
    /// The first is the one being asked.
    pub(super) dialogs: VecDeque<Dialog>,
    pub(super) last_call: Option<(ToolStart, ToolEnd)>,
    /// The last key was a Ctrl+C with nothing to stop.
    pub(super) may_leave: bool,
    pub(super) leaving: Option<Leaving>,
    pub(super) post: UnboundedSender<News>,
}

#[derive(Clone, Copy)]
pub(super) struct Leaving {
    pub(super) status: u8,
    pub(super) by: Instant,
}

impl App {
    pub(super) fn new(
        here: Here,
        options: &Options,
        thread: Thread,
        surface: Surface,
        post: UnboundedSender<News>,
    ) -> Result<Self> {
        let context = config::context(&here, options, &Settings::default())?;
        let requests = post.clone();
        let operator = Operator::new(move |origin, request| {
            requests.send(News::Request(origin.clone(), request)).ok();
        });
        operator.set_oversight(context.settings.overlaid(&context.flags).hitl());
        let history =
            History::at(here.runtime.store().project(&here.project).path().join("history"));
        let secrets = Secrets::among(here.host().env.iter().chain(&context.dotenv));
        let mut dock = Dock::default();
        dock.folder = match here.project.strip_prefix(&here.host().home) {
            Ok(within) => format!("~/{}", within.display()),
            Err(_) => here.project.display().to_string(),
        };
        Ok(Self {
            here,
            is_trusted: options.trust,
            first_layers: [context.settings.clone(), context.flags.clone()],
            context,
            operator,
            thread,
            style: Style::React,
            surface,
            prompt: Prompt::new(history, secrets),
            dock,
            work: None,
            feed: None,
            queued: VecDeque::new(),
            dialogs: VecDeque::new(),
            last_call: None,
            may_leave: false,
            leaving: None,
            post,
        })
    }

    pub(super) fn greet(&mut self) {
        let look = self.surface.look;
        let about = format!(" {} in {} · /help", env!("CARGO_PKG_VERSION"), self.dock.folder);
        self.surface.print([look.paint(Tone::Strong, "ganger") + &look.paint(Tone::Faint, about)]);
        match self.model(&self.context) {
            Ok(model) => {
                self.show_model(&model);
                if self.surface.manner == Manner::Plain {
                    self.surface.say(Tone::Plain, &format!("the model is {}", model.name()));
                }
            }
            Err(error) => self.surface.say(Tone::Warning, &error.message),
        }
        if let Err(error) = self.recap() {
            self.surface.say(Tone::Bad, &error.message);
        }
    }

    /// What must not hold the first prompt up.
    pub(super) fn settle_in(&mut self) {
        if let Some(servers) = mcp::servers(&self.context) {
            servers.start();
            self.dock.mcp_servers = servers.all().len();
        }
        self.count_skills();
        let (here, context) = (self.here.clone(), self.context.clone());
        let (look, post) = (self.surface.look, self.post.clone());
        tokio::spawn(async move {
            let notices = background::revive(&here, &context).await;
            post.send(News::Lines(notices.iter().map(|it| look.paint(Tone::Faint, it)).collect()))
                .ok();
        });
    }

    pub(super) fn count_skills(&mut self) {
        let skills = self.here.runtime.skills(&self.here.project);
        self.dock.skills = skills.by_name.values().filter(|skill| skill.on).count();
    }

    /// With the defaults filled in.
    pub(super) fn settings(&self) -> Settings {
        Settings::defaults().overlaid(&self.context.settings).overlaid(&self.context.flags)
    }

    /// The model that a turn in this context would try first.
    pub(super) fn model(&self, context: &Context) -> Result<Model> {
        let settings = context.settings.overlaid(&context.flags);
        let catalog =
            Catalog::new(&settings, &context.tables, &self.here.host().env, &context.dotenv);
        let models = catalog.resolve_all(&settings.model.unwrap_or_default().0);
        Ok(models.map_err(Error::refused)?.remove(0))
    }

    pub(super) fn show_model(&mut self, model: &Model) {
        (self.dock.model, self.dock.window) = (model.name().to_owned(), model.window());
    }

    /// Tells the thread's last turns again, and takes up their mode.
    pub(super) fn recap(&mut self) -> Result<()> {
        let look = self.surface.look;
        let mut story = Story::new(look);
        for past in self.thread.recent(RECAPPED_TURNS)? {
            match past {
                Past::Turn { text, style } => {
                    (self.style, story) = (style, Story::new(look));
                    self.quote(&text);
                }
                Past::Command { command, .. } => self.quote(&format!("!{command}")),
                Past::Cleared => self.surface.say(Tone::Faint, "the conversation was cleared"),
                Past::Event(event) => self.surface.print(story.observe(look, &event)),
            }
        }
        Ok(())
    }

    pub(super) fn enter(&mut self, text: String) {
        if text.len() > MAX_TEXT {
            self.surface.say(
                Tone::Bad,
                "a message holds at most 1 MiB: save it to a file, and name the file",
            );
        } else if text.trim_end() == "/exit" {
            // Not for the history, where the next sitting would recall it first.
            self.carry_out(text);
        } else if self.feed.as_mut().is_some_and(|feed| feed.send(&text)) {
            self.echo(&text);
        } else if !text.trim().is_empty() {
            self.add_to_history(&text);
            self.carry_out(text);
        }
    }

    pub(super) fn add_to_history(&mut self, text: &str) {
        if let Err(error) = self.prompt.history.add(text, &self.prompt.secrets) {
            self.surface.say(Tone::Warning, &format!("the history cannot be saved: {error}"));
        }
    }

    /// What cannot be carried out goes back into the editor.
    pub(super) fn carry_out(&mut self, text: String) {
        if let Err(error) = self.route(&text) {
            self.surface.say(Tone::Bad, &error.message);
            self.give_back(&text);
        }
    }

    pub(super) fn give_back(&mut self, text: &str) {
        if self.surface.manner == Manner::Rich {
            let typed = self.prompt.take();
            self.prompt.editor.set(format!("{text}\n{typed}").trim_end());
        }
    }

    fn route(&mut self, text: &str) -> Result<()> {
        let idle = self.work.is_none();
        if let Some((name, argument)) = slash::split(text) {
            let command = slash::find(name)?;
            if idle || command.when == When::Always {
                self.echo(text);
                return (command.run)(self, argument.trim_end());
            }
        } else if let Some(command) = text.strip_prefix('!') {
            if idle {
                self.echo(text);
                return self.start_shell(command.trim());
            }
        } else if idle {
            self.echo(text);
            self.start_turn(text);
            return Ok(());
        } else if self.answer(text) || self.steer(text)? {
            self.echo(text);
            return Ok(());
        }
        self.queued.push_back(text.to_owned());
        Ok(())
    }

    fn answer(&mut self, text: &str) -> bool {
        let Some(dialog) = self.dialogs.pop_front() else { return false };
        dialog.answer(text).map(|open| self.dialogs.push_front(open)).is_none()
    }

    /// In plain lines the terminal has done it.
    pub(super) fn echo(&mut self, text: &str) {
        if self.surface.manner == Manner::Rich {
            self.quote(text);
        }
    }

    fn quote(&mut self, text: &str) {
        let lines =
            hanging(self.surface.look, (Tone::Accent, MARKER), (Tone::Strong, text.trim_end()));
        self.surface.print([String::new()].into_iter().chain(lines));
    }

    pub(super) fn leave(&mut self, status: u8) {
        self.leaving.get_or_insert(Leaving { status, by: Instant::now() + GRACE });
        self.interrupt();
    }

    pub(super) async fn close(self) {
        let servers = mcp::stop(mcp::servers(&self.context));
        let closing = async { tokio::join!(self.surface.close(), self.thread.close(), servers) };
        timeout(GRACE, closing).await.ok();
    }
}
