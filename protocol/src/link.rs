//! The worker link: JSON lines on a worker's standard input and output.
//!
//! Any program may speak the public half. The native worker uses the rest, because the supervisor
//! holds its transcript, calls the model for it and keeps the shared code index.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::Agent;
use crate::event::{Denied, ToolEnd, ToolStart};
use crate::plan::TaskId;
use crate::verdict::StopReason;

pub const PROTOCOL: u32 = 1;

/// A worker is not trusted, so a longer line from one is dropped.
pub const MAX_LINE: usize = 16 << 20;

/// A line of JSON as programs really write it: perhaps with a byte order mark, bytes that are not
/// UTF-8, or the half of an emoji that JavaScript leaves when it clips a text.
pub fn read_json(line: &[u8]) -> Option<Value> {
    let line = String::from_utf8_lossy(line);
    let line = line.trim_start_matches('\u{feff}');
    serde_json::from_str(line).ok().or_else(|| {
        let mut mended = line.as_bytes().to_vec();
        for (at, _) in line.match_indices(r"\u") {
            if let Some(digits @ [b'd' | b'D', b'8'..=b'f', ..]) = mended.get_mut(at + 2..at + 6) {
                digits.copy_from_slice(b"fffd");
            }
        }
        serde_json::from_slice(&mended).ok()
    })
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ToWorker {
    /// Always first. The native worker takes another after each `end`.
    Task(Assignment),
    Steer {
        text: String,
    },
    Abort,
    /// The answer to [`FromWorker::Next`].
    Turn(Turn),
    /// The answer to [`FromWorker::Index`]. There may be nothing at `shared`.
    #[serde(rename_all = "camelCase")]
    Indexed {
        shared: PathBuf,
        can_embed: bool,
    },
    /// The answer to [`FromWorker::Embed`]: a vector for each text, or why there are none.
    Embedded {
        vectors: Result<Vec<Vec<f32>>, String>,
    },
    /// In place of a task: write the project's index to `draft`, unless `shared` is up to date.
    Index {
        shared: PathBuf,
        draft: PathBuf,
    },
    /// In place of a task: end with what `search_code` finds.
    Search {
        shared: PathBuf,
        query: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub protocol: u32,
    pub id: TaskId,
    pub attempt: u32,
    pub prompt: String,
    /// Nothing that this task writes is kept.
    pub read_only: bool,
    /// The native worker may start language servers.
    #[serde(default)]
    pub diagnostics: bool,
    /// What the user has opened to it outside the project.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readable: Vec<PathBuf>,
    /// The foreign agent that ganger's worker is to run in place of its own loop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<Box<Agent>>,
}

/// One reply of the model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<Call>,
    pub finish: Finish,
    /// Earlier results are no longer in the model's window as the worker wrote them.
    #[serde(default)]
    pub forgot: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    /// The model ended its reply by itself, with or without calls.
    Complete,
    /// It met the output limit.
    Length,
    Refusal,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// Unique within its turn.
    pub id: String,
    pub tool: String,
    pub args: Value,
    /// Set where the supervisor has answered the call itself. The worker neither runs nor
    /// reports such a call, but counts it when it asks whether it is stuck.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answered: Option<Answer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attachment: Option<Attachment>,
}

/// A file from outside the wall, which a call needs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    /// In Base64.
    pub data: String,
    pub executable: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub ok: bool,
    pub output: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromWorker {
    Message {
        text: String,
    },
    ToolStart(ToolStart),
    /// From the native worker, this is also the result that the model is given.
    ToolEnd(ToolEnd),
    Denied(Denied),
    /// A picture that belongs to the result of a call, sent before its `tool_end`.
    #[serde(rename_all = "camelCase")]
    Image {
        call_id: String,
        /// The file as it is, in Base64.
        data: String,
    },
    /// Asks for the model's next turn. A `nudge` is said to the model first.
    Next {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        nudge: Option<String>,
    },
    /// An adapter has taken up one more [`ToWorker::Steer`], and will not stop without it.
    Heard,
    /// Asks for the shared code index to be brought up to date.
    Index,
    Embed {
        texts: Vec<String>,
    },
    /// The first is final.
    End(End),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct End {
    pub stop_reason: StopReason,
    #[serde(default)]
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
}

impl End {
    pub fn stop(text: impl Into<String>) -> Self {
        Self { stop_reason: StopReason::Stop, text: text.into(), error_message: None }
    }

    pub fn because(stop_reason: StopReason, message: impl Into<String>) -> Self {
        Self { stop_reason, text: String::new(), error_message: Some(message.into()) }
    }
}
