//! A way for a test and the commands in its sandboxes to tell each other things.

use crate::folder::Folder;
use crate::project::Project;

/// A folder outside the project that every worker and check may write. It outlives failed attempts,
/// so it also counts how often something ran.
pub struct Board(Folder);

impl Board {
    pub fn new(project: &Project) -> Self {
        project.outside.write("board/.keep", "");
        project.set_env("GANGER_ALLOW_WRITE", &project.outside.path("board"));
        Self(Folder { dir: project.outside.dir.join("board"), owner: project.owner })
    }

    pub fn post(&self, note: &str) {
        self.0.append(note, "\n");
    }

    /// How many times the note has been posted.
    pub fn count(&self, note: &str) -> usize {
        if self.0.has(note) { self.0.read(note).len() } else { 0 }
    }

    /// A shell command that posts the note.
    pub fn posting(&self, note: &str) -> String {
        format!("echo >> {}", self.0.path(note))
    }

    /// A shell command that succeeds if the note has been posted.
    pub fn checking(&self, note: &str) -> String {
        format!("test -s {}", self.0.path(note))
    }

    /// A shell command that waits until the note has been posted.
    pub fn awaiting(&self, note: &str) -> String {
        format!("until {}; do sleep 0.02; done", self.checking(note))
    }

    /// A shell command that posts the note, and waits until that has been done `times` times.
    pub fn meeting(&self, note: &str, times: usize) -> String {
        let (post, path) = (self.posting(note), self.0.path(note));
        format!("{post}; until [ $(wc -c < {path}) -ge {times} ]; do sleep 0.02; done")
    }
}
