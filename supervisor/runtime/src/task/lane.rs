//! A line of attempts at one task: try, judge, and then merge or go on.

use std::collections::VecDeque;
use std::sync::Arc;

use ganger_context::brief;
use ganger_context::trail::Trail;
use ganger_engine::course::{Course, Doer, Next};
use ganger_models::Entry;
use ganger_protocol::event::{Origin, TaskEnd};
use ganger_protocol::plan::Work;
use ganger_protocol::verdict::{Judgement, Reason, StopReason, Verdict};
use ganger_protocol::wording::some_of;
use ganger_workspace::{ChangeSet, Merge, Summary};
use tokio::sync::MutexGuard;

use super::evidence::Finding;
use super::{Race, TaskResult};
use crate::attempt::{Conversation, Ending};
use crate::error::Setback;
use crate::journal::{Accepted, LaneHistory, LaneId, Record};
use crate::resolve::Worker;
use crate::setup::Base;

pub(super) struct Lane<'a> {
    pub(super) race: &'a Race<'a>,
    pub(super) id: LaneId,
    /// The present worker, and then those to fall back on.
    workers: VecDeque<Arc<Worker>>,
    pub(super) conversation: Option<Conversation>,
    /// The transcript from before a resume, until the conversation is taken up again.
    pub(super) past_transcript: Vec<Entry>,
    pub(super) trail: Trail,
    last: Option<Done>,
    mending: Option<MutexGuard<'a, ()>>,
}

/// How an attempt starts.
pub(super) enum Opening {
    /// On the run's newest tree. An agent is told what went wrong before.
    Afresh { after: Option<Judgement> },
    /// With the files and the transcript of the attempt before.
    Continue { base: Base, carry: Option<ChangeSet>, feedback: String },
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

enum Step {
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
            last: None,
            mending: None,
        }
    }

    pub(super) fn worker(&self) -> Arc<Worker> {
        self.workers[0].clone()
    }

    pub(super) async fn run(mut self, past: Option<LaneHistory>) -> TaskResult {
        let result = self.work(past).await;
        self.last.iter().for_each(|done| self.race.site.workspace.forget_caches(&done.changes));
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

    async fn reopen(
        &mut self,
        next: Next,
        done: &Done,
        mut judgement: Judgement,
    ) -> Result<Opening, Setback> {
        if judgement.reason == Reason::Conflict && self.mending.is_none() {
            tokio::select! {
                turn = self.race.site.mending.lock() => self.mending = Some(turn),
                why = self.race.halt.interrupted() => return Err(Setback(why)),
            }
        }
        if next == Next::Afresh {
            self.race.site.workspace.forget_caches(&done.changes);
            // A command is its own only worker, and runs again.
            self.workers.rotate_left(1);
            return Ok(Opening::Afresh { after: Some(judgement) });
        }
        let (mut base, mut carry) = (done.base.clone(), done.changes);
        if next == Next::Mend {
            let trunk = self.race.site.trunk.lock().await.clone();
            if let Merge::Conflict { mut paths, marked } = self.merge(&trunk, carry).await? {
                let with_markers = self.race.site.files(move |it| it.unresolved(&marked)).await?;
                paths.retain(|path| !with_markers.contains(path));
                if !paths.is_empty() {
                    judgement.message += &format!(
                        ". No marker fits in {}, so your change there is gone: make it again",
                        some_of(&paths)
                    );
                }
                (base, carry) = (trunk, marked);
            }
        }
        Ok(Opening::Continue { base, carry: Some(carry), feedback: brief::feedback(&judgement) })
    }

    /// Goes on from where the journal leaves this lane. Finished work is judged, not done again.
    async fn pick_up(&mut self, past: LaneHistory, doer: Doer) -> Result<Step, Setback> {
        let LaneHistory { opened, sealed, rejected, earlier, transcript, trail } = past;
        let same_worker = self.workers.iter().position(|worker| worker.name == opened.worker);
        self.workers.rotate_left(same_worker.unwrap_or(0));
        self.past_transcript = if same_worker.is_some() { transcript } else { Vec::new() };
        self.trail = trail;

        // A review that never came is no fault of the work.
        let rejected = rejected.filter(|judgement| judgement.reason != Reason::ReviewFailed);
        let carry = match sealed {
            Some(sealed) if sealed.end.stop_reason == StopReason::Stop && rejected.is_none() => {
                let done = self.done(
                    opened.attempt,
                    opened.worker,
                    opened.base,
                    sealed.end.into(),
                    sealed.changes,
                );
                return Ok(Step::Judge(done.await?));
            }
            _ if doer == Doer::Command => {
                return Ok(Step::Attempt(Opening::Afresh { after: None }));
            }
            Some(sealed) => Some(sealed.changes),
            None => {
                let (view, writes) = (opened.view, self.race.task.spec.writes.clone());
                self.race.site.files(move |workspace| workspace.recover(&view, &writes)).await?
            }
        };
        let interrupted = || Judgement::new(Verdict::Cancelled, Reason::Interrupted, "");
        let feedback = match carry {
            Some(_) => brief::feedback(&rejected.unwrap_or_else(interrupted)),
            None => brief::LOST_VIEW.into(),
        };
        Ok(Step::Attempt(Opening::Continue {
            base: opened.base,
            carry: carry.or(earlier),
            feedback,
        }))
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
        if !task.spec.read_only() && !done.changes.is_empty() {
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
        let accepted =
            Box::new(Accepted { end, changes: done.changes, trunk: trunk.clone(), approved });
        site.recorder
            .record(&Record::Accepted { task: self.id.task.clone(), accepted: accepted.clone() });
        Ok(Ok(accepted))
    }

    async fn merge(&self, onto: &Base, changes: ChangeSet) -> Result<Merge, Setback> {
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
