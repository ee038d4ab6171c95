//! What the user has to be told about git after a landing.

use std::io;

use ganger_protocol::wording::some_of;

use super::{Moves, Naming, lfs};
use crate::node::{Delta, Kind, Node};
use crate::project::Project;
use crate::store::MERGEABLE;
use crate::workspace::Workspace;

const WAY_BACK: &str = "`ganger undo` brings it back";

pub(crate) const NOT_UNDONE: &str = "Since the run you have moved or switched branches, or staged its files, so your branches \
     and index stay as they are.";

pub(super) const OVERTAKEN: &str =
    "Since the run began you have moved or switched branches, or staged the same files";

pub(super) const GARBLED: &str = "The name of a branch or tag is not UTF-8";

pub(super) fn unreadable(error: &io::Error) -> String {
    format!("What the task did in git landed only as file content ({error}).")
}

pub(crate) fn unstaged(secret: &str) -> String {
    format!("{secret} is hidden from agents, so it was taken out of git's index.")
}

pub(crate) fn no_repository(marks: &[String]) -> Option<String> {
    let why = "since git would take the folder for a repository and run what its config says";
    (!marks.is_empty()).then(|| format!("{} did not land, {why}.", some_of(marks)))
}

pub(super) fn outside(paths: &[String]) -> String {
    format!("The commits change {}, outside the project", some_of(paths))
}

/// The task's commits, if it made any, are under `prefix`.
pub(super) fn set_aside(why: &str, prefix: Option<&str>) -> String {
    let commits = prefix.map(|it| format!(" Its commits are under {it}/.")).unwrap_or_default();
    format!("{why}, so the task's work landed as uncommitted changes.{commits}")
}

pub(super) fn hollow_submodule(path: &str) -> String {
    let word = shlex::try_quote(path).unwrap_or_default();
    format!(
        "The submodule {path} landed as plain files, without its repository. Move it away and run \
         `git submodule update --init -- {word}`. A commit that the task made in it is lost: in \
         that case, run `git rm --cached -- {word}; git add -- {word}` to keep the files instead."
    )
}

pub(crate) fn deleted_ignored(project: &Project, delta: &Delta) -> Option<String> {
    let deleted = delta.iter().filter(|(path, it)| {
        it.kind != Kind::Change
            && it.before.is_leaf()
            && !it.after.exists()
            && !path.ends_with(".git")
    });
    let paths = Vec::from_iter(deleted.map(|(path, _)| project.shown(path)));
    (!paths.is_empty())
        .then(|| format!("The run deleted {}, which git ignores; {WAY_BACK}.", some_of(&paths)))
}

pub(super) fn deleted_branches(moves: &Moves) -> Option<String> {
    let deleted = moves.refs.iter().filter(|(_, [_, new])| new.is_none());
    let names = Vec::from_iter(deleted.filter_map(|(name, _)| name.strip_prefix("refs/heads/")));
    (!names.is_empty())
        .then(|| format!("The run deleted the branch {}; {WAY_BACK}.", some_of(&names)))
}

/// On the user's uncommitted work that `delta` removes, as `git stash` and `git checkout .` do:
/// the files that go back to what `HEAD` has. Unless the run `used_git`, only a deletion is worth
/// starting git for.
pub(crate) fn discarded_edits(
    workspace: &Workspace,
    delta: &Delta,
    used_git: bool,
) -> Option<String> {
    let Workspace { project, store, .. } = workspace;
    let repository = project.repository.as_ref()?;
    let replaced = delta.iter().filter(|(_, it)| {
        it.kind == Kind::Change && it.before.is_leaf() && (used_git || !it.after.exists())
    });
    let fits_line = |path: &str| !path.contains('\n');
    let replaced =
        Vec::from_iter(replaced.filter(|(path, _)| path.to_str().is_some_and(fits_line)));
    replaced.first()?;
    let names = replaced.iter().map(|(path, _)| format!("HEAD:{}\n", path.display()));
    let ask = project.git.command(["cat-file", "--batch-check=%(objectname)"]);
    let committed = ask.input(String::from_iter(names)).text().ok()?;
    let uses_lfs = repository.common.join(lfs::OBJECTS).exists();
    let naming = Naming::of(repository);
    let mut paths = Vec::new();
    for ((path, entry), committed) in replaced.into_iter().zip(committed.lines()) {
        let is_as_committed = match entry.after {
            Node::Absent => committed.ends_with(" missing") && !project.tracks(path),
            Node::File(blob) => {
                (blob.size <= MERGEABLE && naming.blob(&store.read(blob).ok()?) == committed)
                    || (uses_lfs
                        && naming.blob(lfs::pointer(store, blob).ok()?.as_bytes()) == committed)
            }
            _ => false,
        };
        paths.extend(is_as_committed.then(|| project.shown(path)));
    }
    let named = (!paths.is_empty()).then(|| some_of(&paths))?;
    Some(format!("The run removed your uncommitted work in {named}; {WAY_BACK}."))
}
