//! Makes one attempt at a task: opens a view, lets the worker loose in it, and seals it.

use std::sync::Arc;

use ganger_context::brief;
use ganger_models::Session;
use ganger_protocol::event::{Kind, Origin};
use ganger_protocol::link::End;
use ganger_protocol::usage::Usage;
use ganger_protocol::verdict::{Judgement, Reason};
use ganger_workspace::{ChangeSet, OpenView, Start};

use super::Race;
use super::lane::{Done, Lane};
use super::opening::Opening;
use crate::Order;
use crate::attempt::{Attempt, Conversation, Ending, Reporter, Sitting, Toolset};
use crate::error::Setback;
use crate::journal::{Opened, Record, Sealed};
use crate::kept::applied;
use crate::resolve::{Worker, WorkerKind};
use crate::setup::Base;
use crate::thread::Turn;

/// An attempt's files: how they start, and the journal's note of where they are.
struct Bench {
    start: Start,
    view: OpenView,
    opened: Opened,
}

impl Lane<'_> {
    pub(super) async fn attempt(&mut self, opening: Opening) -> Result<Done, Setback> {
        let Race { site, task, halt, .. } = self.race;
        let worker = self.worker();
        let continues = matches!(opening, Opening::Continue { .. });
        let (base, carry, news) = match opening {
            Opening::Continue { base, carry, feedback } => (base, carry, Some(feedback)),
            Opening::Afresh { after } => {
                (self.conversation, self.past_transcript, self.trail) = Default::default();
                self.to_redo.clear();
                self.inbox.rewind();
                (site.trunk.lock().await.clone(), None, after.as_ref().map(brief::handover))
            }
        };
        let setup = site.setup_for(&base).await?;
        let setup = setup.map_err(|why| Setback(Judgement::failed(Reason::SetupFailed, why)))?;
        let start = Start { tree: base.tree, carry, setup };
        if let Some(turn) = self.turn().filter(|_| self.conversation.is_none()) {
            self.past_transcript = turn.transcript()?;
        }
        let view = self.open_view(start).await?;
        let number = self.race.next_attempt();
        let opened = Opened {
            attempt: number,
            worker: worker.name.clone(),
            base,
            view: view.id(),
            continues,
            to_redo: self.to_redo.clone(),
            handed_back: self.handed_back,
        };
        self.note(&opened);
        let mut bench = Bench { start, view, opened };

        let trail = std::mem::take(&mut self.trail);
        let reporter = Reporter::new(&site.recorder, self.origin(number), trail);
        reporter.emit(Kind::AttemptStart { worker: worker.name.clone() });
        let attempt = Attempt::new(site, &task.spec.settings, &worker.walls, halt, reporter);
        let session = attempt.session(&worker.models);
        let ending = self.perform(&attempt, &worker, session.as_ref(), &mut bench, news).await;
        let End { stop_reason, error_message, .. } = ending.end.clone();
        let usage = session.map_or_else(Usage::default, |session| session.usage());
        attempt.reporter.emit(Kind::AttemptEnd { stop_reason, error_message, usage });
        self.trail = attempt.reporter.take_trail();

        let (Bench { view, opened, .. }, writes) = (bench, task.spec.writes.clone());
        let changes = site.files(move |workspace| workspace.seal(view, &writes)).await?;
        let sealed = Sealed { end: ending.end.clone(), changes };
        site.recorder.record(&Record::Sealed { lane: self.id.clone(), sealed });
        self.done(number, opened.worker, opened.base, ending, changes).await
    }

    pub(super) async fn done(
        &self,
        attempt: u32,
        worker: String,
        base: Base,
        ending: Ending,
        changes: ChangeSet,
    ) -> Result<Done, Setback> {
        let summary = match changes.is_empty() {
            true => Arc::default(),
            false => self.race.site.files(move |it| it.describe(&changes)).await?.into(),
        };
        Ok(Done { origin: self.origin(attempt), worker, base, ending, changes, summary })
    }

    /// `news` is what an agent has to know of the attempt before.
    async fn perform(
        &mut self,
        attempt: &Attempt<'_>,
        worker: &Worker,
        session: Option<&Session>,
        bench: &mut Bench,
        news: Option<String>,
    ) -> Ending {
        let Race { site, task, .. } = self.race;
        let view = bench.view.mounts();
        let story = if matches!(site.order, Order::Ask(_)) { site.story() } else { "" };
        let whole_prompt = || match &news {
            Some(news) => format!("{story}{}\n\n{news}", task.brief),
            None => format!("{story}{}", task.brief),
        };
        let is_agent = !matches!(worker.kind, WorkerKind::Shell(_));
        let _listening = is_agent.then(|| self.inbox.open());
        let ending = match (&worker.kind, &site.order) {
            (WorkerKind::Shell(_), Order::Exec(argv)) => attempt.exec(view, argv, session).await,
            (WorkerKind::Shell(_), Order::Call { tool, args }) => {
                attempt.call(view, tool, args).await
            }
            (WorkerKind::Shell(command), _) => attempt.shell(view, command).await,
            (WorkerKind::Linked(linked), _) => {
                // It remembers nothing of an earlier attempt, so its prompt holds every message.
                self.inbox.take_unheard();
                let prompt = self.inbox.amend(&whole_prompt());
                attempt.reporter.emit(Kind::Prompt { text: prompt.clone() });
                let assignment = attempt.assignment(prompt, task.spec.read_only());
                attempt.linked(view, linked, assignment, session, &mut self.inbox).await
            }
            (WorkerKind::Native, _) => {
                let heard_before = self.conversation.is_some()
                    // A thread may have gone on to other things since.
                    || (!self.past_transcript.is_empty() && self.turn().is_none());
                let prompt = news.clone().filter(|_| heard_before).unwrap_or_else(whole_prompt);
                let mut conversation =
                    self.conversation.take().unwrap_or_else(|| self.new_conversation());
                conversation.drop_pending_calls();
                conversation.say(&attempt.reporter, prompt);
                let session = session.expect("the native worker is resolved with a model");
                let mut inbox = std::mem::take(&mut self.inbox);
                let sitting = Sitting {
                    session,
                    conversation: &mut conversation,
                    inbox: &mut inbox,
                    lane: Some(&self.id),
                    submission: None,
                    revert: None,
                };
                let ending = self.converse(attempt, sitting, bench).await;
                (self.conversation, self.inbox) = (Some(conversation), inbox);
                Ok(ending)
            }
        };
        ending.unwrap_or_else(Ending::from)
    }

    async fn converse(
        &self,
        attempt: &Attempt<'_>,
        mut sitting: Sitting<'_>,
        bench: &mut Bench,
    ) -> Ending {
        loop {
            let ending = match self.turn().filter(|_| bench.view.fence().is_some()) {
                Some(turn) => attempt.berthed(turn.dock(), &bench.view, &mut sitting).await,
                None => attempt.native(bench.view.mounts(), &mut sitting).await,
            };
            let ending = ending.unwrap_or_else(Ending::from);
            let Some(call) = sitting.revert.take().filter(|_| ending.interruption.is_none()) else {
                return ending;
            };
            let (ok, output) = match self.revert(bench).await {
                Ok(output) => (true, output),
                Err(Setback(why)) => (false, format!("Nothing was taken back: {}", why.message)),
            };
            sitting.conversation.answer(&attempt.reporter, call, ok, &output);
        }
    }

    /// A view cannot be emptied from inside, so the conversation moves to a new one.
    async fn revert(&self, bench: &mut Bench) -> Result<String, Setback> {
        let (site, id) = (self.race.site, bench.view.id());
        if let Some(rewound) = site.files(move |workspace| workspace.rewind(&id)).await? {
            let notes = applied(rewound)?.notes.join(" ");
            return Ok(format!(
                "The files are back as they were before this turn. Commits, ignored files and background commands stay. {notes}"
            ));
        }
        let view = site.view(bench.start, &self.worker().walls).await?;
        bench.opened = Opened { view: view.id(), continues: true, ..bench.opened.clone() };
        self.note(&bench.opened);
        site.workspace.discard(std::mem::replace(&mut bench.view, view));
        Ok(brief::reverted(bench.start.carry.is_some()).into())
    }

    async fn open_view(&self, start: Start) -> Result<OpenView, Setback> {
        let (site, worker) = (self.race.site, self.worker());
        if !self.turn().is_some_and(Turn::is_direct) {
            return site.view(start, &worker.walls).await;
        }
        let label = format!("before: {}", site.order.title());
        site.files(move |workspace| workspace.view_in_place(start, &worker.walls.read, &label))
            .await
    }

    /// Set if this lane's conversation is a thread's.
    fn turn(&self) -> Option<&Turn> {
        self.race.site.turn.as_deref().filter(|turn| turn.speaks(&self.id.task))
    }

    fn new_conversation(&mut self) -> Conversation {
        let task = self.race.task;
        let toolset =
            if task.spec.read_only() { Toolset::Investigating } else { Toolset::Everything };
        let past = std::mem::take(&mut self.past_transcript);
        Conversation::new(toolset, None, past)
    }

    fn note(&self, opened: &Opened) {
        self.race
            .site
            .recorder
            .record(&Record::Opened { lane: self.id.clone(), opened: opened.clone() });
    }

    fn origin(&self, attempt: u32) -> Origin {
        Origin { task: Some(self.id.task.clone()), attempt: Some(attempt), role: None }
    }
}
