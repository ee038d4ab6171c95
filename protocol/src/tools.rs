//! The tools of the native worker: their names, arguments and descriptions.
//!
//! Descriptions and schemas go out with every model request, so each word has to earn its place.

use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    ReadFile,
    WriteFile,
    EditFile,
    ListDir,
    GlobFiles,
    GrepCode,
    ExecuteCommand,
    GiveUp,
}

/// A parameter's name, JSON type and description (empty where the name says it all).
type Parameter = (&'static str, &'static str, &'static str);

struct Spec {
    name: &'static str,
    description: &'static str,
    required: &'static [Parameter],
    optional: &'static [Parameter],
}

const PATH: Parameter = ("path", "string", "");

impl Tool {
    pub const ALL: [Self; 8] = [
        Self::ReadFile,
        Self::WriteFile,
        Self::EditFile,
        Self::ListDir,
        Self::GlobFiles,
        Self::GrepCode,
        Self::ExecuteCommand,
        Self::GiveUp,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.spec().name
    }

    /// It cannot change a file.
    pub fn read_only(self) -> bool {
        match self {
            Self::ReadFile | Self::ListDir | Self::GlobFiles | Self::GrepCode | Self::GiveUp => {
                true
            }
            Self::WriteFile | Self::EditFile | Self::ExecuteCommand => false,
        }
    }

    pub fn description(self) -> &'static str {
        self.spec().description
    }

    /// The JSON Schema of its arguments.
    pub fn parameters(self) -> Value {
        let Spec { required, optional, .. } = self.spec();
        let property = |&(name, kind, about): &Parameter| match about {
            "" => (name.to_owned(), json!({ "type": kind })),
            _ => (name.to_owned(), json!({ "type": kind, "description": about })),
        };
        let properties: Map<_, _> = required.iter().chain(optional).map(property).collect();
        let required: Vec<_> = required.iter().map(|(name, ..)| name).collect();
        json!({ "type": "object", "properties": properties, "required": required })
    }

    fn spec(self) -> Spec {
        match self {
            Self::ReadFile => Spec {
                name: "read_file",
                description: "Read a text file, with line numbers. Paths are relative to the \
                    project. A long file comes in parts.",
                required: &[PATH],
                optional: &[("offset", "integer", "First line, from 1"), ("limit", "integer", "")],
            },
            Self::WriteFile => Spec {
                name: "write_file",
                description: "Create a file and its folders, or replace a whole file.",
                required: &[PATH, ("content", "string", "")],
                optional: &[],
            },
            Self::EditFile => Spec {
                name: "edit_file",
                description: "Replace old_text, which must match exactly once: copy it without \
                    line numbers, with enough context. Edits in one reply apply in order.",
                required: &[PATH, ("old_text", "string", ""), ("new_text", "string", "")],
                optional: &[("replace_all", "boolean", "")],
            },
            Self::ListDir => Spec {
                name: "list_dir",
                description: "List one folder.",
                required: &[],
                optional: &[PATH],
            },
            Self::GlobFiles => Spec {
                name: "glob_files",
                description: "Find files by glob, such as src/**/*.{c,h}; one with no / matches \
                    at any depth. Skips ignored files.",
                required: &[("pattern", "string", "")],
                optional: &[PATH],
            },
            Self::GrepCode => Spec {
                name: "grep_code",
                description: "Search file contents by ripgrep regex; (?i) ignores case. Skips \
                    ignored files unless path names them.",
                required: &[("pattern", "string", "")],
                optional: &[PATH, ("glob", "string", ""), ("context", "integer", "Lines around")],
            },
            Self::ExecuteCommand => Spec {
                name: "execute_command",
                description: "Run a command in a new bash at the project root, with no input or \
                    terminal. Long output loses its middle. For a server, use `cmd >$TMPDIR/log \
                    2>&1 &`; it lives until the task ends.",
                required: &[("command", "string", "")],
                optional: &[("timeout", "integer", "Seconds, default 300")],
            },
            Self::GiveUp => Spec {
                name: "give_up",
                description: "End the task as failed, when it cannot be done as asked. Say what \
                    blocks it and what would help.",
                required: &[("reason", "string", "")],
                optional: &[],
            },
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct ReadFile {
    pub path: String,
    pub offset: Option<usize>,
    pub limit: Option<usize>,
}

#[derive(Debug, Deserialize)]
pub struct WriteFile {
    pub path: String,
    pub content: String,
}

#[derive(Debug, Deserialize)]
pub struct EditFile {
    pub path: String,
    pub old_text: String,
    pub new_text: String,
    pub replace_all: Option<bool>,
}

#[derive(Debug, Deserialize)]
pub struct ListDir {
    pub path: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct GlobFiles {
    pub pattern: String,
    pub path: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct GrepCode {
    pub pattern: String,
    pub path: Option<String>,
    pub glob: Option<String>,
    pub context: Option<usize>,
}

#[derive(Debug, Deserialize)]
pub struct ExecuteCommand {
    pub command: String,
    /// In seconds.
    pub timeout: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub struct GiveUp {
    pub reason: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_tools_together_take_under_3_kb_of_a_request() {
        let offered = Tool::ALL.map(|tool| {
            json!({ "type": "function", "function": {
                "name": tool.name(),
                "description": tool.description(),
                "parameters": tool.parameters(),
            }})
        });
        let size = json!(offered).to_string().len();
        assert!(size < 3000, "{size} bytes");
    }
}
