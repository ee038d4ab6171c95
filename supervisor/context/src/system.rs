//! System prompts: the role's, then the project's own instructions.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ganger_protocol::event::Role;

/// Longer instructions are cut, and the model is told to read the rest.
const MAX_INSTRUCTIONS: u64 = 64 << 10;

/// `role` is `None` for a task's own worker.
pub fn prompt(role: Option<Role>, project: &Path) -> String {
    let mut prompt = String::from(match role {
        None => include_str!("../prompts/worker.md"),
        Some(Role::Planner) => include_str!("../prompts/planner.md"),
        Some(Role::Reviewer) => include_str!("../prompts/reviewer.md"),
    });
    let found =
        ["AGENTS.md", "CLAUDE.md"].iter().find_map(|name| Some((name, read(project, name)?)));
    if let Some((name, text)) = found {
        prompt += &format!("\nFollow the project's own instructions, from {name}:\n\n{text}");
    }
    prompt
}

/// This is read outside the sandbox, so a link may lead only to other Markdown in the project.
fn read(project: &Path, name: &str) -> Option<String> {
    let path = project.join(name).canonicalize().ok()?;
    if !(path.starts_with(project) && path.extension()? == "md" && path.is_file()) {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_INSTRUCTIONS).read_to_end(&mut bytes).ok()?;
    let mut text =
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if bytes.len() as u64 == MAX_INSTRUCTIONS {
        text += "\n[Cut here. Read the rest from the file.]";
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::os::unix::fs::symlink;

    #[test]
    fn instructions_that_link_to_a_secret_are_not_read() {
        let root = tempfile::tempdir().unwrap();
        let project = root.path().canonicalize().unwrap().join("project");
        fs::create_dir(&project).unwrap();
        for (target, followed) in [("../notes.md", false), (".env", false), ("RULES.md", true)] {
            fs::write(project.join(target), "decoy").unwrap();
            symlink(target, project.join("AGENTS.md")).unwrap();
            assert_eq!(prompt(None, &project).contains("decoy"), followed, "{target}");
            fs::remove_file(project.join("AGENTS.md")).unwrap();
        }
    }
}
