//! Writes each event to the journal first, and then tells the observer.

use std::sync::Arc;

use ganger_protocol::event::{Event, Kind, Origin, RunStart};
use ganger_protocol::plan::TaskId;
use ganger_protocol::usage::Usage;
use ganger_store::{Journal, StoreError};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;

use super::history::Position;
use super::{Begun, Record};
use crate::Observer;
use crate::error::Setback;
use crate::halt::Halt;
use crate::thread::Turn;

pub(crate) struct Recorder {
    run: Arc<str>,
    observer: Box<dyn Observer>,
    halt: Halt,
    state: Mutex<State>,
}

struct State {
    /// `None` once the run has ended, so that another process can take it up at once.
    journal: Option<Journal>,
    position: Position,
    /// The thread that is written to as well.
    turn: Option<Arc<Turn>>,
}

impl Recorder {
    pub(crate) fn new(
        run: &str,
        journal: Journal,
        position: Position,
        observer: Box<dyn Observer>,
        halt: Halt,
        turn: Option<Arc<Turn>>,
    ) -> Self {
        let state = Mutex::new(State { journal: Some(journal), position, turn });
        Self { run: run.into(), observer, halt, state }
    }

    /// One write, so that any run whose start has been seen can be resumed.
    pub(crate) fn begin(&self, start: RunStart, begun: Begun) {
        let record = line(&Record::Begun(begun.into()));
        self.emit_with(&Origin::default(), Kind::RunStart(start), &record);
    }

    pub(crate) fn emit(&self, origin: &Origin, kind: Kind) {
        self.emit_with(origin, kind, "");
    }

    fn emit_with(&self, origin: &Origin, kind: Kind, record: &str) {
        let mut state = self.state.lock();
        if let Kind::ModelCall { usage, .. } = &kind {
            state.position.ledger.add(origin.task.as_ref(), *usage);
        }
        state.position.seq += 1;
        let (seq, time, run) = (state.position.seq, Timestamp::now(), self.run.clone());
        let event = Event { kind, seq, time, run, origin: origin.clone() };
        let lines = line(&event) + record;
        self.write(&mut state, |journal| journal.append(lines.as_bytes()));
        self.insist_on(state.turn.as_ref().map(|turn| turn.hear(&event)));
        if let Kind::RunEnd(_) = event.kind {
            (state.journal, state.turn) = (None, None);
        }
        (self.observer)(&event, &lines[..lines.len() - record.len()]);
    }

    /// An event about the run as a whole.
    pub(crate) fn announce(&self, kind: Kind) {
        self.emit(&Origin::default(), kind);
    }

    pub(crate) fn record(&self, record: &Record) {
        let mut state = self.state.lock();
        self.write(&mut state, |journal| journal.append(line(record).as_bytes()));
        if let Record::Said { lane, entries } = record {
            let turn = state.turn.as_ref().filter(|turn| turn.speaks(&lane.task));
            self.insist_on(turn.map(|turn| turn.keep(entries)));
        }
    }

    pub(crate) fn sync(&self) {
        self.write(&mut self.state.lock(), |journal| journal.sync());
    }

    /// Enters a model call in the ledger, and releases its reservation.
    pub(crate) fn settle(&self, call: u64, origin: &Origin, model: String, usage: Usage) {
        let settled = Record::Settled { call };
        if usage == Usage::default() {
            self.record(&settled);
        } else {
            self.emit_with(origin, Kind::ModelCall { model, usage }, &line(&settled));
        }
    }

    /// What one task has spent, with its reviews; or the whole run.
    pub(crate) fn usage(&self, task: Option<&TaskId>) -> Usage {
        let ledger = &self.state.lock().position.ledger;
        task.map_or(ledger.total, |task| ledger.of(task))
    }

    pub(crate) fn against_budget(&self) -> Usage {
        self.state.lock().position.ledger.against_budget()
    }

    fn write(&self, state: &mut State, write: impl FnOnce(&mut Journal) -> Result<(), StoreError>) {
        self.insist_on(state.journal.as_mut().map(write));
    }

    /// A run that cannot write down what it does must not go on doing it.
    fn insist_on(&self, written: Option<Result<(), StoreError>>) {
        if let Some(Err(error)) = written {
            self.halt.stop_everything(Setback::from(error).0);
        }
    }
}

pub(crate) fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("paths were checked to be text, and maps have text keys")
        + "\n"
}
