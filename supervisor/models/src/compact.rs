//! Keeps a transcript within its model's window: first by trimming old tool results, then by
//! summarising old rounds, and last by clipping the newest results.

use std::fmt::Write;

use crate::call::{BYTES_PER_TOKEN, Call, Request};
use crate::fault::{Fault, FaultKind};
use crate::transcript::{Entry, Part, Round, Summary, Transcript, clip};
use crate::{Model, Session};

/// Enough of an old result to remind the model what it was.
const TRIMMED_BYTES: usize = 240;
const SUMMARY_TOKENS: u64 = 4096;

const SUMMARISER: &str = "\
You are given the earlier part of a coding agent's work on a task. It is about to be removed from \
the agent's memory, and your notes will take its place. Write what the agent needs in order to go \
on: what it has done and learned, the files that it changed, what failed and why, and what is \
left. Keep exact names, paths, commands and errors. Be brief, and write only the notes.";

impl Session {
    /// The next request, after whatever compaction it takes.
    pub(crate) async fn fit(
        &self,
        transcript: &mut Transcript,
        model: &Model,
    ) -> Result<Request, Fault> {
        let window = self.window(model);
        let mut request = transcript.request(model);
        let tokens = self.likely_tokens(&request);
        if tokens > window.prompt_room() && transcript.rounds().len() > 1 {
            let share = window.prompt_room() as f64 / tokens as f64;
            self.compact(transcript, model, (request.json.len() as f64 * share) as usize).await?;
            request = transcript.request(model);
        }
        let output = window.output_after(self.likely_tokens(&request));
        Ok(request.with_output(output))
    }

    /// Summarises all but the first and the latest round, however much room is left.
    pub async fn compact_now(&self, transcript: &mut Transcript) -> Result<(), Fault> {
        let (model, old) = (&self.terms().models[0], transcript.rounds().len().saturating_sub(2));
        if old > 0 {
            let room = (self.window(model).prompt_room() * BYTES_PER_TOKEN) as usize;
            trim(transcript, old + 1, TRIMMED_BYTES);
            let summary = self.summarise(transcript, model, old, room, room / 16).await?;
            transcript.append(Entry::Summary(summary));
        }
        Ok(())
    }

    /// Goes well below `room` bytes, since each compaction costs the provider's cache.
    async fn compact(
        &self,
        transcript: &mut Transcript,
        model: &Model,
        room: usize,
    ) -> Result<(), Fault> {
        let size = |transcript: &mut Transcript| transcript.request(model).json.len();
        let before = size(transcript);
        let history: usize = transcript.rounds()[1..].iter().map(weight).sum();
        // The system prompt, the tools and the task stay whatever happens.
        let fixed = before.saturating_sub(
            history + transcript.summary().map_or(0, |summary| summary.text().len()),
        );
        let free = room.saturating_sub(fixed).max(room / 4);
        let old = old_rounds(transcript.rounds(), free / 4);
        trim(transcript, old + 1, TRIMMED_BYTES);
        if old > 0 && size(transcript) > fixed + free * 2 / 3 {
            let summary = self.summarise(transcript, model, old, room, free / 4).await?;
            transcript.append(Entry::Summary(summary));
        }
        if size(transcript) > fixed + free {
            let results: usize = transcript.rounds().iter().map(|round| round.results.len()).sum();
            trim(transcript, transcript.rounds().len(), free / 2 / results.max(1));
        }
        let after = size(transcript);
        if after < before {
            let [from, to] = [before, after].map(|bytes| self.state().gauge.likely(bytes));
            self.notice(format!("compacted the conversation from about {from} tokens to {to}"));
        }
        Ok(())
    }

    /// What stands for the `old` rounds after the task: about `bytes`, from a request within `room`.
    async fn summarise(
        &self,
        transcript: &Transcript,
        model: &Model,
        old: usize,
        room: usize,
        bytes: usize,
    ) -> Result<Summary, Fault> {
        let earlier = transcript.summary().cloned().unwrap_or_default();
        let (task, rounds) = (&transcript.rounds()[0], &transcript.rounds()[1..=old]);
        let story: String = rounds.iter().map(retell).collect();
        let mut asking = Transcript::new(SUMMARISER.into(), Vec::new());
        // The first round also holds the summary before this one.
        asking.say(clip(&task.said.join("\n\n"), room / 4));
        asking.say(format!("The work to summarise:\n{}", clip(&story, room / 2)));
        let output = (bytes as u64 / BYTES_PER_TOKEN).clamp(256, SUMMARY_TOKENS);
        let request = asking.request(model).with_output(output.min(model.output_limit()));
        let notes = match self.write(&request).await {
            Ok(notes) if !notes.trim().is_empty() => notes,
            Err(fault) if !fault.is_about_size() && fault.kind != FaultKind::Rejected => {
                return Err(fault);
            }
            // A plain excerpt serves better than giving up.
            _ => earlier.notes + &story,
        };
        let said = rounds
            .iter()
            .flat_map(|round| &round.said)
            .fold(earlier.said, |all, text| all + "\n\n" + text);
        let notes = clip(&notes, bytes.min(SUMMARY_TOKENS as usize * 4)).into();
        Ok(Summary { rounds: old, notes, said: clip(said.trim(), bytes).into() })
    }

    async fn write(&self, request: &Request) -> Result<String, Fault> {
        let mut call = Call::open(self, request).await?;
        call.read_to_end(drop).await?;
        Ok(call.draft().parts.iter().filter_map(Part::as_text).collect())
    }
}

impl Transcript {
    /// The conversation as text for another agent, in about `bytes`.
    pub fn story(mut self, bytes: usize) -> String {
        let rounds = self.rounds().len();
        trim(&mut self, rounds, TRIMMED_BYTES);
        let task = format!("User: {}\n", self.rounds()[0].said.join("\n\n"));
        let story = self.rounds()[1..].iter().map(retell).fold(task, |all, round| all + &round);
        clip(&story, bytes).into()
    }

    /// About how many tokens each part of the conversation takes.
    pub fn shares(&self) -> [(&'static str, u64); 3] {
        let tokens = |bytes: fn(&Round) -> usize| {
            self.rounds().iter().map(bytes).sum::<usize>() as u64 / BYTES_PER_TOKEN
        };
        [
            ("your messages", tokens(|round| round.said.iter().map(String::len).sum())),
            ("replies", tokens(|round| serde_json::to_vec(round.parts()).map_or(0, |it| it.len()))),
            ("tool results", tokens(|round| round.results.iter().map(|it| it.output.len()).sum())),
        ]
    }
}

/// How many rounds after the task are left when the newest `bytes`, and one at least, are set apart.
fn old_rounds(rounds: &[Round], bytes: usize) -> usize {
    let mut total = 0;
    let newest = rounds[1..].iter().rev().take_while(|round| {
        total += weight(round);
        total <= bytes
    });
    rounds.len() - 1 - newest.count().max(1)
}

fn trim(transcript: &mut Transcript, rounds: usize, bytes: usize) {
    let mut results = transcript.rounds()[..rounds].iter().flat_map(|round| &round.results);
    if results.any(|result| clip(&result.output, bytes).len() < result.output.len()) {
        transcript.append(Entry::Trim { rounds, bytes });
    }
}

/// About the bytes that a round takes in a request.
fn weight(round: &Round) -> usize {
    serde_json::to_vec(&(&round.reply, &round.results, &round.said)).map_or(0, |json| json.len())
        + round.images.iter().map(|shown| shown.stand_in.text.len()).sum::<usize>()
}

fn retell(round: &Round) -> String {
    let mut story = format!("\nAgent: {}\n", round.text());
    for (call, result) in round.answers() {
        let args = clip(&call.args, 2 * TRIMMED_BYTES);
        let _ = writeln!(story, "{}({args}) gave: {}", call.tool, result.text());
    }
    for text in &round.said {
        let _ = writeln!(story, "User: {text}");
    }
    story
}
