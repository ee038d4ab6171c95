//! Where all that happens in one attempt is reported.

use std::collections::BTreeSet;
use std::sync::Arc;

use ganger_context::trail::Trail;
use ganger_models::Report;
use ganger_protocol::event::{Denied, Kind, Origin};
use parking_lot::Mutex;

use crate::journal::{Record, Recorder};

const MAX_REFUSALS: usize = 64;

#[derive(Clone)]
pub(crate) struct Reporter {
    recorder: Arc<Recorder>,
    pub(crate) origin: Origin,
    trail: Arc<Mutex<Trail>>,
    /// What the proxy has refused since the agent was last told.
    refusals: Arc<Mutex<BTreeSet<String>>>,
}

impl Reporter {
    /// `trail` is what earlier attempts did to the same files.
    pub(crate) fn new(recorder: &Arc<Recorder>, origin: Origin, trail: Trail) -> Self {
        let trail = Arc::new(Mutex::new(trail));
        Self { recorder: recorder.clone(), origin, trail, refusals: Arc::default() }
    }

    pub(crate) fn emit(&self, kind: Kind) {
        self.trail.lock().note(&kind);
        self.recorder.emit(&self.origin, kind);
    }

    pub(crate) fn take_trail(&self) -> Trail {
        std::mem::take(&mut self.trail.lock())
    }

    pub(super) fn log(&self, text: String) {
        self.recorder.record(&Record::Log { origin: self.origin.clone(), text });
    }

    pub(super) fn refused(&self, denied: Denied) {
        let mut refusals = self.refusals.lock();
        if refusals.len() < MAX_REFUSALS {
            refusals.insert(denied.target.clone());
        }
        self.emit(Kind::Denied(denied));
    }

    pub(super) fn take_refusals(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.refusals.lock())
    }

    pub(super) fn gateway_said(&self, report: Report) {
        match report {
            Report::Reserved { call, model, usage } => {
                self.recorder.record(&Record::Reserved {
                    call,
                    origin: self.origin.clone(),
                    model,
                    usage,
                });
            }
            Report::Spent { call, model, usage } => {
                self.recorder.settle(call, &self.origin, model, usage)
            }
            Report::Notice(text) => self.emit(Kind::Notice { text }),
            Report::Text(_) | Report::Reasoning(_) | Report::QuotaWait(_) => {}
        }
    }
}
