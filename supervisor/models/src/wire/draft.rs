//! An answer as far as it has arrived, in terms that all wires share.

use ganger_protocol::link::Finish;
use ganger_protocol::usage::Usage;
use serde_json::Value;

use crate::Report;
use crate::fault::{Fault, FaultKind};
use crate::transcript::{Opaque, Part};

const MAX_NOTED_CALLS: usize = 256;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Keep {
    #[default]
    Content,
    /// Only usage, the ending and which calls were made, so that passing a stream on takes no memory.
    Counts,
}

#[derive(Debug, Default)]
pub(crate) struct Draft {
    keep: Keep,
    pub parts: Vec<Part>,
    /// The wire's own index of a part, with its place in `parts`.
    indexes: Vec<(u64, usize)>,
    pub reasoning: String,
    /// Deltas that nobody has been told of yet.
    pub news: Vec<Report>,
    /// Bytes of text, reasoning and arguments so far.
    pub written: usize,
    /// The provider's count of the prompt; its `output` is not used.
    pub prompt: Option<Usage>,
    pub output: Option<u64>,
    /// What the provider says that the call cost, as OpenRouter puts it.
    pub bill: Option<f64>,
    pub ending: Option<Result<Finish, Fault>>,
    /// The text is a refusal, whatever the ending says.
    pub(super) refused: bool,
    /// The wire's last event has come.
    pub closed: bool,
}

impl Draft {
    pub(crate) fn new(keep: Keep) -> Self {
        Self { keep, ..Self::default() }
    }

    /// Whether the provider turned the request away, though with a status of 200.
    pub(crate) fn is_only_an_error(&self) -> bool {
        self.closed
            && matches!(self.ending, Some(Err(_)))
            && self.written == 0
            && self.prompt.is_none()
    }

    pub(super) fn keeps(&self) -> bool {
        self.keep == Keep::Content
    }

    /// Counts a delta, and says whether there is anything to keep.
    pub(super) fn hear(&mut self, delta: &str) -> bool {
        if delta.is_empty() {
            return false;
        }
        self.written += delta.len();
        // A count that came earlier leaves this out.
        self.output = None;
        self.keeps()
    }

    pub(super) fn add_text(&mut self, delta: String) {
        if self.hear(&delta) {
            match self.parts.last_mut() {
                Some(Part::Text { text, .. }) => text.push_str(&delta),
                _ => self.parts.push(Part::text(&delta)),
            }
            self.news.push(Report::Text(delta));
        }
    }

    pub(super) fn add_reasoning(&mut self, delta: &str) {
        if self.hear(delta) {
            self.reasoning.push_str(delta);
            self.news.push(Report::Reasoning(delta.to_owned()));
        }
    }

    pub(super) fn open(&mut self, index: Option<u64>, part: Part) {
        if self.keeps() || (part.as_call().is_some() && self.parts.len() < MAX_NOTED_CALLS) {
            self.indexes.extend(index.map(|index| (index, self.parts.len())));
            self.parts.push(part);
        }
    }

    /// The place in `parts` of the part that was last opened under this index.
    pub(super) fn place(&self, index: Option<u64>) -> Option<usize> {
        self.indexes.iter().rfind(|(known, _)| Some(*known) == index).map(|&(_, place)| place)
    }

    /// For wires whose `total` includes the cached tokens. Zeros mean that nothing was counted.
    pub(super) fn count(&mut self, total: u64, cache_read: u64, cache_write: u64, output: u64) {
        if total > 0 {
            let input = total.saturating_sub(cache_read.saturating_add(cache_write));
            self.prompt = Some(Usage { input, cache_read, cache_write, ..Usage::default() });
            self.output = Some(output).filter(|&tokens| tokens > 0 || self.written == 0);
        }
    }

    pub(super) fn note_bill(&mut self, usage: &Value) {
        let upstream = match usage["is_byok"].as_bool() {
            // With the user's own key for the host, `cost` is only OpenRouter's fee.
            Some(true) => usage["cost_details"]["upstream_inference_cost"].as_f64(),
            _ => Some(0.0),
        };
        self.bill = [usage["cost"].as_f64(), upstream].into_iter().sum();
    }

    fn has_call(&self) -> bool {
        self.parts.iter().any(|part| part.as_call().is_some())
    }

    /// Only an ending that is known to be good is a success.
    pub(super) fn finish(&mut self, reason: &str) {
        let fault = |kind| Err(Fault::new(kind, format!("ended its answer with `{reason}`")));
        let ending = match reason.to_lowercase().as_str() {
            "" => return,
            _ if self.refused => Ok(Finish::Refusal),
            // The server could not parse the call that the model wrote.
            "tool_calls" | "tool_use" if !self.has_call() => {
                let what = format!("ended its answer with `{reason}`, but sent no call");
                Err(Fault::new(FaultKind::Passing, what))
            }
            other if other.ends_with("malformed_function_call") => fault(FaultKind::Passing),
            "stop" | "tool_calls" | "function_call" | "eos" | "end_turn" | "tool_use"
            | "stop_sequence" | "completed" => Ok(Finish::Complete),
            "length" | "max_tokens" | "max_output_tokens" => Ok(Finish::Length),
            "content_filter" | "sensitive" | "refusal" => Ok(Finish::Refusal),
            "model_context_window_exceeded" => fault(FaultKind::Overflow),
            "network_error" | "error" | "abort" | "insufficient_system_resource" => {
                fault(FaultKind::Passing)
            }
            _ => fault(FaultKind::Rejected),
        };
        // A later word cannot make a bad ending good.
        if matches!(self.ending, None | Some(Ok(Finish::Complete))) {
            self.ending = Some(ending);
        }
    }

    pub(super) fn fail(&mut self, error: &Value) {
        self.ending = Some(Err(Fault::from_event(error)));
        self.closed = true;
    }
}

/// Adds a delta to a text field.
pub(super) fn extend(opaque: &mut Opaque, field: &str, delta: &str) {
    match opaque.get_mut(field) {
        Some(Value::String(text)) => text.push_str(delta),
        _ => drop(opaque.insert(field.to_owned(), delta.into())),
    }
}
