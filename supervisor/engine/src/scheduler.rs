//! Decides which task starts next. Its caller acts, and reports back.

use std::collections::{HashMap, VecDeque};

use ganger_protocol::plan::TaskId;
use ganger_protocol::verdict::{Judgement, Reason, Verdict};

/// A task, as far as the scheduler cares.
#[derive(Debug, Clone)]
pub struct Node {
    pub id: TaskId,
    /// Ids that are not among the nodes have succeeded before.
    pub needs: Vec<TaskId>,
    /// The workers that it runs at once.
    pub workers: usize,
}

#[derive(Debug, Clone)]
pub enum Input {
    Begin,
    Ended(TaskId, Judgement),
    /// Start nothing more; tasks that have not started end with this.
    Halt(Judgement),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Start(TaskId),
    /// The task will never start, and ends like this.
    Forgo(TaskId, Judgement),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Waiting { unmet: usize },
    Ready,
    Running,
    Ended,
}

#[derive(Debug)]
struct Entry {
    id: TaskId,
    state: State,
    workers: usize,
    dependents: Vec<usize>,
}

#[derive(Debug)]
pub struct Scheduler {
    entries: Vec<Entry>,
    index: HashMap<TaskId, usize>,
    ready: VecDeque<usize>,
    free_workers: usize,
}

impl Scheduler {
    /// The nodes must have passed [`crate::graph::validate`].
    pub fn new(nodes: &[Node], jobs: usize) -> Self {
        let index: HashMap<_, _> = nodes.iter().map(|node| node.id.clone()).zip(0..).collect();
        let entry = |node: &Node| Entry {
            id: node.id.clone(),
            state: State::Waiting { unmet: 0 },
            // A race that is wider than the limit runs alone.
            workers: node.workers.min(jobs),
            dependents: Vec::new(),
        };
        let entries = nodes.iter().map(entry).collect();
        let mut scheduler = Self { entries, index, ready: VecDeque::new(), free_workers: jobs };
        for (task, node) in nodes.iter().enumerate() {
            let mut unmet = 0;
            for &needed in node.needs.iter().filter_map(|need| scheduler.index.get(need)) {
                scheduler.entries[needed].dependents.push(task);
                unmet += 1;
            }
            scheduler.wait_for(task, unmet);
        }
        scheduler
    }

    pub fn step(&mut self, input: Input) -> Vec<Action> {
        let mut actions = Vec::new();
        match input {
            Input::Begin => {}
            Input::Ended(id, judgement) => self.end(self.index[&id], &judgement, &mut actions),
            Input::Halt(judgement) => self.forgo_the_rest(&judgement, &mut actions),
        }
        while let Some(&task) = self.ready.front()
            && self.entries[task].workers <= self.free_workers
        {
            self.ready.pop_front();
            self.free_workers -= self.entries[task].workers;
            self.entries[task].state = State::Running;
            actions.push(Action::Start(self.entries[task].id.clone()));
        }
        actions
    }

    fn wait_for(&mut self, task: usize, unmet: usize) {
        self.entries[task].state = if unmet == 0 {
            self.ready.push_back(task);
            State::Ready
        } else {
            State::Waiting { unmet }
        };
    }

    fn end(&mut self, task: usize, judgement: &Judgement, actions: &mut Vec<Action>) {
        let entry = &mut self.entries[task];
        entry.state = State::Ended;
        self.free_workers += entry.workers;
        let dependents = std::mem::take(&mut entry.dependents);
        let inherited = match judgement.verdict {
            Verdict::Verified | Verdict::Unverified => return self.release(dependents),
            Verdict::Failed | Verdict::Skipped => Judgement::new(
                Verdict::Skipped,
                Reason::DependencyFailed,
                format!("it depends on `{}`, which failed", entry.id),
            ),
            Verdict::Paused | Verdict::Cancelled => judgement.clone(),
        };
        let mut doomed = VecDeque::from(dependents);
        while let Some(task) = doomed.pop_front() {
            doomed.extend(std::mem::take(&mut self.entries[task].dependents));
            actions.extend(self.forgo(task, &inherited));
        }
    }

    fn release(&mut self, dependents: Vec<usize>) {
        for task in dependents {
            if let State::Waiting { unmet } = self.entries[task].state {
                self.wait_for(task, unmet - 1);
            }
        }
    }

    fn forgo_the_rest(&mut self, judgement: &Judgement, actions: &mut Vec<Action>) {
        self.ready.clear();
        actions.extend((0..self.entries.len()).filter_map(|task| self.forgo(task, judgement)));
    }

    fn forgo(&mut self, task: usize, judgement: &Judgement) -> Option<Action> {
        let entry = &mut self.entries[task];
        matches!(entry.state, State::Waiting { .. } | State::Ready).then(|| {
            entry.state = State::Ended;
            Action::Forgo(entry.id.clone(), judgement.clone())
        })
    }
}

#[cfg(test)]
mod tests;
