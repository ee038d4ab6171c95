//! The language servers that are known, and how to keep each from writing to the project.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Rust,
    Python,
    TypeScript,
    Go,
    Clang,
}

/// The server for a file, and the protocol's name for the file's language.
pub(super) fn for_file(path: &Path) -> Option<(Kind, &'static str)> {
    Some(match path.extension()?.to_str()? {
        "rs" => (Kind::Rust, "rust"),
        "py" | "pyi" => (Kind::Python, "python"),
        "js" | "mjs" | "cjs" => (Kind::TypeScript, "javascript"),
        "jsx" => (Kind::TypeScript, "javascriptreact"),
        "ts" | "mts" | "cts" => (Kind::TypeScript, "typescript"),
        "tsx" => (Kind::TypeScript, "typescriptreact"),
        "go" => (Kind::Go, "go"),
        "c" | "h" => (Kind::Clang, "c"),
        "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => (Kind::Clang, "cpp"),
        _ => return None,
    })
}

impl Kind {
    /// `None` if no such server is installed.
    pub(super) fn start(self) -> Option<Child> {
        let commands = match self {
            Self::Rust => "rust-analyzer",
            Self::Python => "pyright-langserver --stdio; basedpyright-langserver --stdio",
            Self::TypeScript => "typescript-language-server --stdio",
            Self::Go => "gopls",
            Self::Clang => "clangd --background-index=false",
        };
        commands.split("; ").find_map(|command| {
            let mut words = command.split(' ');
            let mut command = Command::new(words.next()?);
            command.args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            command.spawn().ok()
        })
    }

    pub(super) fn options(self) -> Value {
        match self {
            // A build would hold cargo's lock against the agent, and could write Cargo.lock.
            Self::Rust => json!({
                "checkOnSave": false,
                "cachePriming": {"enable": false},
                "cargo": {"buildScripts": {"enable": false}, "extraArgs": ["--locked"]},
                "procMacro": {"enable": false},
                "diagnostics": {"disabled": ["macro-error", "unresolved-macro-call"]},
            }),
            Self::TypeScript => json!({"disableAutomaticTypingAcquisition": true}),
            Self::Python | Self::Go | Self::Clang => json!({}),
        }
    }
}
