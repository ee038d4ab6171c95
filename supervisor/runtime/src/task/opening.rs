//! How a lane goes on: after a rejection, after a late message, and after a resume.

use std::path::Path;

use ganger_context::brief;
use ganger_engine::course::{Doer, Next};
use ganger_protocol::verdict::{Judgement, Reason, StopReason, Verdict};
use ganger_protocol::wording::some_of;
use ganger_workspace::{ChangeSet, Merge, Summary};

use super::lane::{Done, Lane, Step};
use crate::error::Setback;
use crate::journal::LaneHistory;
use crate::setup::Base;

/// How an attempt starts.
pub(super) enum Opening {
    /// On the run's newest tree. An agent is told what went wrong before.
    Afresh { after: Option<Judgement> },
    /// With the files and the transcript of the attempt before.
    Continue { base: Base, carry: Option<ChangeSet>, feedback: String },
}

impl Opening {
    /// For an agent that has finished without hearing all that it was sent.
    pub(super) fn for_late_message(done: &Done) -> Self {
        let feedback = "A message came just as you finished. Your files are as you left them.";
        let (base, carry) = (done.base.clone(), Some(done.changes));
        Self::Continue { base, carry, feedback: feedback.into() }
    }
}

impl Lane<'_> {
    pub(super) async fn reopen(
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
        self.to_redo = self.not_redone(&done.summary);
        if next == Next::Mend {
            let trunk = self.race.site.trunk.lock().await.clone();
            if let Merge::Conflict { mut paths, marked } = self.merge(&trunk, carry).await? {
                let with_markers = self.race.site.files(move |it| it.unresolved(&marked)).await?;
                paths.retain(|path| !with_markers.contains(path));
                self.to_redo.extend(paths);
                (base, carry, self.handed_back) = (trunk, marked, Some(marked));
            }
        }
        if next == Next::Mend && !self.to_redo.is_empty() {
            judgement.message += &format!(
                ". No marker fits in {}, so your change there is gone: make it again",
                some_of(&self.to_redo)
            );
        }
        Ok(Opening::Continue { base, carry: Some(carry), feedback: brief::feedback(&judgement) })
    }

    /// Goes on from where the journal leaves this lane. Finished work is judged, not done again.
    pub(super) async fn pick_up(&mut self, past: LaneHistory, doer: Doer) -> Result<Step, Setback> {
        let LaneHistory { opened, sealed, rejected, earlier, transcript, trail } = past;
        let same_worker = self.workers.iter().position(|worker| worker.name == opened.worker);
        self.workers.rotate_left(same_worker.unwrap_or(0));
        self.past_transcript = if same_worker.is_some() { transcript } else { Vec::new() };
        (self.trail, self.to_redo, self.handed_back) = (trail, opened.to_redo, opened.handed_back);

        // A review that never came is no fault of the work, and a conflict has to be found again
        // to be mended on the newer tree.
        let rejected =
            rejected.filter(|why| !matches!(why.reason, Reason::ReviewFailed | Reason::Conflict));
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

    /// Whether it has changed a file since a conflict handed its work back.
    pub(super) async fn has_worked_on(&self, now: ChangeSet) -> Result<bool, Setback> {
        let Some(then) = self.handed_back else { return Ok(false) };
        self.race.site.files(move |it| Ok(it.diff_changes(&then)? != it.diff_changes(&now)?)).await
    }

    /// The changes that a conflict took from it, and that it has not made again.
    pub(super) fn not_redone(&self, summary: &Summary) -> Vec<String> {
        let is_redone =
            |path| summary.changed.iter().any(|it| Path::new(&it.path).starts_with(path));
        self.to_redo.iter().filter(|&path| !is_redone(path)).cloned().collect()
    }
}
