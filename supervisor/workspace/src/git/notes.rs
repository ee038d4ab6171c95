//! What the user has to be told about git after a landing.

use std::io;

use ganger_protocol::wording::some_of;

use super::Moves;
use crate::diff::object_id;
use crate::node::{Delta, Kind, Node};
use crate::store::MERGEABLE;
use crate::workspace::Workspace;

const WAY_BACK: &str = "`ganger undo` brings it back";

pub(crate) const NOT_UNDONE: &str =
    "You have moved or switched branches since the run, so they stay as they are.";

pub(super) fn unreadable(error: &io::Error) -> String {
    format!("What the task did in git landed only as file content ({error}).")
}

pub(crate) fn unstaged(secret: &str) -> String {
    format!("{secret} is hidden from agents, so it was taken out of git's index.")
}

pub(super) fn set_aside(prefix: &str) -> String {
    format!(
        "You have moved or switched branches since the run began, so the task's commits landed as \
         uncommitted changes. The commits themselves are under {prefix}/."
    )
}

pub(super) fn deleted_branches(moves: &Moves) -> Option<String> {
    let deleted = moves.refs.iter().filter(|(_, [_, new])| new.is_none());
    let names = Vec::from_iter(deleted.filter_map(|(name, _)| name.strip_prefix("refs/heads/")));
    (!names.is_empty())
        .then(|| format!("The run deleted the branch {}; {WAY_BACK}.", some_of(&names)))
}

/// On the user's uncommitted work that `delta` removes, as `git stash` and `git checkout .` do:
/// the files that go back to what `HEAD` has.
pub(crate) fn discarded_edits(workspace: &Workspace, delta: &Delta) -> Option<String> {
    let Workspace { project, store, .. } = workspace;
    let replaced = delta.iter().filter(|(_, it)| it.kind == Kind::Change && it.before.is_leaf());
    let fits_line = |path: &str| !path.contains('\n');
    let replaced =
        Vec::from_iter(replaced.filter(|(path, _)| path.to_str().is_some_and(fits_line)));
    replaced.first()?;
    let names = replaced.iter().map(|(path, _)| format!("HEAD:{}\n", path.display()));
    let ask = project.git.command(["cat-file", "--batch-check=%(objectname)"]);
    let committed = ask.input(String::from_iter(names)).text().ok()?;
    let mut paths = Vec::new();
    for ((path, entry), committed) in replaced.into_iter().zip(committed.lines()) {
        let is_as_committed = match entry.after {
            Node::Absent => committed.ends_with(" missing") && !project.tracks(path),
            Node::File(blob) if blob.size <= MERGEABLE => {
                object_id(Some(&store.read(blob).ok()?)) == committed
            }
            _ => false,
        };
        paths.extend(is_as_committed.then(|| project.shown(path)));
    }
    let named = (!paths.is_empty()).then(|| some_of(&paths))?;
    Some(format!("The run removed your uncommitted work in {named}; {WAY_BACK}."))
}
