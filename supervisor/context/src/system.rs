//! System prompts, in layers: ganger's, the user's, the project's, and theirs for one role.

use std::io;
use std::path::{Component, Path};

use ganger_protocol::event::Role;

use crate::fence::{Fence, start_of};

/// Longer instructions are cut, and the model is told to read the rest.
const MAX_INSTRUCTIONS: usize = 64 << 10;

/// Of a folder's files, the first that can be read counts.
const NAMES: [&str; 6] =
    ["AGENTS.md", "CLAUDE.md", "agents.md", "Agents.md", "claude.md", "Claude.md"];

/// Where the user and the project keep their instructions and skills.
#[derive(Debug, Clone, Copy)]
pub struct Places<'a> {
    pub home: &'a Path,
    /// The folder of the user's `config.toml`.
    pub config: &'a Path,
    /// Canonical.
    pub project: &'a Path,
}

/// `role` is `None` for a task's own worker. Each file that is skipped adds to `notices`.
pub fn prompt(role: Option<Role>, places: Places, notices: &mut Vec<String>) -> String {
    let (built_in, for_role) = match role {
        None => (include_str!("../prompts/worker.md"), "prompts/worker.md"),
        Some(Role::Planner) => (include_str!("../prompts/planner.md"), "prompts/planner.md"),
        Some(Role::Reviewer) => (include_str!("../prompts/reviewer.md"), "prompts/reviewer.md"),
    };
    let top = repository(places);
    let mut folders: Vec<_> =
        places.project.ancestors().take_while(|folder| folder.starts_with(top)).collect();
    folders.reverse();

    // The user's own links may lead anywhere.
    let users =
        |name, notices: &mut _| read(Fence(Path::new("/")), &places.config.join(name), notices);
    let mut layers = vec![("the user's instructions", users("AGENTS.md", notices))];
    for folder in folders {
        layers.push(("the project's instructions", instructions(Fence(top), folder, notices)));
    }
    layers.push(("the user's instructions for your role", users(for_role, notices)));
    let projects = read(Fence(top), &places.project.join(".ganger").join(for_role), notices);
    layers.push(("the project's instructions for your role", projects));
    let layers = layers
        .into_iter()
        .filter_map(|(whose, text)| Some(format!("\nFollow {whose}:\n\n{}\n", text?)));
    layers.fold(built_in.to_owned(), |prompt, layer| prompt + &layer)
}

/// The instructions of the folders between the project and `path`, outermost first.
pub fn nested(project: &Path, path: &Path, notices: &mut Vec<String>) -> Vec<String> {
    let path = path.strip_prefix(project).unwrap_or(path);
    let is_nested = |folder: &&Path| {
        let plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        folder.file_name().is_some() && folder.components().all(plain)
    };
    let found = path.ancestors().filter(is_nested).filter_map(|folder| {
        let text = instructions(Fence(project), folder, notices)?;
        let folder = folder.strip_prefix(".").unwrap_or(folder).components().as_path().display();
        Some(format!("For files under {folder}/, follow these instructions too:\n\n{text}"))
    });
    let mut found: Vec<_> = found.collect();
    found.reverse();
    found
}

/// The top of the repository that the project is a part of, or else the project.
fn repository(places: Places<'_>) -> &Path {
    let mut folders = places.project.ancestors().take_while(|it| !places.home.starts_with(it));
    folders.find(|folder| folder.join(".git").exists()).unwrap_or(places.project)
}

fn instructions(fence: Fence, folder: &Path, notices: &mut Vec<String>) -> Option<String> {
    NAMES.iter().find_map(|name| read(fence, &folder.join(name), notices))
}

fn read(fence: Fence, path: &Path, notices: &mut Vec<String>) -> Option<String> {
    let path = fence.0.join(path);
    path.symlink_metadata().ok()?;
    let skip =
        |why| notices.push(format!("skipping the instructions in {}: {why}", path.display()));
    let text = prose(fence, &path).map_err(skip).ok()?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// A link may not lead to data, which could hold a key.
fn prose(fence: Fence, path: &Path) -> io::Result<String> {
    let real = fence.locate(path)?;
    let name = real.to_string_lossy().to_lowercase();
    if ![".md", ".mdc", ".markdown", ".txt", "rules"].iter().any(|end| name.ends_with(end)) {
        return Err(io::Error::other("it links to neither Markdown, .txt nor a rules file"));
    }
    start_of(&fence.read(real, MAX_INSTRUCTIONS)?, MAX_INSTRUCTIONS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::os::unix::fs::symlink;

    #[test]
    fn instructions_that_link_to_a_secret_are_not_read() {
        let root = tempfile::tempdir().unwrap();
        let home = &root.path().canonicalize().unwrap();
        let project = &home.join("project");
        fs::create_dir(project).unwrap();
        let refused = ["../notes.md", ".env", "keys.yml"].map(|target| (target, false));
        for (target, followed) in refused.into_iter().chain([("RULES.md", true)]) {
            fs::write(project.join(target), "decoy").unwrap();
            symlink(target, project.join("AGENTS.md")).unwrap();
            let mut notices = Vec::new();
            let prompt = prompt(None, Places { home, config: home, project }, &mut notices);
            assert_eq!([prompt.contains("decoy"), notices.is_empty()], [followed; 2], "{target}");
            fs::remove_file(project.join("AGENTS.md")).unwrap();
        }
    }
}
