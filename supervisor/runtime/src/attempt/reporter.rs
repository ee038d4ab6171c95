//! Where all that happens in one attempt is reported.

use std::sync::Arc;

use ganger_context::trail::Trail;
use ganger_models::Report;
use ganger_protocol::event::{Denied, Kind, Origin};
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, Receiver, Sender};

use crate::journal::{Record, Recorder};

const INBOX: usize = 64;

/// Messages for the agent: steering, and refusals by the proxy.
pub(crate) type Inbox = Receiver<String>;

#[derive(Clone)]
pub(crate) struct Reporter {
    recorder: Arc<Recorder>,
    pub(crate) origin: Origin,
    trail: Arc<Mutex<Trail>>,
    pub(crate) inbox: Sender<String>,
    /// Off for a worker with its own loop, which a message would interrupt.
    pub(crate) tells_refusals: bool,
}

impl Reporter {
    /// `trail` is what earlier attempts did to the same files.
    pub(crate) fn new(recorder: &Arc<Recorder>, origin: Origin, trail: Trail) -> (Self, Inbox) {
        let (sender, inbox) = mpsc::channel(INBOX);
        let trail = Arc::new(Mutex::new(trail));
        (
            Self { recorder: recorder.clone(), origin, trail, inbox: sender, tells_refusals: true },
            inbox,
        )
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

    /// A command may swallow the proxy's answer, so the agent is told as well.
    pub(super) fn refused(&self, denied: Denied) {
        let target = &denied.target;
        let text = format!(
            "The sandbox refused a connection to {target}. That is final, so go on without it."
        );
        if self.tells_refusals {
            self.inbox.try_send(text).ok();
        }
        self.emit(Kind::Denied(denied));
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
