//! The tasks of a run, and how each has ended.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ganger_context::brief::Assignment;
use ganger_engine::conclusion::Ended;
use ganger_engine::verdict::Author;
use ganger_protocol::excerpt::clip;
use ganger_protocol::plan::{TaskId, Work};

use crate::Error;
use crate::journal::{Accepted, Admitted, History, TaskHistory};
use crate::resolve::{Resolver, TaskSpec};
use crate::setup::Base;
use crate::task::{ReadyTask, TaskResult};

const MAX_ANSWER: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Board {
    cards: Vec<Card>,
    index: HashMap<TaskId, usize>,
    /// The cards that have a result, in the order in which they got it.
    ended: Vec<usize>,
    /// The final check that the planner wrote.
    pub(crate) planners_check: Option<String>,
    /// The user has seen that check and accepted it, so no later plan takes it away.
    pub(crate) check_accepted: bool,
}

pub(crate) struct Card {
    pub(crate) spec: Arc<TaskSpec>,
    /// Who wrote its check.
    pub(crate) author: Author,
    pub(crate) result: Option<TaskResult>,
    /// It counts no more: a later plan has taken its place, or a resume has dropped it.
    pub(crate) replaced: bool,
    is_repair: bool,
    past: TaskHistory,
}

impl Card {
    pub(crate) fn id(&self) -> &TaskId {
        &self.spec.task.id
    }

    pub(crate) fn accepted(&self) -> Option<&Accepted> {
        match &self.result {
            Some(TaskResult::Accepted(accepted)) => Some(accepted),
            _ => None,
        }
    }
}

impl Board {
    pub(crate) fn admit(&mut self, admitted: &Admitted, resolver: &Resolver) -> Result<(), Error> {
        let is_repair = admitted.is_repair;
        let resolve = |task| {
            let spec = if is_repair { resolver.repair(task) } else { resolver.task(task) };
            spec.map_err(|cause| match admitted.tasks.len() {
                1 => cause,
                _ => Error::Task { task: task.id.clone(), cause: cause.into() },
            })
        };
        for spec in admitted.tasks.iter().map(resolve).collect::<Result<Vec<_>, _>>()? {
            self.index.insert(spec.task.id.clone(), self.cards.len());
            let (spec, author, past) = (Arc::new(spec), admitted.author, TaskHistory::default());
            self.cards.push(Card { spec, author, result: None, replaced: false, is_repair, past });
        }
        for id in &admitted.replaces {
            self.cards[self.index[id]].replaced = true;
        }
        if !self.check_accepted && self.planners_check != admitted.check {
            self.planners_check.clone_from(&admitted.check);
            self.check_accepted = admitted.check.is_some() && admitted.author == Author::User;
        }
        Ok(())
    }

    /// Takes over what earlier sittings achieved. Whatever was not accepted is to do again,
    /// except a repair that failed: the final checks say whether one is still called for.
    pub(crate) fn recall(&mut self, history: &mut History) {
        for (id, accepted) in history.accepted.drain(..) {
            self.end(&id, TaskResult::Accepted(accepted.into()));
        }
        for (id, past) in history.unfinished.drain() {
            self.cards[self.index[&id]].past = past;
        }
        for card in self.cards.iter_mut().filter(|card| card.is_repair) {
            card.replaced |= history.failed.contains(card.id());
        }
    }

    pub(crate) fn end(&mut self, id: &TaskId, result: TaskResult) {
        self.ended.push(self.index[id]);
        self.cards[self.index[id]].result = Some(result);
    }

    pub(crate) fn ready(&mut self, id: &TaskId, goal: Option<&str>) -> (ReadyTask, TaskHistory) {
        let past = std::mem::take(&mut self.cards[self.index[id]].past);
        let card = &self.cards[self.index[id]];
        (
            ReadyTask {
                spec: card.spec.clone(),
                author: card.author,
                brief: self.brief(card, goal),
            },
            past,
        )
    }

    /// What the task's agent is told.
    pub(crate) fn brief(&self, card: &Card, goal: Option<&str>) -> String {
        let Work::Prompt(prompt) = &card.spec.task.work else { return String::new() };
        let answer = |id| Some((id, self.cards[self.index[id]].accepted()?.end.text.as_str()));
        let answers = card.spec.task.needs.iter().filter_map(answer).collect();
        Assignment { prompt, goal, answers, settings: &card.spec.settings }.text()
    }

    /// Every task that the run has had, replaced ones too.
    pub(crate) fn all(&self) -> &[Card] {
        &self.cards
    }

    /// The tasks that count.
    pub(crate) fn current(&self) -> impl Iterator<Item = &Card> {
        self.cards.iter().filter(|card| !card.replaced)
    }

    /// The tasks that count, but for repairs.
    pub(crate) fn planned(&self) -> impl Iterator<Item = &Card> {
        self.current().filter(|card| !card.is_repair)
    }

    /// The tasks that count and have ended, in that order.
    pub(crate) fn finished(&self) -> impl DoubleEndedIterator<Item = (&Card, &TaskResult)> {
        let cards = self.ended.iter().map(|&card| &self.cards[card]).filter(|card| !card.replaced);
        cards.filter_map(|card| Some((card, card.result.as_ref()?)))
    }

    pub(crate) fn accepted(&self) -> impl DoubleEndedIterator<Item = (&Card, &Accepted)> {
        self.finished().filter_map(|(card, _)| Some((card, card.accepted()?)))
    }

    pub(crate) fn verdicts(&self) -> Vec<Ended<'_>> {
        self.finished()
            .map(|(card, result)| Ended {
                id: card.id(),
                judgement: &result.end().judgement,
                changed_something: !result.end().changed.is_empty(),
            })
            .collect()
    }

    /// The run's tree as the journal left it.
    pub(crate) fn trunk(&self) -> Base {
        self.accepted().next_back().map(|(_, last)| last.trunk.clone()).unwrap_or_default()
    }

    /// The run's final answer: that of each task which no other builds on.
    pub(crate) fn answer(&self) -> String {
        let needed: HashSet<_> = self.current().flat_map(|card| &card.spec.task.needs).collect();
        let last = self.planned().filter(|card| !needed.contains(card.id()));
        let answers: Vec<_> = last
            .filter_map(|card| Some((card.id(), card.result.as_ref()?.end().text.trim_end())))
            .filter(|(_, text)| !text.is_empty())
            .collect();
        match answers[..] {
            [(_, only)] => only.to_owned(),
            _ => {
                let titled: Vec<_> =
                    answers.iter().map(|(id, text)| format!("{id}:\n{text}")).collect();
                clip(titled.join("\n\n"), MAX_ANSWER)
            }
        }
    }
}
