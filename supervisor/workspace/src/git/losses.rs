//! What a landing takes away from the user, in sentences that say how to get it back.

use ganger_protocol::wording::some_of;

use super::moves::HEAD;
use super::{Git, Moves, uncommitted};
use crate::node::{Delta, Kind};
use crate::project::Project;
use crate::workspace::Workspace;

const WAY_BACK: &str = "`ganger undo` brings it back";
const BRANCHES: &str = "refs/heads/";

pub(crate) fn ignored_files(project: &Project, delta: &Delta) -> Option<String> {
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

/// `git` has the commits of both sides of the `moves`.
pub(super) fn history(git: &Git, moves: &Moves) -> Option<String> {
    let is_ancestor =
        |old: &str, new: &str| git.command(["merge-base", "--is-ancestor", old, new]).run().is_ok();
    let loss = |(name, values): (&String, &[Option<String>; 2])| match (
        name.strip_prefix(BRANCHES),
        values,
    ) {
        (Some(branch), [_, None]) => Some(format!("deleted the branch {branch}")),
        (Some(branch), [Some(old), Some(new)]) if !is_ancestor(old, new) => {
            Some(format!("rewound or rewrote the branch {branch}"))
        }
        (None, [Some(old), Some(new)]) if name == HEAD => {
            let stays_detached = [old, new].iter().all(|it| !it.starts_with("refs/"));
            (stays_detached && !is_ancestor(old, new)).then(|| "rewound or rewrote HEAD".into())
        }
        (None, [Some(_), new]) => {
            let how = if new.is_some() { "moved" } else { "deleted" };
            Some(format!("{how} the tag {}", name.strip_prefix("refs/tags/")?))
        }
        _ => None,
    };
    let [stashed, kept] = &moves.stash;
    let dropped = stashed.iter().filter(|entry| !kept.contains(entry));
    let dropped = dropped.filter_map(|entry| entry.split_once(' '));
    let dropped = dropped.map(|(_, message)| format!("dropped the stash \"{message}\""));
    let losses = Vec::from_iter(moves.refs.iter().filter_map(loss).chain(dropped));
    (!losses.is_empty()).then(|| format!("The run {}; {WAY_BACK}.", some_of(&losses)))
}

/// On the branches that an undo with these `moves` is about to delete.
pub(crate) fn undone_branches(git: &Git, moves: &Moves) -> impl Iterator<Item = String> {
    let git = moves.repository(git);
    let deleted = moves.refs.iter().filter(|(_, [_, new])| new.is_none());
    deleted.filter_map(move |(name, _)| {
        let branch = name.strip_prefix(BRANCHES)?;
        let commit = git.command(["rev-parse", "--verify", "--short", name]).text().ok()?;
        Some(format!("The run's branch {branch} is deleted; it was at {commit}."))
    })
}

/// On the user's uncommitted work that `delta` removes, as `git stash` and `git checkout .` do.
/// Unless the run `used_git`, only a deletion is worth starting git for.
pub(crate) fn uncommitted_work(
    workspace: &Workspace,
    delta: &Delta,
    used_git: bool,
) -> Option<String> {
    let paths =
        uncommitted::removed(workspace, delta, used_git).filter(|paths| !paths.is_empty())?;
    Some(format!(
        "The run removed or rewrote your uncommitted work in {}; {WAY_BACK}.",
        some_of(&paths)
    ))
}
