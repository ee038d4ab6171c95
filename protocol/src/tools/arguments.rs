//! The arguments of each tool, as the worker reads them.

use serde::Deserialize;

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
pub struct SearchCode {
    pub query: String,
    pub mode: Option<SearchMode>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SearchMode {
    Auto,
    Symbol,
    References,
    Text,
    Semantic,
}

#[derive(Debug, Deserialize)]
pub struct RepoMap {
    pub path: Option<String>,
    pub tokens: Option<usize>,
}

#[derive(Debug, Deserialize)]
pub struct DocumentSymbols {
    pub path: String,
}

#[derive(Debug, Deserialize)]
pub struct CreateProject {
    pub kind: ProjectKind,
    pub path: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProjectKind {
    Rust,
    Python,
    Node,
    Go,
}

#[derive(Debug, Deserialize)]
pub struct ExecuteCommand {
    pub command: String,
    /// In seconds.
    pub timeout: Option<f64>,
    pub background: Option<bool>,
}

#[derive(Debug, Deserialize)]
pub struct BackgroundJob {
    pub id: usize,
    pub stop: Option<bool>,
}

/// The supervisor reads the other arguments, and attaches the file that they name.
#[derive(Debug, Deserialize)]
pub struct CopySkillResource {
    pub path: String,
}

#[derive(Debug, Deserialize)]
pub struct GiveUp {
    pub reason: String,
}
