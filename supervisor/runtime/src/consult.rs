//! The planner and the reviewer: native workers whose only result is what they submit.

use std::collections::HashMap;

use ganger_context::forms::{Form, SUBMIT_PLAN, SUBMIT_REVIEW};
use ganger_context::trail::Trail;
use ganger_engine::graph;
use ganger_engine::verdict::Opinion;
use ganger_models::Model;
use ganger_protocol::event::{Kind, Origin, Role};
use ganger_protocol::plan::{Plan, TaskId};
use ganger_protocol::settings::canonical;
use ganger_workspace::Start;
use serde_json::Value;

use crate::attempt::{Attempt, Conversation, Reporter, Sitting, Submission, Toolset};
use crate::check::Errand;
use crate::error::Setback;
use crate::setup::Base;
use crate::site::Site;
use crate::steering::Inbox;

/// A model's plan is not the user's word, so it can change no setting but these.
const PLAN_KEYS: &[&str] = &["tasks", "check"];
const TASK_KEYS: &[&str] = &["id", "prompt", "needs", "writes", "check"];

struct Question<'a> {
    errand: Errand<'a>,
    models: &'a [Model],
    toolset: Toolset,
    form: Form,
    prompt: String,
}

impl Site {
    /// `earlier` holds the run's tasks so far, and whether each succeeded. The inner error says why
    /// there is no plan.
    pub(crate) async fn plan(
        &self,
        prompt: String,
        earlier: &HashMap<TaskId, bool>,
    ) -> Result<Result<Plan, String>, Setback> {
        let origin = Origin { role: Some(Role::Planner), ..Origin::default() };
        let errand = Errand {
            settings: self.settings(),
            walls: &self.resolver.walls,
            halt: &self.halt,
            origin,
        };
        let models = &self.resolver.planner()?;
        let question =
            Question { errand, models, toolset: Toolset::Planning, form: SUBMIT_PLAN, prompt };
        let _seat = self.seat(1).await?;
        let base = self.trunk.lock().await.clone();
        self.consult(question, &base, |submitted| self.read_plan(submitted, earlier)).await
    }

    fn read_plan(
        &self,
        submitted: &Value,
        earlier: &HashMap<TaskId, bool>,
    ) -> Result<Plan, String> {
        let mut submitted = submitted.clone();
        keep_to(PLAN_KEYS, &mut submitted)?;
        let tasks = submitted.as_object_mut().into_iter().flat_map(|plan| plan.values_mut());
        for task in tasks.filter_map(Value::as_array_mut).flatten() {
            keep_to(TASK_KEYS, task)?;
        }
        let mut plan = Plan::try_from(submitted).map_err(|error| error.to_string())?;
        if self.settings().is_read_only() {
            // A task's own key would win over the user's.
            plan.tasks.iter_mut().for_each(|task| task.settings.writes = None);
        }
        graph::validate(&plan.tasks, earlier).map_err(|error| error.to_string())?;
        for task in &plan.tasks {
            self.resolver.task(task).map_err(|error| error.to_string())?;
        }
        Ok(plan)
    }

    /// `base` holds the work that is under review.
    pub(crate) async fn review(
        &self,
        errand: &Errand<'_>,
        models: &[Model],
        prompt: String,
        base: &Base,
    ) -> Result<Opinion, Setback> {
        let origin = Origin { role: Some(Role::Reviewer), ..errand.origin.clone() };
        let reviewing = Errand { origin, ..errand.clone() };
        let question = Question {
            errand: reviewing,
            models,
            toolset: Toolset::Reviewing,
            form: SUBMIT_REVIEW,
            prompt,
        };
        let (approved, feedback) = match self.consult(question, base, read_review).await? {
            Ok(review) => review,
            Err(why) => return Ok(Opinion::Missing(why)),
        };
        self.recorder.emit(&errand.origin, Kind::Review { approved, feedback: feedback.clone() });
        Ok(if approved { Opinion::Approved } else { Opinion::Rejected(feedback) })
    }

    async fn consult<T: Send>(
        &self,
        Question { errand, models, toolset, form, prompt }: Question<'_>,
        base: &Base,
        read: impl Fn(&Value) -> Result<T, String> + Sync,
    ) -> Result<Result<T, String>, Setback> {
        let setup = self.setup_for(base).await?.unwrap_or_default();
        let view = self.view(Start { tree: base.tree, carry: None, setup }, errand.walls).await?;

        let reporter = Reporter::new(&self.recorder, errand.origin, Trail::default());
        let mut conversation = Conversation::new(toolset, Some(form), Vec::new());
        conversation.say(&reporter, prompt);
        let attempt = Attempt::new(self, errand.settings, errand.walls, errand.halt, reporter);
        let mut answer = None;
        let mut sitting = Sitting {
            session: &attempt.session(models).expect("nobody is consulted without a model"),
            conversation: &mut conversation,
            inbox: &mut Inbox::default(),
            lane: None,
            submission: Some(Submission {
                form,
                accept: &mut |submitted| read(submitted).map(|read| answer = Some(read)),
            }),
            revert: None,
        };
        let ending = attempt.native(view.mounts(), &mut sitting).await;
        self.workspace.discard(view);

        let ending = ending?;
        match ending.interruption {
            Some(why) => Err(Setback(why)),
            None => Ok(answer.ok_or_else(|| ending.complaint())),
        }
    }
}

/// Refuses other keys than `allowed`, and drops the empty `check` by which models mean none.
fn keep_to(allowed: &[&str], object: &mut Value) -> Result<(), String> {
    let Some(object) = object.as_object_mut() else { return Ok(()) };
    object.retain(|key, value| {
        key != "check" || value.as_str().is_none_or(|check| !check.trim().is_empty())
    });
    match object.keys().find(|key| !allowed.contains(&canonical(key).as_str())) {
        Some(key) => {
            Err(format!("`{key}` cannot be set here; the keys are {}", allowed.join(", ")))
        }
        None => Ok(()),
    }
}

fn read_review(submitted: &Value) -> Result<(bool, String), String> {
    let approved = submitted["approved"].as_bool().ok_or("`approved` must be true or false")?;
    Ok((approved, submitted["feedback"].as_str().unwrap_or_default().to_owned()))
}
