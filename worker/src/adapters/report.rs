//! The link as an adapter sees it: what the agent did goes out, and steering comes in.

use std::collections::HashMap;
use std::io;
use std::sync::mpsc::{self, Receiver};

use ganger_protocol::event::{ToolEnd, ToolStart};
use ganger_protocol::link::{End, FromWorker, ToWorker};
use ganger_protocol::verdict::StopReason;
use serde_json::Value;

use crate::native::{EMPTY, EMPTY_REPLIES};
use crate::{clip, link};

pub(super) struct Report {
    /// The tool of each call that has started and not ended.
    open: HashMap<String, String>,
    /// A call has ended since [`Self::should_interrupt`] last asked.
    call_ended: bool,
    did_something: bool,
    /// Since the last tool call.
    empty_replies: u32,
    restarts: u32,
    incoming: Receiver<String>,
    steering: Vec<String>,
}

impl Report {
    pub(super) fn listening() -> io::Result<Self> {
        let (sender, incoming) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            while let Ok(ToWorker::Steer { text }) = link::receive() {
                sender.send(text).ok();
            }
            // The agent ends with this process, like all else in the sandbox.
            send(FromWorker::End(End::because(StopReason::Aborted, "the attempt was ended")));
            std::process::exit(1);
        })?;
        let (open, call_ended, did_something, empty_replies, restarts, steering) =
            Default::default();
        Ok(Self { open, call_ended, did_something, empty_replies, restarts, incoming, steering })
    }

    pub(super) fn message(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.did_something = true;
            send(FromWorker::Message { text: text.to_owned() });
        }
    }

    pub(super) fn is_open(&self, id: &str) -> bool {
        self.open.contains_key(id)
    }

    /// Does nothing for a call that has started already.
    pub(super) fn tool_start(&mut self, id: &str, tool: &str, args: &Value) {
        (self.did_something, self.empty_replies) = (true, 0);
        if !self.is_open(id) {
            self.open.insert(id.to_owned(), tool.to_owned());
            let (call_id, tool, args) = (self.call_id(id), tool.to_owned(), args.clone());
            send(FromWorker::ToolStart(ToolStart { call_id, tool, args }));
        }
    }

    /// Does nothing for a call that is not open, so starts and ends always pair.
    pub(super) fn tool_end(&mut self, id: &str, ok: bool, output: &str) {
        if let Some(tool) = self.open.remove(id) {
            self.call_ended = true;
            let (call_id, output) = (self.call_id(id), clip::text(output));
            send(FromWorker::ToolEnd(ToolEnd { call_id, tool, ok, output }));
        }
    }

    pub(super) fn has_steering(&mut self) -> bool {
        for text in self.incoming.try_iter() {
            self.steering.push(text);
            send(FromWorker::Heard);
        }
        !self.steering.is_empty()
    }

    /// Steering waits, and the agent has just come to a point between tool calls.
    pub(super) fn should_interrupt(&mut self) -> bool {
        std::mem::take(&mut self.call_ended) && self.open.is_empty() && self.has_steering()
    }

    pub(super) fn precede_steering(&mut self, note: Option<String>) {
        self.steering.splice(..0, note);
    }

    pub(super) fn take_steering(&mut self) -> Option<String> {
        self.has_steering().then(|| std::mem::take(&mut self.steering).join("\n\n"))
    }

    /// Closes the calls that an interruption cut short.
    pub(super) fn begin_again(&mut self) {
        for id in Vec::from_iter(self.open.keys().cloned()) {
            self.tool_end(&id, false, "Interrupted.");
        }
        self.call_ended = false;
        self.restarts += 1;
    }

    /// `None` if the agent is to go on with the steering: the user's, or a nudge after an empty reply.
    pub(super) fn unless_unfinished(&mut self, end: End) -> Option<End> {
        if end.stop_reason != StopReason::Stop {
            return Some(end);
        }
        if self.has_steering() {
            return None;
        }
        if !end.text.trim().is_empty() {
            return Some(end);
        }
        // Some agents report a failed model call as a good end with nothing before it.
        if !self.did_something {
            let why = "the agent ended without a word or a tool call";
            return Some(End::because(StopReason::Error, why));
        }
        self.empty_replies += 1;
        if self.empty_replies >= EMPTY_REPLIES {
            let why = format!("the model gave {EMPTY_REPLIES} empty replies");
            return Some(End::because(StopReason::Stalled, why));
        }
        self.steering.push(EMPTY.to_owned());
        None
    }

    /// An agent may number its calls from the start each time that it is run.
    fn call_id(&self, id: &str) -> String {
        match self.restarts {
            0 => id.to_owned(),
            restarts => format!("{id}-{restarts}"),
        }
    }
}

/// A broken link needs no handling here: the listening thread ends the process for it.
fn send(message: FromWorker) {
    link::send(&message).ok();
}
