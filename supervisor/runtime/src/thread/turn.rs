//! What ties a run to its thread.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ganger_models::{Entry, Transcript};
use ganger_protocol::event::{Event, Kind, RunEnd};
use ganger_protocol::excerpt::clip;
use ganger_protocol::plan::TaskId;
use ganger_protocol::verdict::Judgement;
use ganger_protocol::wording::some_of;
use ganger_store::StoreError;

use super::log::{Note, said};
use super::{Footing, Style, Thread};
use crate::attempt::Dock;
use crate::board::Board;
use crate::resolve::{TaskSpec, WorkerKind};
use crate::{Error, Order, Runtime};

const MAX_STORY: usize = 48 << 10;
const MAX_ANSWER: usize = 16 << 10;

/// A thread that a run is to join.
pub(crate) struct Cue {
    pub(super) thread: Thread,
    /// What the user typed, unless they only named a run.
    pub(super) words: Option<(String, Style)>,
}

pub(crate) struct Turn {
    cue: Cue,
    request: String,
    voice: Voice,
    /// The conversation so far, for agents that do not share the transcript.
    story: String,
    over: AtomicBool,
}

/// How the run's main task takes part.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Voice {
    /// Only the result is added.
    Reported,
    /// It speaks in the thread's transcript.
    Shared,
    /// It does that, and its changes are the user's whatever the verdict.
    Direct,
}

impl Cue {
    /// For a run that is resumed from outside its thread, which may be gone by now.
    pub(crate) fn rejoin(
        runtime: &Runtime,
        project: &Path,
        id: &str,
    ) -> Result<Option<Self>, Error> {
        match Thread::open(runtime, project, Some(id), Footing::Views) {
            Err(Error::Store(StoreError::NoSuchThread(_))) => Ok(None),
            thread => Ok(Some(Self { thread: thread?, words: None })),
        }
    }

    pub(crate) fn begin(
        self,
        order: &Order,
        board: &Board,
        resumed: bool,
    ) -> Result<Arc<Turn>, Error> {
        let thread = self.thread.clone();
        let main = board.all().first().map(|card| &*card.spec);
        let voice = match main.filter(|spec| matches!(order, Order::Ask(_)) && is_native(spec)) {
            None => Voice::Reported,
            Some(spec) if !resumed && thread.0.footing == Footing::InPlace && is_free(spec) => {
                Voice::Direct
            }
            Some(_) => Voice::Shared,
        };
        let story =
            if voice == Voice::Reported { story(thread.transcript()?) } else { String::new() };
        let request = match order {
            Order::Ask(text) => text.clone(),
            _ => order.goal().map_or_else(|| order.title(), String::from),
        };
        let turn = Arc::new(Turn { cue: self, request, voice, story, over: false.into() });
        let mut latest = thread.0.latest.lock();
        if latest.upgrade().is_some_and(|turn| !turn.is_over()) {
            return Err(Error::ThreadBusy);
        }
        *latest = Arc::downgrade(&turn);
        Ok(turn)
    }
}

/// A race or a foreign agent has transcripts of its own.
fn is_native(spec: &TaskSpec) -> bool {
    matches!(&spec.lanes[..], [workers] if workers.iter().all(|it| matches!(it.kind, WorkerKind::Native)))
}

/// Whether no setting promises to hold changes back.
fn is_free(spec: &TaskSpec) -> bool {
    let settings = &spec.settings;
    let lands_unproved = settings.apply() && !settings.require_verified();
    lands_unproved && settings.branch.is_none() && spec.protect.is_empty() && !spec.read_only()
}

fn story(transcript: Transcript) -> String {
    if transcript.is_empty() {
        return String::new();
    }
    let story = transcript.story(MAX_STORY).replace("</conversation>", "<\\/conversation>");
    format!("Your talk with the user so far:\n\n<conversation>\n{story}\n</conversation>\n\n")
}

impl Turn {
    pub(crate) fn thread_id(&self) -> String {
        self.cue.thread.id().into()
    }

    /// What goes before the prompt of a planner, or of a lone agent that has its own transcript.
    pub(crate) fn story(&self) -> &str {
        &self.story
    }

    pub(crate) fn is_direct(&self) -> bool {
        self.voice == Voice::Direct
    }

    pub(crate) fn dock(&self) -> &Dock {
        &self.cue.thread.0.dock
    }

    /// Whether this task's conversation is the thread's.
    pub(crate) fn speaks(&self, task: &TaskId) -> bool {
        self.voice != Voice::Reported && *task == TaskId::main()
    }

    pub(crate) fn transcript(&self) -> Result<Vec<Entry>, StoreError> {
        self.cue.thread.0.log.transcript()
    }

    pub(crate) fn keep(&self, entries: &[Entry]) -> Result<(), StoreError> {
        self.cue.thread.0.log.append(&[Note::Said { entries: entries.into() }])
    }

    pub(crate) fn hear(&self, event: &Event) -> Result<(), StoreError> {
        if !self.is_worth_keeping(event) {
            return Ok(());
        }
        let mut notes = Vec::new();
        if let (Kind::RunStart(_), Some((text, style))) = (&event.kind, &self.cue.words) {
            notes.push(Note::Turn { text: text.clone(), style: *style });
        }
        notes.push(Note::Event { event: event.clone().into() });
        if let Kind::RunEnd(end) = &event.kind {
            self.over.store(true, Relaxed);
            notes.extend(self.report(end).map(said));
        }
        self.cue.thread.0.log.append(&notes)
    }

    /// What other agents than the thread's own did is left to the run's journal.
    fn is_worth_keeping(&self, Event { kind, origin, .. }: &Event) -> bool {
        match kind {
            Kind::Prompt { .. } => false,
            Kind::ModelCall { .. } | Kind::Check(_) | Kind::Review { .. } => true,
            _ => {
                origin.role.is_none() && (origin.attempt.is_none() || self.voice != Voice::Reported)
            }
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.over.load(Relaxed)
    }

    /// What the thread's agent has to know of how the run ended.
    fn report(&self, end: &RunEnd) -> Option<String> {
        let Judgement { verdict, message, .. } = &end.judgement;
        let (paths, message) = (some_of(&end.changed), clip(message, 2000));
        let in_project = end.applied && end.branch.is_none();
        let files = match (in_project, end.changed.is_empty()) {
            (_, true) => "No file was changed.".into(),
            (true, false) => format!("The changes to {paths} are in the project."),
            (false, false) => format!("The changes to {paths} are NOT in the project."),
        };
        if self.voice != Voice::Reported {
            let held_back = !in_project && !end.changed.is_empty();
            return held_back.then(|| format!("That turn ended as {verdict}: {message}\n{files}"));
        }
        let (request, answer) = (clip(&self.request, MAX_ANSWER), clip(&end.text, MAX_ANSWER));
        Some(format!(
            "For your information, I gave this to other agents:\n{request}\n\nTheir run ended as \
             {verdict}: {message}\n{files}\n\nThey answered:\n{answer}"
        ))
    }
}
