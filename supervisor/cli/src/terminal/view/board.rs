//! The live board of a plan or a team: a row for each task.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ganger_protocol::event::{Event, Kind, Origin, Role};
use ganger_protocol::plan::{Task, TaskId};
use ganger_protocol::usage::Usage;
use ganger_protocol::verdict::Verdict;

use crate::screen::table::{Cell, Table, plain};
use crate::screen::telling::quote;
use crate::screen::text::{self, one_line};
use crate::screen::{Look, Tone};

const RECENT_STEPS: usize = 5;

#[derive(Default)]
pub(crate) struct Board {
    rows: Vec<Row>,
    picked: Option<usize>,
}

struct Row {
    id: TaskId,
    state: State,
    worker: String,
    began: Option<Instant>,
    usage: Usage,
    /// The last is what it does now.
    steps: VecDeque<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    Working { attempt: u32 },
    Checking,
    InReview,
    Ended(Verdict, Option<Duration>),
}

impl Board {
    pub(crate) fn observe(&mut self, event: &Event) {
        if let Kind::Plan { tasks, replaces, .. } = &event.kind {
            self.rows.retain(|row| {
                !replaces.contains(&row.id) && tasks.iter().all(|task| task.id != row.id)
            });
            self.rows.extend(tasks.iter().map(Row::waiting));
            self.picked = None;
        }
        if let Some(row) =
            self.rows.iter_mut().find(|row| event.origin.task.as_ref() == Some(&row.id))
        {
            row.observe(&event.kind, &event.origin);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(crate) fn picked(&self) -> Option<&TaskId> {
        self.picked.map(|row| &self.rows[row].id)
    }

    /// Past either end, no task is picked.
    pub(crate) fn pick(&mut self, step: isize) {
        let places = self.rows.len() + 1;
        let from = self.picked.unwrap_or(self.rows.len()) + places;
        self.picked =
            Some(from.saturating_add_signed(step) % places).filter(|row| *row < self.rows.len());
    }

    pub(crate) fn unpick(&mut self) {
        self.picked = None;
    }

    /// Whom a typed message is for: the picked task, or else all that are at work.
    pub(crate) fn listeners(&self) -> Vec<TaskId> {
        let working = self.rows.iter().filter(|row| matches!(row.state, State::Working { .. }));
        self.picked()
            .map_or_else(|| working.map(|row| row.id.clone()).collect(), |id| vec![id.clone()])
    }

    pub(crate) fn progress(&self) -> String {
        let ended = self.rows.iter().filter(|row| matches!(row.state, State::Ended(..)));
        format!("{} of {} ended", ended.count(), text::plural(self.rows.len(), "task"))
    }

    /// Where not all fit in `room` lines, the picked task and those at work are shown first.
    pub(crate) fn lines(
        &self,
        look: Look,
        spinner: char,
        asking: &[&TaskId],
        room: usize,
    ) -> Vec<String> {
        let steps = self.picked.iter().flat_map(|row| &self.rows[*row].steps);
        let steps: Vec<_> = steps.map(|step| quote(look, "    ", step)).collect();
        let mut shown: Vec<_> = (0..self.rows.len()).collect();
        shown.sort_by_key(|row| (self.picked != Some(*row), self.rows[*row].state.dullness()));
        shown.truncate(room.saturating_sub(steps.len() + 1).max(1));
        shown.sort_unstable();
        let rows = shown.into_iter().map(|number| {
            let row = &self.rows[number];
            row.cells(spinner, self.picked == Some(number), asking.contains(&&row.id))
        });
        let headings = ["", "task", "state", "worker", ">time", ">tokens", ">cost", "now"];
        [Table::new(&headings, rows).lines(look), steps].concat()
    }
}

impl State {
    fn dullness(self) -> u8 {
        match self {
            Self::Working { .. } | Self::Checking | Self::InReview => 0,
            Self::Waiting => 1,
            Self::Ended(..) => 2,
        }
    }
}

impl Row {
    fn waiting(task: &Task) -> Self {
        let needs: Vec<_> = task.needs.iter().map(ToString::to_string).collect();
        let after = (!needs.is_empty()).then(|| format!("after {}", text::first_of(&needs, 3)));
        Self {
            id: task.id.clone(),
            state: State::Waiting,
            worker: String::new(),
            began: None,
            usage: Usage::default(),
            steps: after.into_iter().collect(),
        }
    }

    fn observe(&mut self, kind: &Kind, origin: &Origin) {
        match kind {
            Kind::AttemptStart { worker } => {
                self.began.get_or_insert_with(Instant::now);
                self.worker.clone_from(worker);
                self.state = State::Working { attempt: origin.attempt.unwrap_or(1) };
                self.step("started");
            }
            Kind::Prompt { .. } if origin.role == Some(Role::Reviewer) => {
                self.state = State::InReview
            }
            Kind::AttemptEnd { .. } if origin.role.is_none() => self.state = State::Checking,
            Kind::ModelCall { usage, .. } => self.usage += *usage,
            Kind::ToolStart(call) => self.step(&text::call(call)),
            Kind::Message { text } | Kind::Notice { text } => self.step(text),
            Kind::TaskEnd(end) => {
                self.state = State::Ended(end.judgement.verdict, self.began.map(|at| at.elapsed()));
                self.usage = end.usage;
                self.step(text::first_line(&end.judgement.message));
            }
            _ => {}
        }
    }

    fn step(&mut self, step: &str) {
        if self.steps.len() == RECENT_STEPS {
            self.steps.pop_front();
        }
        self.steps.push_back(one_line(step));
    }

    fn cells(&self, spinner: char, picked: bool, asking: bool) -> Vec<Cell> {
        let (tone, mark, state) = match self.state {
            _ if asking => (Tone::Warning, '?', "asks you".into()),
            State::Waiting => (Tone::Faint, '·', "waiting".into()),
            State::Working { attempt: 1 } => (Tone::Accent, spinner, "working".into()),
            State::Working { attempt } => (Tone::Warning, spinner, format!("attempt {attempt}")),
            State::Checking => (Tone::Accent, spinner, "checking".into()),
            State::InReview => (Tone::Keyword, spinner, "in review".into()),
            State::Ended(verdict, _) => {
                (verdict.into(), if verdict.succeeded() { '✓' } else { '✗' }, verdict.to_string())
            }
        };
        let took = match self.state {
            State::Ended(_, took) => took,
            _ => self.began.map(|at| at.elapsed()),
        };
        let tokens = Some(self.usage.tokens()).filter(|tokens| *tokens > 0);
        vec![
            (tone, format!("{}{mark}", if picked { '›' } else { ' ' })),
            (if picked { Tone::Strong } else { Tone::Plain }, self.id.to_string()),
            (tone, state),
            (Tone::Faint, self.worker.clone()),
            plain(took.map(text::duration).unwrap_or_default()),
            plain(tokens.map(text::tokens).unwrap_or_default()),
            plain(text::known_cost(&self.usage)),
            (Tone::Faint, self.steps.back().cloned().unwrap_or_default()),
        ]
    }
}
