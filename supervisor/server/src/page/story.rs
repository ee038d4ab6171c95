//! A run's events, sorted by task.

use std::collections::HashMap;
use std::time::Duration;

use ganger_protocol::event::{Event, Kind, Origin, TaskEnd};
use ganger_protocol::plan::{Task, TaskId};
use ganger_protocol::usage::Usage;
use ganger_protocol::verdict::StopReason;
use ganger_store::RunDir;
use jiff::Timestamp;

use crate::{Error, Overview, State};

pub(super) struct Story {
    pub(super) overview: Overview,
    pub(super) tasks: Vec<Chapter>,
    numbers: HashMap<TaskId, usize>,
    /// The events of no task: planning, set-up and the final check.
    pub(super) rest: Vec<Event>,
    /// In the order in which they began.
    pub(super) spans: Vec<Span>,
    pub(super) usage: Usage,
    /// The time that the run has been going, without the pauses before a resume.
    pub(super) length: Duration,
}

pub(super) struct Chapter {
    pub(super) task: Task,
    pub(super) state: State,
    pub(super) end: Option<TaskEnd>,
    pub(super) usage: Usage,
    pub(super) events: Vec<Event>,
}

/// An attempt, in the time of [`Story::length`].
pub(super) struct Span {
    pub(super) origin: Origin,
    pub(super) worker: String,
    pub(super) from: Duration,
    pub(super) end: Option<(Duration, StopReason)>,
}

impl Chapter {
    pub(super) fn has_changes(&self) -> bool {
        self.end.as_ref().is_some_and(|end| !end.changed.is_empty())
    }
}

impl Story {
    pub(super) fn read(run: &RunDir) -> Result<Self, Error> {
        let overview = Overview::of(run)?;
        let mut last = overview.time;
        let (tasks, numbers, rest, spans, usage, length) = Default::default();
        let mut story = Self { overview, tasks, numbers, rest, spans, usage, length };
        for event in run.events()? {
            let event = event?;
            if !matches!(event.kind, Kind::RunStart(_)) {
                story.length += event.time.duration_since(last).try_into().unwrap_or_default();
            }
            last = event.time;
            story.follow(&event);
            story.file(event);
        }
        match story.overview.state {
            State::Running => {
                story.length +=
                    Timestamp::now().duration_since(last).try_into().unwrap_or_default();
            }
            _ => story.cut_short(),
        }
        Ok(story)
    }

    /// A task's place in [`Self::tasks`].
    pub(super) fn number(&self, id: &TaskId) -> Option<usize> {
        self.numbers.get(id).copied()
    }

    fn follow(&mut self, Event { kind, origin, .. }: &Event) {
        match kind {
            Kind::RunStart(_) => self.cut_short(),
            Kind::Plan { tasks, replaces, .. } => {
                for number in replaces.iter().filter_map(|id| self.numbers.get(id)) {
                    self.tasks[*number].state = State::Replaced;
                }
                tasks.iter().for_each(|task| self.admit(task));
            }
            Kind::AttemptStart { worker } => {
                let (origin, worker) = (origin.clone(), worker.clone());
                self.spans.push(Span { origin, worker, from: self.length, end: None });
            }
            Kind::AttemptEnd { stop_reason, .. } => {
                if let Some(span) = self.spans.iter_mut().rfind(|span| span.origin == *origin) {
                    span.end = Some((self.length, *stop_reason));
                }
            }
            Kind::ModelCall { usage, .. } => self.usage += *usage,
            _ => {}
        }
    }

    /// A resumed run announces its tasks again.
    fn admit(&mut self, task: &Task) {
        self.numbers.entry(task.id.clone()).or_insert_with(|| {
            let (end, usage, events) = Default::default();
            let task = task.clone();
            self.tasks.push(Chapter { task, state: State::Waiting, end, usage, events });
            self.tasks.len() - 1
        });
    }

    fn file(&mut self, event: Event) {
        let Some(number) = event.origin.task.as_ref().and_then(|id| self.number(id)) else {
            return self.rest.push(event);
        };
        let chapter = &mut self.tasks[number];
        match &event.kind {
            Kind::AttemptStart { .. } => (chapter.state, chapter.end) = (State::Running, None),
            Kind::ModelCall { usage, .. } => chapter.usage += *usage,
            Kind::TaskEnd(end) => {
                chapter.state = State::Ended(end.judgement.verdict);
                chapter.end = Some(end.clone());
            }
            _ => {}
        }
        chapter.events.push(event);
    }

    /// What was going when a supervisor died has no end in the journal.
    fn cut_short(&mut self) {
        for span in &mut self.spans {
            span.end.get_or_insert((self.length, StopReason::Aborted));
        }
        for chapter in self.tasks.iter_mut().filter(|chapter| chapter.state == State::Running) {
            chapter.state = State::Killed;
        }
    }
}
