//! A reply together with all that answers it. History is only ever cut between rounds, so a call
//! cannot be parted from its result.

use std::borrow::Cow;

use ganger_protocol::value::Wire;

use super::entry::{CallPart, Part, Speech, ToolResult};
use super::image::{Block, Shown};
use crate::Model;

#[derive(Debug, Clone, Default)]
pub(crate) struct Round {
    /// Counts from 0, the round of the task, and outlives compaction.
    pub serial: usize,
    /// `None` for the task.
    pub reply: Option<Speech>,
    /// Whether an earlier round used one of its call ids.
    pub reuses_ids: bool,
    pub results: Vec<ToolResult>,
    /// What the user said. It is sent after the results.
    pub said: Vec<String>,
    /// They are sent after what was said.
    pub images: Vec<Shown>,
}

impl Round {
    pub(crate) fn parts(&self) -> &[Part] {
        self.reply.as_ref().map_or(&[], |reply| &reply.parts)
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = &CallPart> {
        self.parts().iter().filter_map(Part::as_call)
    }

    pub(crate) fn text(&self) -> String {
        self.parts().iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n\n")
    }

    pub(crate) fn open_calls(&self) -> impl Iterator<Item = &CallPart> {
        self.calls().filter(|call| self.results.iter().all(|result| result.call != call.id))
    }

    /// The results in the order of their calls, however they came in.
    pub(crate) fn answers(&self) -> impl Iterator<Item = (&CallPart, &ToolResult)> {
        self.calls()
            .filter_map(|call| Some((call, self.results.iter().find(|r| r.call == call.id)?)))
    }

    /// What follows the results.
    pub(crate) fn blocks(&self, model: &Model) -> Vec<Block<'_>> {
        let images = self.images.iter().flat_map(|shown| shown.blocks(model));
        self.said.iter().cloned().map(Block::Text).chain(images).collect()
    }

    /// The results of `tool`.
    pub(super) fn results_of(&mut self, tool: &str) -> impl Iterator<Item = &mut ToolResult> {
        let calls = self.calls().filter(|call| call.tool == tool);
        let ids: Vec<_> = calls.map(|call| call.id.clone()).collect();
        self.results.iter_mut().filter(move |result| ids.contains(&result.call))
    }

    /// Whether `model` wrote the reply, and so may be given its opaque fields.
    pub(crate) fn is_by(&self, model: &Model, wire: Wire) -> bool {
        self.reply.as_ref().is_some_and(|reply| reply.model == model.name() && reply.wire == wire)
    }

    /// A model gets its own ids back. Providers refuse each other's, and any that repeat.
    pub(crate) fn wire_id<'a>(&self, call: &'a CallPart, own: bool) -> Cow<'a, str> {
        if own && !self.reuses_ids {
            return Cow::Borrowed(&call.id);
        }
        let position = self.calls().take_while(|other| other.id != call.id).count();
        Cow::Owned(format!("call_{}_{position}", self.serial))
    }
}

impl ToolResult {
    /// Some providers refuse an empty text.
    pub(crate) fn text(&self) -> &str {
        if self.output.trim().is_empty() { "(no output)" } else { &self.output }
    }
}

/// The start and end of `text`, in at most `bytes`, or in a short note if that is longer.
pub(crate) fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    const NOTE: &str = "\n[cut to save room]\n";
    if text.len() <= bytes.max(NOTE.len()) {
        return Cow::Borrowed(text);
    }
    let half = bytes.saturating_sub(NOTE.len()) / 2;
    let head = &text[..text.floor_char_boundary(half)];
    let tail = &text[text.ceil_char_boundary(text.len() - half)..];
    Cow::Owned([head, NOTE, tail].concat())
}
