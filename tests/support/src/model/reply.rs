//! What the model answers, and how the answer is delivered.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::Script;
use super::http::Ending;
use super::request::Request;
use crate::wait::Gate;

#[derive(Clone, Default)]
#[must_use]
pub struct Reply {
    pub(super) text: String,
    pub(super) reasoning: String,
    pub(super) calls: Vec<Call>,
    pub(super) finish: Option<String>,
    pub(super) bill: Bill,
    pub(super) form: Form,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) pace: Duration,
    pub(super) ending: Ending,
    delay: Duration,
    gate: Option<Gate>,
    decide: Option<Arc<Script>>,
}

#[derive(Clone)]
pub(super) struct Call {
    pub(super) id: Option<String>,
    pub(super) tool: String,
    pub(super) arguments: String,
}

/// `input` leaves out the cached tokens, whatever a wire's own habit is.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Bill {
    /// A token for every four bytes.
    #[default]
    BySize,
    Exactly(Tokens),
    Missing,
}

#[derive(Clone, Default)]
pub(super) enum Form {
    #[default]
    Whole,
    /// Without the events that would end it.
    Unfinished,
    /// A string is a message to wrap as the wire does; anything else is the whole body.
    Error(u16, Value),
    Raw(Vec<Vec<u8>>),
}

pub fn say(text: &str) -> Reply {
    Reply::default().saying(text)
}

pub fn call(tool: &str, arguments: Value) -> Reply {
    call_raw(tool, &arguments.to_string())
}

/// A call whose arguments need not be JSON.
pub fn call_raw(tool: &str, arguments: &str) -> Reply {
    let call = Call { id: None, tool: tool.into(), arguments: arguments.into() };
    Reply { calls: vec![call], ..Reply::default() }
}

pub fn read(path: &str) -> Reply {
    call("read_file", json!({"path": path}))
}

pub fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({"path": path, "content": content}))
}

pub fn edit(path: &str, old_text: &str, new_text: &str) -> Reply {
    call("edit_file", json!({"path": path, "old_text": old_text, "new_text": new_text}))
}

pub fn shell(command: &str) -> Reply {
    call("execute_command", json!({"command": command}))
}

/// A whole plan, or just a list of tasks.
pub fn submit_plan(plan: Value) -> Reply {
    call("submit_plan", if plan.is_array() { json!({"tasks": plan}) } else { plan })
}

pub fn approve() -> Reply {
    call("submit_review", json!({"approved": true, "feedback": "It does what was asked."}))
}

pub fn reject(feedback: &str) -> Reply {
    call("submit_review", json!({"approved": false, "feedback": feedback}))
}

/// `error` is a message, which is wrapped as the wire wraps it, or else the whole JSON body.
pub fn http_error(status: u16, error: impl Into<Value>) -> Reply {
    Reply { form: Form::Error(status, error.into()), ..Reply::default() }
}

/// Exactly these bytes as an event stream, with a pause between pieces so that each is read alone.
pub fn raw(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Reply {
    let pieces = pieces.into_iter().map(|piece| piece.as_ref().to_vec()).collect();
    Reply { form: Form::Raw(pieces), ..Reply::default() }.paced(Duration::from_millis(5))
}

/// Exactly these events. A string is sent bare, as `[DONE]` is.
pub fn sse(events: impl IntoIterator<Item = Value>) -> Reply {
    raw(events.into_iter().map(|event| super::wire::frame(&event)))
}

/// A stream that opens and then stays silent until the client leaves.
pub fn hang() -> Reply {
    raw([""]).then_hang()
}

/// A step that is decided when its request arrives.
pub fn depending(decide: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Reply {
    Reply { decide: Some(Arc::new(decide)), ..Reply::default() }
}

impl Reply {
    /// Makes the other's calls too, in the same turn.
    pub fn and(mut self, other: Self) -> Self {
        self.calls.extend(other.calls);
        self
    }

    /// Gives the latest call this id, in place of a fresh one.
    pub fn with_id(mut self, id: &str) -> Self {
        self.calls.last_mut().expect("a call").id = Some(id.into());
        self
    }

    pub fn saying(self, text: &str) -> Self {
        Self { text: text.into(), ..self }
    }

    /// Where a wire signs or encrypts reasoning, the seal is `sealed:` and this text.
    pub fn reasoning(self, text: &str) -> Self {
        Self { reasoning: text.into(), ..self }
    }

    /// `length` and `content_filter` become each wire's own word; others are sent as they are.
    pub fn finish(self, reason: &str) -> Self {
        Self { finish: Some(reason.into()), ..self }
    }

    pub fn usage(self, input: u64, output: u64) -> Self {
        self.tokens(Tokens { input, output, ..Tokens::default() })
    }

    pub fn tokens(self, tokens: Tokens) -> Self {
        Self { bill: Bill::Exactly(tokens), ..self }
    }

    pub fn no_usage(self) -> Self {
        Self { bill: Bill::Missing, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_lowercase(), value.into());
        self
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        self.header("retry-after", &seconds.to_string())
    }

    /// Waits before the first byte.
    pub fn delayed(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Waits before the first byte, until the gate opens.
    pub fn after(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// Waits after each event or piece.
    pub fn paced(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// The response ends properly, but just after the last delta: no finish event comes.
    pub fn cut(mut self) -> Self {
        if let Form::Whole = self.form {
            self.form = Form::Unfinished;
        }
        self
    }

    /// Like [`cut`](Self::cut), but the connection breaks there.
    pub fn then_disconnect(self) -> Self {
        Self { ending: Ending::Disconnect, ..self.cut() }
    }

    /// Like [`cut`](Self::cut), but silence follows.
    pub fn then_hang(self) -> Self {
        Self { ending: Ending::Hang, ..self.cut() }
    }

    /// Like [`cut`](Self::cut), but this piece follows for ever, at the reply's pace.
    pub fn then_repeat(self, piece: impl AsRef<[u8]>) -> Self {
        Self { ending: Ending::Repeat(piece.as_ref().to_vec()), ..self.cut() }
    }

    /// Does its waiting and deciding.
    pub(super) fn settle(self, request: &Request) -> Self {
        self.gate.iter().for_each(Gate::pass);
        thread::sleep(self.delay);
        match &self.decide {
            Some(decide) => decide(request).settle(request),
            None => self,
        }
    }
}
