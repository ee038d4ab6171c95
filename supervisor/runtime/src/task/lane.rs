//! A line of attempts at one task: try, judge, and then merge or go on.

use std::collections::VecDeque;
use std::sync::Arc;

use ganger_context::trail::Trail;
use ganger_engine::course::{Course, Doer, Next};
use ganger_models::Entry;
use ganger_protocol::event::{Kind, Origin, TaskEnd};
use ganger_protocol::excerpt::clip;
use ganger_protocol::plan::Work;
use ganger_protocol::verdict::{Judgement, Reason};
use ganger_protocol::wording::some_of;
use ganger_workspace::{ChangeSet, Merge, Summary};
use tokio::sync::MutexGuard;

use super::evidence::Finding;
use super::opening::Opening;
use super::{Race, TaskResult};
use crate::attempt::{Conversation, Ending};
use crate::error::Setback;
use crate::journal::{Accepted, LaneHistory, LaneId, Record};
use crate::resolve::Worker;
use crate::setup::Base;
use crate::steering::Inbox;

pub(super) struct Lane<'a> {
    pub(super) race: &'a Race<'a>,
    pub(super) id: LaneId,
    /// The present worker, and then those to fall back on.
    pub(super) workers: VecDeque<Arc<Worker>>,
    pub(super) conversation: Option<Conversation>,
    /// The transcript from before a resume, until the conversation is taken up again.
    pub(super) past_transcript: Vec<Entry>,
    pub(super) trail: Trail,
    pub(super) inbox: Inbox,
    /// Paths at which a conflict has cost the agent its change.
    pub(super) to_redo: Vec<String>,
    /// Its work as the last conflict left it.
    pub(super) handed_back: Option<ChangeSet>,
    last: Option<Done>,
    pub(super) mending: Option<MutexGuard<'a, ()>>,
}

/// An attempt whose processes are dead and whose changes are sealed.
#[derive(Clone)]
pub(super) struct Done {
    pub(super) origin: Origin,
    pub(super) worker: String,
    pub(super) base: Base,
    pub(super) ending: Ending,
    pub(super) changes: ChangeSet,
    pub(super) summary: Arc<Summary>,
}

pub(super) enum Step {
    Attempt(Opening),
    Judge(Done),
}

impl<'a> Lane<'a> {
    pub(super) fn new(race: &'a Race<'a>, index: usize, workers: &[Arc<Worker>]) -> Self {
        Self {
            race,
            id: LaneId { task: race.task.spec.task.id.clone(), index },
            workers: workers.iter().cloned().collect(),
            conversation: None,
            past_transcript: Vec::new(),
            trail: Trail::default(),
            inbox: race.site.steering.inbox(&race.task.spec.task.id),
            to_redo: Vec::new(),
            handed_back: None,
            last: None,
            mending: None,
        }
    }

    pub(super) fn worker(&self) -> Arc<Worker> {
        self.workers[0].clone()
    }

    pub(super) async fn run(mut self, past: Option<LaneHistory>) -> TaskResult {
        let result = self.work(past).await;
        if let Some(done) = &self.last {
            self.race.site.workspace.forget_caches(&done.changes);
            for message in self.inbox.unheard() {
                let text = format!("the agent ended before it heard: {}", clip(message, 200));
                self.race.site.recorder.emit(&done.origin, Kind::Notice { text });
            }
        }
        match result {
            Ok(accepted) => TaskResult::Accepted(accepted),
            Err(Setback(judgement)) => match &self.last {
                None => TaskResult::never_started(judgement),
                Some(done) => TaskResult::Unaccepted {
                    end: self.task_end(done, Finding::from(judgement)).into(),
                    status: done.ending.status,
                },
            },
        }
    }

    async fn work(&mut self, past: Option<LaneHistory>) -> Result<Box<Accepted>, Setback> {
        let spec = &self.race.task.spec;
        let doer = match spec.task.work {
            Work::Run(_) => Doer::Command,
            Work::Prompt(_) => Doer::Agent { fallbacks: self.workers.len() - 1 },
        };
        let mut course = Course::new(doer, spec.settings.retries);
        let mut step = match past {
            Some(past) => self.pick_up(past, doer).await?,
            None => Step::Attempt(Opening::Afresh { after: None }),
        };
        loop {
            let done = match step {
                Step::Attempt(opening) => self.attempt(opening).await?,
                Step::Judge(done) => done,
            };
            self.last = Some(done.clone());
            let finding = self.judge(&done).await?;
            let judgement = match finding.judgement.verdict.succeeded() {
                false => finding.judgement,
                true if !self.inbox.unheard().is_empty() => {
                    step = Step::Attempt(Opening::for_late_message(&done));
                    continue;
                }
                true => match self.accept(&done, finding).await? {
                    Ok(accepted) => return Ok(accepted),
                    Err(conflict) => conflict,
                },
            };
            let rejected = Record::Rejected { lane: self.id.clone(), judgement: judgement.clone() };
            self.race.site.recorder.record(&rejected);
            let next = course.after(&judgement);
            if next == Next::End || self.race.halt.interruption().is_some() {
                return Err(Setback(judgement));
            }
            step = Step::Attempt(self.reopen(next, &done, judgement).await?);
        }
    }

    /// Merges work that has passed. The inner error is a conflict.
    async fn accept(
        &self,
        done: &Done,
        finding: Finding,
    ) -> Result<Result<Box<Accepted>, Judgement>, Setback> {
        let Race { site, task, halt, .. } = self.race;
        let mut trunk = site.trunk.lock().await;
        if let Some(why) = halt.interruption() {
            return Err(Setback(why));
        }
        let read_only = task.spec.read_only();
        if !read_only && !done.changes.is_empty() {
            match self.merge(&trunk, done.changes).await? {
                Merge::Clean(tree) => *trunk = site.advance(&trunk, tree, &done.summary),
                Merge::Conflict { paths, .. } => {
                    let message =
                        format!("it conflicts with other tasks' changes to {}", some_of(&paths));
                    return Ok(Err(Judgement::failed(Reason::Conflict, message)));
                }
            }
        }
        halt.stop_this_part();
        let approved = finding.approved;
        let end = self.task_end(done, finding);
        let accepted = Box::new(Accepted {
            end,
            changes: done.changes,
            trunk: trunk.clone(),
            approved,
            read_only,
        });
        site.recorder
            .record(&Record::Accepted { task: self.id.task.clone(), accepted: accepted.clone() });
        Ok(Ok(accepted))
    }

    pub(super) async fn merge(&self, onto: &Base, changes: ChangeSet) -> Result<Merge, Setback> {
        let onto = onto.tree;
        if changes.is_empty() {
            return Ok(Merge::Clean(onto));
        }
        self.race.site.files(move |workspace| workspace.merge(&onto, &changes)).await
    }

    fn task_end(&self, done: &Done, finding: Finding) -> TaskEnd {
        let changed = done.summary.changed.iter().map(|changed| changed.path.clone());
        TaskEnd {
            judgement: finding.judgement,
            stop_reason: Some(done.ending.end.stop_reason),
            worker: Some(done.worker.clone()),
            text: done.ending.end.text.clone(),
            output: finding.output,
            changed: changed.filter(|_| !self.race.task.spec.read_only()).collect(),
            usage: self.race.site.recorder.usage(Some(&self.id.task)),
        }
    }
}
