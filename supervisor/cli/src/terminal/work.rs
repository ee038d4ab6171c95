//! What goes on while the user types: a turn or an errand, and the news that it sends.

use ganger_protocol::event::{Event, Kind, Origin};
use ganger_protocol::plan::TaskId;
use ganger_runtime::{Context, Control, Observer, Request, Run};
use tokio::task::AbortHandle;

use super::app::App;
use super::dialog::{Dialog, Matter};
use super::slash;
use super::view::story::Story;
use crate::drive;
use crate::error::{Error, Result};
use crate::screen::Tone;

pub(super) enum Work {
    Turn(Box<Turn>),
    /// A command that takes a while. One that changes files has no `stop`.
    Errand {
        label: &'static str,
        stop: Option<AbortHandle>,
    },
}

pub(super) struct Turn {
    pub(super) story: Story,
    /// There once the run is admitted.
    pub(super) control: Option<Control>,
    pub(super) is_stopping: bool,
}

pub(super) enum News {
    Admitted(Control),
    Event(Box<Event>),
    Request(Origin, Request),
    /// Painted lines from an errand that is still going.
    Lines(Vec<String>),
    /// The work is over, with these last lines.
    Ended(Result<Vec<String>>),
}

impl App {
    pub(super) fn start_turn(&mut self, text: &str) {
        let (thread, text, style) = (self.thread.clone(), text.to_owned(), self.style);
        let (context, observer) = (self.attended_context(), self.observer());
        self.follow(async move { thread.turn(&text, style, context, observer).await });
    }

    pub(super) fn resume_run(&mut self, id: Option<&str>) {
        let (thread, id) = (self.thread.clone(), id.map(str::to_owned));
        let (context, observer) = (self.attended_context(), self.observer());
        self.follow(async move { thread.resume(id.as_deref(), context, observer).await });
    }

    pub(super) fn errand(
        &mut self,
        label: &'static str,
        errand: impl Future<Output = Result<Vec<String>>> + Send + 'static,
    ) {
        self.spawn(errand);
        self.work = Some(Work::Errand { label, stop: None });
    }

    /// An errand that Esc drops.
    pub(super) fn stoppable_errand(
        &mut self,
        label: &'static str,
        errand: impl Future<Output = Result<Vec<String>>> + Send + 'static,
    ) {
        self.work = Some(Work::Errand { label, stop: Some(self.spawn(errand)) });
    }

    pub(super) fn turn(&mut self) -> Option<&mut Turn> {
        match &mut self.work {
            Some(Work::Turn(turn)) => Some(turn),
            _ => None,
        }
    }

    /// Stops the work. What was queued behind it goes back into the editor.
    pub(super) fn interrupt(&mut self) {
        match &mut self.work {
            Some(Work::Turn(turn)) => {
                turn.is_stopping = true;
                turn.control.iter().for_each(Control::cancel);
            }
            Some(Work::Errand { stop, .. }) => stop.iter().for_each(AbortHandle::abort),
            None => {}
        }
        self.close_feed();
        while let Some(text) = self.queued.pop_back() {
            self.give_back(&text);
        }
    }

    /// Whether an agent got the message. If not, it can wait for one that will.
    pub(super) fn steer(&mut self, text: &str) -> Result<bool> {
        let turn = self.turn().filter(|turn| !turn.is_stopping);
        let Some(Turn { story, control: Some(control), .. }) = turn else { return Ok(false) };
        if story.is_one_agent() {
            return Ok(control.steer(&TaskId::main(), text).is_ok());
        }
        match story
            .board
            .listeners()
            .iter()
            .filter(|task| control.steer(task, text).is_ok())
            .count()
        {
            0 => Err(Error::refused("no agent is at work on a task that could hear this")),
            _ => Ok(true),
        }
    }

    pub(super) fn hear(&mut self, news: News) {
        match news {
            News::Admitted(control) => {
                if let Some(turn) = self.turn() {
                    if turn.is_stopping {
                        control.cancel();
                    }
                    turn.control = Some(control);
                }
            }
            News::Event(event) => self.observe(&event),
            News::Request(origin, request) => self.attend(origin, request),
            News::Lines(lines) => self.surface.print(lines),
            News::Ended(ending) => self.end_work(ending),
        }
        self.dialogs.retain(|dialog| !dialog.is_withdrawn());
    }

    fn observe(&mut self, event: &Event) {
        self.dock.observe(event);
        let Some(Work::Turn(turn)) = &mut self.work else { return };
        self.surface.print(turn.story.observe(self.surface.look, event));
        self.last_call = turn.story.last_call.take().or(self.last_call.take());
        if turn.story.is_one_agent()
            && matches!(event.kind, Kind::Prompt { .. } | Kind::ToolStart(_))
        {
            self.steer_with_queued();
        }
    }

    /// For what was typed before the agent had started.
    fn steer_with_queued(&mut self) {
        while let Some(text) = self.queued.front().cloned()
            && slash::split(&text).is_none()
            && !text.starts_with('!')
            && matches!(self.steer(&text), Ok(true))
        {
            self.queued.pop_front();
            self.echo(&text);
        }
    }

    fn attend(&mut self, origin: Origin, request: Request) {
        let look = self.surface.look;
        let story = self.turn().map(|turn| &mut turn.story);
        let matter = match request {
            Request::Text(piece) => {
                let lines = story.map(|story| story.hear(look, &origin, &piece));
                return self.surface.print(lines.unwrap_or_default());
            }
            Request::Reasoning(piece) => {
                return story.into_iter().for_each(|story| story.overhear(&origin, &piece));
            }
            Request::Notice(text) => return self.surface.say(Tone::Warning, &text),
            Request::Listening(port) => {
                let offer =
                    format!("a server listens on port {port}; `/open {port}` lets your browser in");
                return self.surface.say(Tone::Accent, &offer);
            }
            Request::Review(plan, reply) => {
                story.into_iter().for_each(|story| story.plan_is_shown = true);
                Matter::Review(plan, reply)
            }
            Request::Approve(access, reply) => Matter::Approve(access.into(), reply),
            Request::Question(question, reply) => Matter::Question(question, reply),
            Request::Extend { spent, reply } => Matter::Extend(spent, reply),
        };
        self.dialogs.push_back(Dialog { origin, matter, is_shown: false });
    }

    fn end_work(&mut self, ending: Result<Vec<String>>) {
        match ending {
            Ok(lines) => self.surface.print(lines),
            Err(error) => self.surface.say(Tone::Bad, &error.message),
        }
        self.work = None;
        self.close_feed();
        while self.work.is_none()
            && let Some(text) = self.queued.pop_front()
        {
            self.carry_out(text);
        }
    }

    pub(super) fn attended_context(&self) -> Context {
        Context { operator: Some(self.operator.clone()), ..self.context.clone() }
    }

    fn observer(&self) -> impl Observer + use<> {
        let post = self.post.clone();
        move |event: &Event, _: &str| drop(post.send(News::Event(event.clone().into())))
    }

    fn follow(
        &mut self,
        admission: impl Future<Output = std::result::Result<Run, ganger_runtime::Error>>
        + Send
        + 'static,
    ) {
        let (post, story) = (self.post.clone(), Story::new(self.surface.look));
        self.spawn(async move {
            let run = admission.await?;
            post.send(News::Admitted(run.control())).ok();
            run.finish().await;
            Ok(Vec::new())
        });
        self.work = Some(Work::Turn(Box::new(Turn { story, control: None, is_stopping: false })));
        drive::prune_meanwhile(&self.here, drive::limits(&self.context));
    }

    /// However the work ends, there is news of it.
    fn spawn(
        &self,
        work: impl Future<Output = Result<Vec<String>>> + Send + 'static,
    ) -> AbortHandle {
        let (task, post) = (tokio::spawn(work), self.post.clone());
        let stop = task.abort_handle();
        tokio::spawn(async move {
            let ending = task.await.unwrap_or_else(|_| Err(Error::failed("interrupted")));
            post.send(News::Ended(ending)).ok();
        });
        stop
    }
}
