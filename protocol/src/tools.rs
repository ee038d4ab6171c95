//! The tools of the native worker: their names, arguments and descriptions.
//!
//! Descriptions and schemas go out with every model request, so each word has to earn its place.

mod arguments;

use serde_json::{Map, Value, json};

pub use self::arguments::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    ReadFile,
    WriteFile,
    EditFile,
    ListDir,
    GlobFiles,
    GrepCode,
    SearchCode,
    RepoMap,
    DocumentSymbols,
    CreateProject,
    ExecuteCommand,
    BackgroundJob,
    CopySkillResource,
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
    pub const ALL: [Self; 14] = [
        Self::ReadFile,
        Self::WriteFile,
        Self::EditFile,
        Self::ListDir,
        Self::GlobFiles,
        Self::GrepCode,
        Self::SearchCode,
        Self::RepoMap,
        Self::DocumentSymbols,
        Self::CreateProject,
        Self::ExecuteCommand,
        Self::BackgroundJob,
        Self::CopySkillResource,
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
            Self::ReadFile | Self::ListDir | Self::GlobFiles | Self::GrepCode => true,
            Self::SearchCode | Self::RepoMap | Self::DocumentSymbols | Self::GiveUp => true,
            Self::WriteFile | Self::EditFile | Self::CreateProject => false,
            Self::ExecuteCommand | Self::BackgroundJob | Self::CopySkillResource => false,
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
                description: "Read a text file or an image. Paths are relative to the project.",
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
            Self::SearchCode => Spec {
                name: "search_code",
                description: "Find a name's definitions or uses, exact text, or code by topic.",
                required: &[("query", "string", "")],
                optional: &[("mode", "string", "auto|symbol|references|text|semantic")],
            },
            Self::RepoMap => Spec {
                name: "repo_map",
                description: "List the most used definitions, by file.",
                required: &[],
                optional: &[PATH, ("tokens", "integer", "")],
            },
            Self::DocumentSymbols => Spec {
                name: "document_symbols",
                description: "Outline a source file.",
                required: &[PATH],
                optional: &[],
            },
            Self::CreateProject => Spec {
                name: "create_project",
                description: "Scaffold a new project.",
                required: &[("kind", "string", "rust|python|node|go")],
                optional: &[PATH],
            },
            Self::ExecuteCommand => Spec {
                name: "execute_command",
                description: "Run a command in a new bash at the project root, with no input or \
                    terminal. Run a server with background.",
                required: &[("command", "string", "")],
                optional: &[
                    ("timeout", "integer", "Seconds, default 300"),
                    ("background", "boolean", ""),
                ],
            },
            Self::BackgroundJob => Spec {
                name: "background_job",
                description: "Read a background job's new output, or stop it.",
                required: &[("id", "integer", "")],
                optional: &[("stop", "boolean", "")],
            },
            Self::CopySkillResource => Spec {
                name: "copy_skill_resource",
                description: "Copy a skill's file to a new path in the project.",
                required: &[("name", "string", ""), ("resource", "string", ""), PATH],
                optional: &[],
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_tools_together_take_half_of_a_first_request() {
        let offered = Tool::ALL.map(|tool| {
            json!({ "type": "function", "function": {
                "name": tool.name(),
                "description": tool.description(),
                "parameters": tool.parameters(),
            }})
        });
        let size = json!(offered).to_string().len();
        assert!(size < 4400, "{size} bytes");
    }
}
