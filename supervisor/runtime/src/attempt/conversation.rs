//! The native worker's transcript, and the order in which a reply's calls are handed out.

use std::collections::VecDeque;

use ganger_context::forms::{Form, REVERT_TURN};
use ganger_models::{Entry, Reply, ToolCall, Transcript};
use ganger_protocol::event::{Kind, Role, ToolEnd, ToolStart};
use ganger_protocol::link::{Answer, Call, Turn};
use ganger_protocol::tools::Tool;
use serde_json::Value;

use super::Reporter;
use crate::pipeline::{Effect, Enclosure, LOAD_SKILL, Passage, Pipeline, ToolOutput};

/// Which of the worker's tools a model is offered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Toolset {
    Everything,
    /// Commands too, since the view is thrown away.
    Investigating,
    Reviewing,
    Planning,
}

impl Toolset {
    pub(crate) fn has(self, tool: Tool) -> bool {
        match (self, tool) {
            (Self::Everything, _) => true,
            (_, Tool::GiveUp) => self != Self::Reviewing,
            (_, Tool::ExecuteCommand | Tool::BackgroundJob) => self != Self::Planning,
            _ => tool.read_only(),
        }
    }

    pub(crate) fn role(self) -> Option<Role> {
        match self {
            Self::Everything | Self::Investigating => None,
            Self::Reviewing => Some(Role::Reviewer),
            Self::Planning => Some(Role::Planner),
        }
    }

    /// Whether it takes a toolbox's tool that has this effect.
    pub(crate) fn admits(self, effect: Effect) -> bool {
        effect == Effect::ReadOnly || matches!(self, Self::Everything | Self::Investigating)
    }
}

/// The tool with which a planner or reviewer hands in its answer.
pub(crate) struct Submission<'a> {
    pub(crate) form: Form,
    /// Takes the answer, or says what is wrong with it.
    pub(crate) accept: &'a mut (dyn FnMut(&Value) -> Result<(), String> + Send),
}

pub(crate) struct Conversation {
    pub(super) transcript: Transcript,
    pub(super) toolset: Toolset,
    form: Option<Form>,
    /// What is left of the model's last reply.
    pending: Option<Reply>,
    /// The last thing said to the model.
    prompt: Option<String>,
    /// Whether the worker has yet to hear that its results have been cut or changed.
    pub(super) forgot: bool,
}

/// What comes next from a reply.
pub(super) enum Step {
    Turn(Turn),
    Revert(ToolStart),
    Submit(ToolStart),
}

impl Conversation {
    /// `past` is the transcript so far, when a run is resumed.
    pub(crate) fn new(toolset: Toolset, submit: Option<Form>, past: Vec<Entry>) -> Self {
        let form = submit.or((toolset == Toolset::Everything).then_some(REVERT_TURN));
        let mut transcript = Transcript::new(String::new(), Vec::new());
        transcript.replay(past);
        transcript
            .retire(LOAD_SKILL, "[This skill was for an earlier task. Load it again if need be.]");
        Self { transcript, toolset, form, pending: None, prompt: None, forgot: false }
    }

    /// Gives the model this attempt's instructions and tools, and what comes with its prompt.
    pub(super) async fn equip(&mut self, pipeline: &mut Pipeline<'_>) {
        let equipment = &pipeline.equipment;
        let tools = equipment.tools().map(|offer| offer.spec.clone());
        let tools = tools.chain(self.form.map(crate::pipeline::spec));
        self.transcript.equip(equipment.system.clone(), tools.collect());
        if let Some(prompt) = self.prompt.take() {
            pipeline.accompany(&prompt, &self.transcript).await;
        }
    }

    pub(super) fn enclose(&mut self, enclosure: Enclosure) {
        match enclosure {
            Enclosure::Once(text) if self.transcript.has_said(&text) => {}
            Enclosure::Once(text) | Enclosure::Text(text) | Enclosure::File(text) => {
                self.transcript.say(text);
            }
            Enclosure::Image(image) => self.transcript.show(image),
        }
    }

    pub(crate) fn say(&mut self, reporter: &Reporter, text: String) {
        self.transcript.say(&text);
        self.prompt = Some(text.clone());
        reporter.emit(Kind::Prompt { text });
    }

    /// Answers a call on the supervisor's own account.
    pub(crate) fn answer(&mut self, reporter: &Reporter, call: ToolStart, ok: bool, output: &str) {
        let (call_id, tool) = (call.call_id.clone(), call.tool.clone());
        reporter.emit(Kind::ToolStart(call));
        self.conclude(reporter, call_id, tool, ToolOutput::new(ok, output));
    }

    pub(super) fn conclude(
        &mut self,
        reporter: &Reporter,
        call_id: String,
        tool: String,
        ToolOutput { ok, text, .. }: ToolOutput,
    ) {
        self.transcript.answer(&call_id, ok, &text);
        reporter.emit(Kind::ToolEnd(ToolEnd { call_id, tool, ok, output: text }));
    }

    pub(super) fn take_up(&mut self, mut reply: Reply) {
        // A skill holds for the other calls of its turn.
        reply.calls.sort_by_key(|call| call.tool != LOAD_SKILL);
        self.pending = Some(reply);
    }

    /// Calls that an attempt never got to are not run by the next one.
    pub(crate) fn drop_pending_calls(&mut self) {
        self.pending = None;
    }

    /// Hands out the pending reply in order. The worker gets the calls up to the next one that
    /// has to wait for them.
    pub(super) async fn next_step(
        &mut self,
        reporter: &Reporter,
        pipeline: &mut Pipeline<'_>,
    ) -> Option<Step> {
        pipeline.clear();
        let reply = self.pending.take()?;
        let mut waiting = VecDeque::from(reply.calls);
        let mut calls = Vec::new();
        while let Some(call) =
            waiting.pop_front_if(|call| !self.is_own(call) && pipeline.has_room_for(&call.tool))
        {
            calls.push(self.dispatch(reporter, pipeline, call).await);
        }
        let step = match waiting.pop_front_if(|_| calls.is_empty()) {
            None => Step::Turn(Turn {
                text: reply.text.clone(),
                calls,
                finish: reply.finish,
                forgot: std::mem::take(&mut self.forgot),
            }),
            Some(call) if call.tool == REVERT_TURN.name => Step::Revert(started(call)),
            Some(call) => Step::Submit(started(call)),
        };
        if !waiting.is_empty() {
            self.pending = Some(Reply { calls: waiting.into(), ..reply });
        }
        Some(step)
    }

    fn is_own(&self, call: &ToolCall) -> bool {
        call.args.is_ok() && self.form.is_some_and(|form| form.name == call.tool)
    }

    /// Answers at once a call that is not for the worker to run.
    async fn dispatch(
        &mut self,
        reporter: &Reporter,
        pipeline: &mut Pipeline<'_>,
        call: ToolCall,
    ) -> Call {
        let (flaw, start) = (call.args.as_ref().err().cloned(), started(call));
        let passage = match flaw {
            None => pipeline.begin(start.clone()).await,
            Some(why) => {
                reporter.emit(Kind::ToolStart(start.clone()));
                Passage::Answered(ToolOutput::new(false, why))
            }
        };
        let (ToolStart { call_id: id, tool, args }, attachment, answered) = match passage {
            Passage::ToWorker(start, attachment) => (start, attachment, None),
            Passage::Answered(output) => {
                let answer = Answer { ok: output.ok, output: output.text.clone() };
                self.conclude(reporter, start.call_id.clone(), start.tool.clone(), output);
                (start, None, Some(answer))
            }
        };
        Call { id, tool, args, answered, attachment }
    }
}

fn started(call: ToolCall) -> ToolStart {
    ToolStart { call_id: call.id, tool: call.tool, args: call.args.unwrap_or_default() }
}
