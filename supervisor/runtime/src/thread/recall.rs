//! What a thread remembers: showing it, weighing it, and making it less.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use ganger_models::{BYTES_PER_TOKEN, Budget, Catalog, Model, Report, Terms, Transcript};
use ganger_protocol::event::{Event, Kind};
use ganger_protocol::excerpt::clip;
use ganger_protocol::usage::Usage;
use jiff::Timestamp;

use super::log::{self, Note, said};
use super::{Style, Thread};
use crate::journal::line;
use crate::{Context, Error, Order, Runtime};

const MAX_OUTPUT: usize = 32 << 10;

#[derive(Debug, Clone)]
pub struct Listing {
    pub id: String,
    /// The start of its first turn.
    pub title: String,
    pub updated: Timestamp,
}

/// Something that happened in a thread.
#[derive(Debug, Clone)]
pub enum Past {
    Turn {
        text: String,
        style: Style,
    },
    Command {
        command: String,
        output: String,
    },
    Cleared,
    /// Those of a team's attempts are left to the run's own journal.
    Event(Box<Event>),
}

/// What the next request would hold, in estimated tokens.
#[derive(Debug, Clone)]
pub struct Room {
    pub window: u64,
    pub parts: Vec<(&'static str, u64)>,
}

impl Thread {
    /// A project's threads, the latest first.
    pub fn list(runtime: &Runtime, project: &Path) -> Result<Vec<Listing>, Error> {
        let listings = runtime.store.project(project).threads()?.into_iter().map(|file| {
            // One that cannot be read says why when it is opened.
            let title = match log::first(&file, &[log::TURN], 1).unwrap_or_default().pop() {
                Some(Note::Turn { text, .. }) => Order::Ask(text).title(),
                _ => String::new(),
            };
            Listing { id: file.id().into(), title, updated: file.updated().unwrap_or_default() }
        });
        Ok(listings.collect())
    }

    /// The last so many turns, oldest first.
    pub fn recent(&self, turns: usize) -> Result<Vec<Past>, Error> {
        let past = self.0.log.recent(turns)?.into_iter().filter_map(|note| match note {
            Note::Turn { text, style } => Some(Past::Turn { text, style }),
            Note::Command { command, output } => Some(Past::Command { command, output }),
            Note::Event { event } => Some(Past::Event(event)),
            Note::Cleared => Some(Past::Cleared),
            Note::Session { .. } | Note::Said { .. } | Note::Spent { .. } => None,
        });
        Ok(past.collect())
    }

    /// Lets the agent know of a command that the user ran.
    pub fn add_command(&self, command: &str, output: &str) -> Result<(), Error> {
        self.refuse_if_busy()?;
        let output = clip(output, MAX_OUTPUT);
        let told = said(format!("I ran this command myself:\n{command}\n\nIt printed:\n{output}"));
        Ok(self.0.log.append(&[Note::Command { command: command.into(), output }, told])?)
    }

    /// The agent forgets all. The record, the cost and the snapshots stay.
    pub fn clear(&self) -> Result<(), Error> {
        self.refuse_if_busy()?;
        Ok(self.0.log.file.updated().map_or(Ok(()), |_| self.0.log.append(&[Note::Cleared]))?)
    }

    /// What the thread has spent, by model.
    pub fn cost(&self) -> Result<BTreeMap<String, Usage>, Error> {
        let mut cost = BTreeMap::<_, Usage>::new();
        for note in self.0.log.all(&[log::MODEL_CALL, log::SPENT])? {
            let (model, usage) = match note {
                Note::Spent { model, usage } => (model, usage),
                Note::Event { event } => match event.kind {
                    Kind::ModelCall { model, usage } => (model, usage),
                    _ => continue,
                },
                _ => continue,
            };
            *cost.entry(model).or_default() += usage;
        }
        Ok(cost)
    }

    pub async fn room(&self, context: &Context) -> Result<Room, Error> {
        let window = self.models(context)?[0].window();
        let equipment = self.0.runtime.equipment(context).await?;
        let tools = equipment.tools().map(|offer| line(&offer.spec).len()).sum();
        let fixed = [("instructions", equipment.system.len()), ("tools", tools)];
        let fixed = fixed.map(|(name, bytes)| (name, bytes as u64 / BYTES_PER_TOKEN));
        Ok(Room { window, parts: fixed.into_iter().chain(self.transcript()?.shares()).collect() })
    }

    /// Has the model put notes in place of all but the latest exchange. False if there is no more
    /// than that.
    pub async fn compact(&self, context: &Context) -> Result<bool, Error> {
        self.refuse_if_busy()?;
        let (settings, thread) = (context.settings.overlaid(&context.flags), self.clone());
        let (tokens, cost) = (settings.max_tokens().0, settings.max_cost().0);
        let session = self.0.runtime.gateway.session(Terms {
            models: self.models(context)?,
            budget: Budget::new(Some(tokens), Some(cost), Usage::default(), None),
            max_turns: 1,
            retries: settings.model_retries(),
            idle_timeout: settings.idle_timeout(),
            wait_for_quota: None,
            listener: Arc::new(move |report| {
                if let Report::Spent { model, usage, .. } = report {
                    // If this cannot be written, nor can the notes, which says so.
                    thread.0.log.append(&[Note::Spent { model, usage }]).ok();
                }
            }),
        });
        let mut transcript = self.transcript()?;
        session
            .compact_now(&mut transcript)
            .await
            .map_err(|fault| Error::Compact(fault.message))?;
        let entries = transcript.take_new();
        if entries.is_empty() {
            return Ok(false);
        }
        self.0.log.append(&[Note::Said { entries }])?;
        Ok(true)
    }

    pub(super) fn transcript(&self) -> Result<Transcript, Error> {
        let mut transcript = Transcript::new(String::new(), Vec::new());
        transcript.replay(self.0.log.transcript()?);
        Ok(transcript)
    }

    fn models(&self, context: &Context) -> Result<Vec<Model>, Error> {
        let (settings, env) = (context.settings.overlaid(&context.flags), &self.0.runtime.host.env);
        let catalog = Catalog::new(&settings, &context.tables, env, &context.dotenv);
        Ok(catalog.resolve_all(settings.model.as_ref().map_or(&[], |names| &names.0))?)
    }
}
