//! System prompts, in layers: ganger's, the user's, the project's, and theirs for one role.

use std::path::{Component, Path};

use ganger_protocol::event::Role;

use crate::fence::{Fence, start_of};

/// Longer instructions are cut, and the model is told to read the rest.
const MAX_INSTRUCTIONS: usize = 64 << 10;

/// Where the user and the project keep their instructions and skills.
#[derive(Debug, Clone, Copy)]
pub struct Places<'a> {
    pub home: &'a Path,
    /// The folder of the user's `config.toml`.
    pub config: &'a Path,
    /// Canonical.
    pub project: &'a Path,
}

/// `role` is `None` for a task's own worker.
pub fn prompt(role: Option<Role>, places: Places) -> String {
    let (built_in, for_role) = match role {
        None => (include_str!("../prompts/worker.md"), "prompts/worker.md"),
        Some(Role::Planner) => (include_str!("../prompts/planner.md"), "prompts/planner.md"),
        Some(Role::Reviewer) => (include_str!("../prompts/reviewer.md"), "prompts/reviewer.md"),
    };
    // The user's own links may lead anywhere.
    let users = |name| read(Fence(Path::new("/")), &places.config.join(name));
    let top = repository(places);
    let mut folders: Vec<_> =
        places.project.ancestors().take_while(|folder| folder.starts_with(top)).collect();
    folders.reverse();
    let projects = folders.into_iter().map(|folder| instructions(Fence(top), folder));
    let projects_for_role = read(Fence(top), &places.project.join(".ganger").join(for_role));

    let layers = [("the user's instructions", users("AGENTS.md"))]
        .into_iter()
        .chain(projects.map(|text| ("the project's instructions", text)))
        .chain([("the user's instructions for your role", users(for_role))])
        .chain([("the project's instructions for your role", projects_for_role)]);
    let layers =
        layers.filter_map(|(whose, text)| Some(format!("\nFollow {whose}:\n\n{}\n", text?)));
    layers.fold(built_in.to_owned(), |prompt, layer| prompt + &layer)
}

/// The instructions of the folders between the project and `path`, outermost first.
pub fn nested(project: &Path, path: &Path) -> Vec<String> {
    let path = path.strip_prefix(project).unwrap_or(path);
    let is_nested = |folder: &&Path| {
        let plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        folder.file_name().is_some() && folder.components().all(plain)
    };
    let found = path.ancestors().filter(is_nested).filter_map(|folder| {
        let text = instructions(Fence(project), folder)?;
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

fn instructions(fence: Fence, folder: &Path) -> Option<String> {
    ["AGENTS.md", "CLAUDE.md"].iter().find_map(|name| read(fence, &folder.join(name)))
}

/// A link may lead only to other Markdown.
fn read(fence: Fence, path: &Path) -> Option<String> {
    let there = Some(fence.0.join(path)).filter(|path| path.exists())?;
    let real =
        fence.locate(there).ok().filter(|it| it.extension().is_some_and(|end| end == "md"))?;
    let text = start_of(&fence.read(real, MAX_INSTRUCTIONS).ok()?, MAX_INSTRUCTIONS)?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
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
        for (target, followed) in [("../notes.md", false), (".env", false), ("RULES.md", true)] {
            fs::write(project.join(target), "decoy").unwrap();
            symlink(target, project.join("AGENTS.md")).unwrap();
            let prompt = prompt(None, Places { home, config: home, project });
            assert_eq!(prompt.contains("decoy"), followed, "{target}");
            fs::remove_file(project.join("AGENTS.md")).unwrap();
        }
    }
}
