//! The stored form of a conversation. Journals hold these, so a change here is a change of format.

use ganger_protocol::value::Wire;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Image;

/// One step of a conversation. Applying the same entries again gives the same requests.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Said {
        text: String,
    },
    Shown(Image),
    Reply(Speech),
    Result(ToolResult),
    /// The tool results of the oldest `rounds` are clipped to `bytes` each.
    Trim {
        rounds: usize,
        bytes: usize,
    },
    /// The results so far of `tool` no longer hold, and read `note` instead.
    Retire {
        tool: String,
        note: String,
    },
    /// The reasoning so far is no longer sent, because the provider would not take it back.
    DropReasoning,
    Summary(Summary),
}

/// What stands for the oldest `rounds` after the task, and for any summary before it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub rounds: usize,
    pub notes: String,
    /// What the user said in those rounds, word for word.
    pub said: String,
}

impl Summary {
    pub(crate) fn text(&self) -> String {
        let Self { notes, said, .. } = self;
        let lead = if said.is_empty() { "" } else { "\n\nIn those turns you were told:\n\n" };
        format!("Earlier turns were removed to save room. Notes on them:\n\n{notes}{lead}{said}")
    }
}

/// One reply of a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Speech {
    pub model: String,
    pub wire: Wire,
    pub parts: Vec<Part>,
}

/// Fields that only the model that wrote them understands. They go back to it unchanged.
pub(crate) type Opaque = Map<String, Value>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        opaque: Opaque,
    },
    Call(CallPart),
    Reasoning {
        opaque: Opaque,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CallPart {
    pub id: String,
    pub tool: String,
    /// In a transcript, always the text of a JSON object.
    pub args: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub opaque: Opaque,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    /// The id of a call in the latest reply.
    pub call: String,
    pub ok: bool,
    pub output: String,
}

impl Part {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), opaque: Opaque::new() }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::Text { text, .. } = self { Some(text) } else { None }
    }

    pub(crate) fn is_reasoning(&self) -> bool {
        matches!(self, Self::Reasoning { .. })
    }

    pub(crate) fn as_call(&self) -> Option<&CallPart> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }
}
