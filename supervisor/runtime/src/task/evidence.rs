//! Gathers the evidence that the verdict function asks for.

use ganger_context::brief::{self, Exhibit};
use ganger_engine::verdict::{Evidence, Opinion, Ruling, Trial, judge};
use ganger_protocol::event::Kind;
use ganger_protocol::plan::Work;
use ganger_protocol::value::Review;
use ganger_protocol::verdict::{Judgement, StopReason};
use ganger_protocol::wording::some_of;
use ganger_workspace::Summary;
use serde_json::Value;

use super::lane::{Done, Lane};
use super::{Guard, Race, TouchedTests};
use crate::check::Errand;
use crate::error::Setback;
use crate::setup::Base;

pub(super) struct Finding {
    pub(super) judgement: Judgement,
    /// The answer as JSON, where it fits the task's schema.
    pub(super) output: Option<Value>,
    pub(super) approved: bool,
}

impl From<Judgement> for Finding {
    fn from(judgement: Judgement) -> Self {
        Self { judgement, output: None, approved: false }
    }
}

impl Lane<'_> {
    pub(super) async fn judge(&self, done: &Done) -> Result<Finding, Setback> {
        let Race { site, task, halt, .. } = self.race;
        let spec = &*task.spec;
        let errand = Errand {
            settings: &spec.settings,
            walls: &spec.walls,
            halt,
            origin: done.origin.clone(),
        };
        let (summary, work) = match spec.read_only() {
            true => (&Summary::default(), done.base.clone()),
            false => (&*done.summary, site.advance(&done.base, done.changes.tree(), &done.summary)),
        };
        let output = spec.schema.as_ref().map(|schema| schema.read(&done.ending.end.text));
        let mut evidence = self.plain_to_see(done, summary).await?;
        let touched = match &spec.settings.check {
            Some(check) => {
                TouchedTests::find(site, spec, &mut Guard::of(check), done.changes, summary).await?
            }
            None => TouchedTests::default(),
        };
        evidence.touched_tests = touched.names();
        evidence.misfit = output.clone().and_then(Result::err);

        let check = spec.settings.check.as_deref().unwrap_or_default();
        let judgement = loop {
            match judge(&evidence) {
                Ruling::Final(judgement) => break judgement,
                Ruling::NeedsCheck => {
                    evidence.check = Some(site.check(&errand, check, &work).await?)
                }
                Ruling::NeedsCheckWithOldTests => {
                    let tests = some_of(&evidence.touched_tests);
                    let text = format!("checking again with {tests} as they were");
                    site.recorder.emit(&done.origin, Kind::Notice { text });
                    let tree = touched.put_back(site, work.tree).await?;
                    evidence.check_with_old_tests =
                        Some(site.check(&errand, check, &work.with_tree(tree)).await?);
                }
                Ruling::NeedsOpinion => {
                    evidence.opinion =
                        Some(self.ask_reviewer(&errand, done, &work, &evidence).await?);
                }
            }
        };
        let approved = evidence.opinion == Some(Opinion::Approved);
        Ok(Finding { judgement, output: output.and_then(Result::ok), approved })
    }

    /// The evidence that needs no command and no model.
    async fn plain_to_see(&self, done: &Done, summary: &Summary) -> Result<Evidence, Setback> {
        let Race { site, task, .. } = self.race;
        let spec = &*task.spec;
        let changed = || summary.changed.iter().map(|changed| &changed.path);
        let not_redone = self.not_redone(summary);
        let promise_kept = spec.writes.is_empty()
            || changed().chain(&not_redone).any(|path| spec.writes.matches(path));
        let by_agent = matches!(spec.task.work, Work::Prompt(_));
        let (changes, finished) = (done.changes, done.ending.end.stop_reason == StopReason::Stop);
        let marked = match by_agent && finished && !summary.changed.is_empty() {
            true => site.files(move |workspace| workspace.unresolved(&changes)).await?,
            false => Vec::new(),
        };
        // It may have made the change under another name, which only a check or a reviewer can tell.
        let moved_on = finished && !not_redone.is_empty() && self.has_worked_on(changes).await?;
        if moved_on {
            let text = brief::not_redone(&not_redone);
            site.recorder.emit(&done.origin, Kind::Notice { text });
        }
        Ok(Evidence {
            end: done.ending.end.clone(),
            interruption: done.ending.interruption.clone(),
            changed_something: !summary.changed.is_empty(),
            protected: changed()
                .chain(summary.ignored_files.iter().map(|ignored| &ignored.path))
                .filter(|path| spec.protect.matches(path))
                .cloned()
                .collect(),
            unkept_promise: spec.settings.writes.clone().filter(|_| !promise_kept),
            unmended: if moved_on { marked } else { [marked, not_redone.clone()].concat() },
            touched_tests: Vec::new(),
            misfit: None,
            check_by: spec.settings.check.as_ref().map(|_| task.author),
            review: if spec.reviewer.is_empty() {
                Review::Never
            } else {
                spec.settings.review.unwrap_or(Review::Auto)
            },
            check: None,
            check_with_old_tests: None,
            opinion: None,
        })
    }

    async fn ask_reviewer(
        &self,
        errand: &Errand<'_>,
        done: &Done,
        work: &Base,
        evidence: &Evidence,
    ) -> Result<Opinion, Setback> {
        let Race { site, task, .. } = self.race;
        let changes = done.changes;
        let diff = match evidence.changed_something {
            true => site.files(move |workspace| workspace.diff_changes(&changes)).await?,
            false => Vec::new(),
        };
        let mut findings = Vec::new();
        if evidence.check.is_some() {
            findings
                .push("The supervisor ran the task's check on this work, and it passed.".into());
        }
        if let Some(Trial::Failed(why)) = &evidence.check_with_old_tests {
            findings.push(brief::weakened_tests(&evidence.touched_tests, why));
        }
        let not_redone = self.not_redone(&done.summary);
        findings.extend((!not_redone.is_empty()).then(|| brief::not_redone(&not_redone)));
        let answer = &done.ending.end.text;
        let exhibit = Exhibit {
            assignment: &self.inbox.amend(&task.brief),
            answer,
            diff: &diff,
            trail: Some(&self.trail),
            findings: &findings,
        };
        site.review(errand, &task.spec.reviewer, exhibit.text(), work).await
    }
}
