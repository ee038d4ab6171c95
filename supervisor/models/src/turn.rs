//! A turn of the native worker: from a transcript to the model's next reply.

use std::collections::HashSet;
use std::mem::{replace, take};

use ganger_protocol::link::Finish;
use ganger_protocol::value::Wire;
use serde_json::Value;

use crate::call::{Call, Request};
use crate::fault::{Fault, FaultKind};
use crate::retry::Retries;
use crate::transcript::{CallPart, Entry, Part, Speech, Transcript};
use crate::window::Window;
use crate::{Model, Session};

/// How often one turn's request is made smaller after the provider found it too large.
pub(crate) const MAX_SHRINKS: u32 = 8;

/// No tokenizer packs this many bytes of a real conversation into a token.
const IMPLAUSIBLE_BYTES_PER_TOKEN: u64 = 12;

const CUT_OFF: &str = "The call was not run, because your reply was cut off before its arguments \
                       ended. Send less at once: write a long file in several parts.";

#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    pub finish: Finish,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolCall {
    /// Unique in its turn.
    pub id: String,
    pub tool: String,
    /// A JSON object, or what to tell the model instead of running the call.
    pub args: Result<Value, String>,
}

impl Session {
    /// Gets the model's next reply and appends it, retrying, falling back and compacting as needed.
    ///
    /// Dropping the future leaves the transcript valid and settles the call's cost.
    pub async fn turn(&self, transcript: &mut Transcript) -> Result<Reply, Fault> {
        let _busy = self.begin_turn()?;
        transcript.close_round();
        let mut retries = Retries::new(self, None);
        loop {
            let model = retries.model()?;
            match self.turn_of(model, transcript).await {
                Ok(reply) => return Ok(reply),
                Err(fault) => retries.recover(fault).await?,
            }
        }
    }

    /// Asks one model, and mends the request for as long as it is the request that is at fault.
    async fn turn_of(&self, model: &Model, transcript: &mut Transcript) -> Result<Reply, Fault> {
        let (mut request, mut shrinks) = (self.fit(transcript, model).await?, 0);
        loop {
            let fault = match self.ask(transcript, request.clone()).await {
                Ok(reply) => return Ok(reply),
                Err(fault) => fault,
            };
            if fault.kind == FaultKind::StaleReasoning && transcript.has_reasoning() {
                transcript.append(Entry::DropReasoning);
            } else if fault.is_about_size() && shrinks < MAX_SHRINKS {
                shrinks += 1;
                self.learn(&request, &fault);
            } else {
                return Err(fault);
            }
            let refused = replace(&mut request, self.fit(transcript, model).await?);
            if (request.most, &request.json) == (refused.most, &refused.json) {
                return Err(hopeless(fault));
            }
        }
    }

    pub(crate) fn window(&self, model: &Model) -> Window {
        *self.state().window.get_or_insert_with(|| Window::of(model))
    }

    pub(crate) fn learn(&self, request: &Request, fault: &Fault) {
        let mut window = self.window(&request.model);
        window.learn(fault, self.likely_tokens(request), request.most);
        self.state().window = Some(window);
    }

    pub(crate) fn likely_tokens(&self, request: &Request) -> u64 {
        self.state().gauge.likely(request.json.len())
    }

    async fn ask(&self, transcript: &mut Transcript, mut request: Request) -> Result<Reply, Fault> {
        let (mut call, finish) = loop {
            let mut call = Call::open(self, &request).await?;
            match call.read_to_end(|delta| self.report(delta)).await? {
                // It was the budget that cut this short: wait for the full limit, or pause.
                Finish::Length if call.was_cramped() => request.least = request.most,
                finish => break (call, finish),
            }
        };
        let draft = call.draft();
        if let Some(prompt) = draft.prompt {
            self.notice_cut_prompt(&request, prompt.tokens().saturating_add(prompt.cache_read));
        }
        let mut parts = take(&mut draft.parts);
        let (text, calls) = tidy(&mut parts, finish);
        let model = request.model.name().to_owned();
        transcript.append(Entry::Reply(Speech { model, wire: request.wire, parts }));
        Ok(Reply { text, reasoning: take(&mut draft.reasoning), calls, finish })
    }

    /// Local servers drop what does not fit their window, and answer as if all were well.
    fn notice_cut_prompt(&self, request: &Request, counted: u64) {
        let bytes = request.json.len() as u64;
        // On the other wires, encrypted reasoning makes size a poor guide.
        let cut = request.wire == Wire::Chat && counted < bytes / IMPLAUSIBLE_BYTES_PER_TOKEN;
        if cut && !replace(&mut self.state().told_of_cut_prompt, true) {
            self.notice(format!(
                "{} read only {counted} tokens of about {}, so its server seems to cut the prompt: \
                 raise the server's window (for Ollama, OLLAMA_CONTEXT_LENGTH), and set \
                 --context-window to match",
                request.model.name(),
                bytes / 4,
            ));
        }
    }
}

fn hopeless(fault: Fault) -> Fault {
    let fix = "the request cannot be made smaller: shorten the task, or use a larger window";
    Fault::new(FaultKind::Overflow, format!("{}; {fix}", fault.message.trim_end_matches('.')))
}

/// Makes a reply's parts fit to be sent back, and returns its text and calls.
fn tidy(parts: &mut Vec<Part>, finish: Finish) -> (String, Vec<ToolCall>) {
    parts.retain(|part| match part {
        Part::Text { text, .. } => !text.trim().is_empty(),
        Part::Call(_) => finish != Finish::Refusal,
        Part::Reasoning { .. } => true,
    });
    let (mut texts, mut calls, mut ids) = (Vec::new(), Vec::new(), HashSet::new());
    let last_call = parts.iter().rposition(|part| matches!(part, Part::Call(_)));
    for (place, part) in parts.iter_mut().enumerate() {
        match part {
            Part::Text { text, .. } => texts.push(text.clone()),
            Part::Call(call) => {
                while call.id.is_empty() || !ids.insert(call.id.clone()) {
                    call.id = format!("call_{:016x}", fastrand::u64(..));
                }
                calls.push(check(call, finish == Finish::Length && last_call == Some(place)));
            }
            Part::Reasoning { .. } => {}
        }
    }
    if texts.is_empty() && calls.is_empty() {
        // Providers refuse an empty message in the history.
        parts.push(Part::text("(no reply)"));
    }
    (texts.join("\n\n"), calls)
}

/// Leaves the call valid, since one broken call in the history fails every later request.
fn check(call: &mut CallPart, cut_off: bool) -> ToolCall {
    if call.args.trim().is_empty() {
        call.args = "{}".into();
    }
    let args = match serde_json::from_str(&call.args) {
        _ if cut_off => Err(CUT_OFF.to_owned()),
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err("The call was not run: its arguments must be a JSON object.".to_owned()),
        Err(error) if error.is_eof() => Err(CUT_OFF.to_owned()),
        Err(error) => Err(format!("The call was not run: its arguments are not JSON ({error}).")),
    };
    if args.is_err() {
        call.args = "{}".into();
    }
    let tool = call.tool.clone();
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if !(1..=64).contains(&tool.len()) || !tool.chars().all(allowed) {
        call.tool = "unknown_tool".into();
    }
    ToolCall { id: call.id.clone(), tool, args }
}
