//! A conversation with a model: append-only entries, and the request that they add up to.

mod entry;
mod image;
mod round;

use std::collections::HashSet;

use ganger_protocol::value::Wire;
use serde::Serialize;
use serde_json::Value;

pub use entry::Entry;
pub(crate) use entry::{CallPart, Opaque, Part, Speech, Summary, ToolResult};
pub use image::Image;
pub(crate) use image::{Block, Shown};
pub(crate) use round::{Round, clip};

use crate::Model;
use crate::call::Request;
use crate::wire::{self, Place};

/// Providers limit a request's images and bytes. Beyond this, the older half is dropped.
const MAX_IMAGES: usize = 16;

const INTERRUPTED: &str = "The call was interrupted, and may or may not have taken effect.";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

#[derive(Debug, Clone)]
pub struct Transcript {
    system: String,
    tools: Vec<ToolSpec>,
    /// Never empty: the first holds the task.
    rounds: Vec<Round>,
    /// Its text is the last thing said in the first round.
    summary: Option<Summary>,
    call_ids: HashSet<String>,
    new: Vec<Entry>,
    encoded: Option<Encoded>,
}

/// The start of the next request, as far as it can no longer change.
#[derive(Debug, Clone)]
struct Encoded {
    model: String,
    rounds: usize,
    json: Vec<u8>,
}

impl Transcript {
    pub fn new(system: String, tools: Vec<ToolSpec>) -> Self {
        Self {
            system,
            tools,
            rounds: vec![Round::default()],
            summary: None,
            call_ids: HashSet::new(),
            new: Vec::new(),
            encoded: None,
        }
    }

    /// Replaces the system prompt and the tools.
    pub fn equip(&mut self, system: String, tools: Vec<ToolSpec>) {
        (self.system, self.tools, self.encoded) = (system, tools, None);
    }

    /// Whether nothing has been said yet.
    pub fn is_empty(&self) -> bool {
        matches!(&self.rounds[..], [task] if task.said.is_empty())
    }

    /// Adds a user message. The model reads it after the results of any calls that are open.
    pub fn say(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !text.trim().is_empty() {
            self.append(Entry::Said { text });
        }
    }

    /// Adds an image to the user message.
    pub fn show(&mut self, image: Image) {
        self.append(Entry::Shown(image));
    }

    /// Whether `text` is in a user message that the model still has.
    pub fn has_said(&self, text: &str) -> bool {
        self.rounds.iter().flat_map(|round| &round.said).any(|said| said.contains(text))
    }

    /// Puts `note` in place of each result so far of `tool`.
    pub fn retire(&mut self, tool: &str, note: &str) {
        let holds = |round: &mut Round| round.results_of(tool).any(|it| it.output != note);
        if self.rounds.iter_mut().any(holds) {
            self.append(Entry::Retire { tool: tool.into(), note: note.into() });
        }
    }

    /// Gives an open call of the latest reply its result. Any other id is ignored.
    pub fn answer(&mut self, call: &str, ok: bool, output: impl Into<String>) {
        if self.latest().open_calls().any(|open| open.id == call) {
            self.append(Entry::Result(ToolResult { call: call.into(), ok, output: output.into() }));
        }
    }

    /// The entries added since the last time, for the journal.
    pub fn take_new(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.new)
    }

    /// Goes on from entries that [`take_new`](Self::take_new) once gave.
    pub fn replay(&mut self, entries: impl IntoIterator<Item = Entry>) {
        entries.into_iter().for_each(|entry| self.apply(entry));
    }

    /// Makes it the model's turn: every call has a result, and the model did not speak last.
    pub(crate) fn close_round(&mut self) {
        let open: Vec<_> = self.latest().open_calls().map(|call| call.id.clone()).collect();
        open.iter().for_each(|call| self.answer(call, false, INTERRUPTED));
        if self.latest().results.is_empty() && self.latest().said.is_empty() {
            self.say("Go on.");
        }
    }

    pub(crate) fn append(&mut self, entry: Entry) {
        self.new.push(entry.clone());
        self.apply(entry);
    }

    pub(crate) fn rounds(&self) -> &[Round] {
        &self.rounds
    }

    pub(crate) fn has_reasoning(&self) -> bool {
        self.rounds.iter().flat_map(Round::parts).any(Part::is_reasoning)
    }

    pub(crate) fn summary(&self) -> Option<&Summary> {
        self.summary.as_ref()
    }

    /// Only the newest rounds are encoded afresh, so a turn costs little however long the history.
    pub(crate) fn request(&mut self, model: &Model) -> Request {
        let mut encoded =
            self.encoded.take().filter(|e| e.model == model.name()).unwrap_or_else(|| {
                let json = wire::begin(model, &self.system, &self.tools);
                Encoded { model: model.name().to_owned(), rounds: 0, json }
            });
        let settled = self.rounds.len().saturating_sub(wire::MARKED_ROUNDS);
        for round in &self.rounds[encoded.rounds..settled] {
            wire::add_round(&mut encoded.json, model, round, Place::Settled);
        }
        encoded.rounds = settled;
        let mut json = encoded.json.clone();
        for round in &self.rounds[settled..] {
            wire::add_round(&mut json, model, round, Place::Newest);
        }
        json.extend(b"]}");
        self.encoded = Some(encoded);
        let images = self.rounds.iter().flat_map(|round| &round.images).filter(|_| model.images());
        let images = images.map(|shown| shown.stand_in.clone()).collect();
        Request { images, ..Request::new(model, model.wire(), json) }
    }

    fn latest(&self) -> &Round {
        &self.rounds[self.rounds.len() - 1]
    }

    fn apply(&mut self, entry: Entry) {
        let latest = self.rounds.len() - 1;
        match entry {
            Entry::Said { text } => self.rounds[latest].said.push(text),
            Entry::Shown(image) => {
                self.rounds[latest].images.push(Shown::new(image));
                self.drop_old_images();
            }
            Entry::Retire { tool, note } => {
                let results = self.rounds.iter_mut().flat_map(|round| round.results_of(&tool));
                results.for_each(|result| result.output.clone_from(&note));
                self.history_changed();
            }
            Entry::Result(result) => self.rounds[latest].results.push(result),
            Entry::Reply(speech) => {
                let serial = self.latest().serial + 1;
                let mut round = Round { serial, reply: Some(speech), ..Round::default() };
                let reused = round.calls().filter(|call| !self.call_ids.insert(call.id.clone()));
                round.reuses_ids = reused.count() > 0;
                self.rounds.push(round);
            }
            Entry::Trim { rounds, bytes } => {
                for result in self.rounds.iter_mut().take(rounds).flat_map(|r| &mut r.results) {
                    result.output = clip(&result.output, bytes).into_owned();
                }
                self.history_changed();
            }
            Entry::DropReasoning => self.drop_reasoning(|_| true),
            Entry::Summary(summary) => {
                self.rounds.drain(1..latest.min(summary.rounds + 1).max(1));
                if self.summary.is_some() {
                    self.rounds[0].said.pop();
                }
                self.rounds[0].said.push(summary.text());
                self.summary = Some(summary);
                self.history_changed();
            }
        }
    }

    /// Those of the task stay.
    fn drop_old_images(&mut self) {
        let mut count: usize = self.rounds[1..].iter().map(|round| round.images.len()).sum();
        if count > MAX_IMAGES {
            for round in &mut self.rounds[1..] {
                let dropped = round.images.len().min(count - MAX_IMAGES / 2);
                count -= round.images.drain(..dropped).count();
            }
            self.history_changed();
        }
    }

    /// A signed thinking block may be bound to all that came before it.
    fn history_changed(&mut self) {
        self.drop_reasoning(|wire| wire == Wire::Messages);
    }

    fn drop_reasoning(&mut self, on: impl Fn(Wire) -> bool) {
        self.encoded = None;
        let replies = self.rounds.iter_mut().filter_map(|round| round.reply.as_mut());
        for reply in replies.filter(|reply| on(reply.wire)) {
            reply.parts.retain(|part| !part.is_reasoning());
        }
    }
}
