//! The native worker's transcript, and the way each tool call takes through the supervisor.

use std::collections::VecDeque;

use ganger_context::forms::{Form, REVERT_TURN};
use ganger_models::{Entry, Reply, ToolCall, ToolSpec, Transcript};
use ganger_protocol::event::{Kind, ToolEnd, ToolStart};
use ganger_protocol::link::{Answer, Call, Turn};
use ganger_protocol::tools::Tool;
use serde_json::Value;

use super::Reporter;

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
    fn has(self, tool: Tool) -> bool {
        match (self, tool) {
            (_, Tool::CopySkillResource) => false,
            (Self::Everything, _) => true,
            (_, Tool::GiveUp) => self != Self::Reviewing,
            (_, Tool::ExecuteCommand | Tool::BackgroundJob) => self != Self::Planning,
            _ => tool.read_only(),
        }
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
}

/// What comes next from a reply.
pub(super) enum Step {
    Turn(Turn),
    Revert(ToolStart),
    Submit(ToolStart),
}

impl Conversation {
    /// `past` is the transcript so far, when a run is resumed.
    pub(crate) fn new(
        system: String,
        toolset: Toolset,
        submit: Option<Form>,
        past: Vec<Entry>,
    ) -> Self {
        let form = submit.or((toolset == Toolset::Everything).then_some(REVERT_TURN));
        let spec = |name: &str, description: &str, parameters| ToolSpec {
            name: name.into(),
            description: description.into(),
            parameters,
        };
        let tools = (Tool::ALL.into_iter().filter(|&tool| toolset.has(tool)))
            .map(|tool| spec(tool.name(), tool.description(), tool.parameters()))
            .chain(form.map(|form| spec(form.name, form.description, (form.parameters)())));
        let mut transcript = Transcript::new(system, tools.collect());
        transcript.replay(past);
        Self { transcript, toolset, form, pending: None }
    }

    pub(crate) fn say(&mut self, reporter: &Reporter, text: String) {
        self.transcript.say(&text);
        reporter.emit(Kind::Prompt { text });
    }

    /// Answers a call on the supervisor's own account.
    pub(crate) fn answer(&mut self, reporter: &Reporter, call: ToolStart, ok: bool, output: &str) {
        let (call_id, tool) = (call.call_id.clone(), call.tool.clone());
        self.transcript.answer(&call_id, ok, output);
        reporter.emit(Kind::ToolStart(call));
        reporter.emit(Kind::ToolEnd(ToolEnd { call_id, tool, ok, output: output.into() }));
    }

    pub(super) fn take_up(&mut self, reply: Reply) {
        self.pending = Some(reply);
    }

    /// Calls that an attempt never got to are not run by the next one.
    pub(crate) fn drop_pending_calls(&mut self) {
        self.pending = None;
    }

    /// Hands out the pending reply in order. The worker gets the calls up to the next one that
    /// only the supervisor can carry out.
    pub(super) fn next_step(&mut self, reporter: &Reporter) -> Option<Step> {
        let reply = self.pending.take()?;
        let mut waiting = VecDeque::from(reply.calls);
        let mut calls = Vec::new();
        while let Some(call) = waiting.pop_front_if(|call| !self.is_own(call)) {
            calls.push(self.screen(reporter, call));
        }
        let step = match waiting.pop_front_if(|_| calls.is_empty()) {
            None => Step::Turn(Turn {
                text: reply.text.clone(),
                calls,
                finish: reply.finish,
                forgot: false,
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

    /// Answers at once a call that must not be run.
    fn screen(&mut self, reporter: &Reporter, call: ToolCall) -> Call {
        let offered = Tool::named(&call.tool).is_some_and(|tool| self.toolset.has(tool));
        let refusal = match &call.args {
            Err(why) => Some(why.clone()),
            Ok(_) if offered => None,
            Ok(_) => Some(format!("You have no tool named `{}`.", call.tool)),
        };
        let call = started(call);
        if let Some(why) = &refusal {
            self.answer(reporter, call.clone(), false, why);
        }
        let answered = refusal.map(|output| Answer { ok: false, output });
        Call { id: call.call_id, tool: call.tool, args: call.args, answered, attachment: None }
    }
}

fn started(call: ToolCall) -> ToolStart {
    ToolStart { call_id: call.id, tool: call.tool, args: call.args.unwrap_or_default() }
}
