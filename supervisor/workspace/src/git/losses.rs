//! What a landing takes away from the user, in sentences that say how to get it back.

use std::collections::HashSet;
use std::path::Path;

use ganger_protocol::wording::some_of;

use super::{Git, Moves, Naming, lfs};
use crate::node::{Blob, Delta, Entry, Kind, Node};
use crate::project::Project;
use crate::store::MERGEABLE;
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
            Some(format!("took commits off the branch {branch}"))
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

/// On the branches that an undo with these `moves` deletes.
pub(crate) fn undone_branches(moves: &Moves) -> impl Iterator<Item = String> {
    moves.refs.iter().filter_map(|(name, values)| {
        let ([Some(commit), None], Some(branch)) = (values, name.strip_prefix(BRANCHES)) else {
            return None;
        };
        Some(format!("The run's branch {branch} is deleted; it was at {commit:.12}."))
    })
}

/// On the user's uncommitted work that `delta` removes, as `git stash` and `git checkout .` do.
/// Unless the run `used_git`, only a deletion is worth starting git for.
pub(crate) fn uncommitted_work(
    workspace: &Workspace,
    delta: &Delta,
    used_git: bool,
) -> Option<String> {
    let project = &workspace.project;
    let repository = project.repository.as_ref()?;
    let size = |node: &Node| node.blob().map(|blob| blob.size);
    let created = delta.values().filter(|it| !it.before.exists());
    let new_sizes = HashSet::<u64>::from_iter(created.filter_map(|it| size(&it.after)));
    let is_in_doubt = |path: &Path, it: &Entry| {
        let may_have_moved = size(&it.before).is_some_and(|size| new_sizes.contains(&size));
        it.kind == Kind::Change
            && it.before.is_leaf()
            && if it.after.exists() { used_git } else { !may_have_moved }
            && path.to_str().is_some_and(|path| !path.contains('\n'))
    };
    let replaced = Vec::from_iter(delta.iter().filter(|(path, it)| is_in_doubt(path, it)));
    replaced.first()?;
    let names = replaced.iter().map(|(path, _)| format!("HEAD:{}\n", path.display()));
    let ask = project.git.command(["cat-file", "--batch-check=%(objectname)"]);
    let committed = ask.input(String::from_iter(names)).text().ok()?;
    let (naming, uses_lfs) =
        (Naming::of(repository), repository.common.join(lfs::OBJECTS).exists());
    let head = Head { workspace, naming, uses_lfs };
    let lost =
        replaced.into_iter().zip(committed.lines()).filter(|((path, entry), object)| match object
            .ends_with(" missing")
        {
            true => !entry.after.exists() && !project.tracks(path),
            false => head.loses_edits(entry, object).unwrap_or(false),
        });
    let paths = Vec::from_iter(lost.map(|((path, _), _)| project.shown(path)));
    let named = (!paths.is_empty()).then(|| some_of(&paths))?;
    Some(format!("The run removed your uncommitted work in {named}; {WAY_BACK}."))
}

/// Compares files with their committed versions.
struct Head<'a> {
    workspace: &'a Workspace,
    naming: Naming,
    uses_lfs: bool,
}

impl Head<'_> {
    /// Whether an edited file goes back to `object`, or keeps none of the lines that were added.
    fn loses_edits(&self, entry: &Entry, object: &str) -> Option<bool> {
        let (before, after) = (entry.before.blob()?, entry.after.blob());
        if self.holds(object, before)? {
            return Some(false);
        }
        if after.is_some_and(|after| self.holds(object, after) == Some(true)) {
            return Some(true);
        }
        let (before, after) =
            (self.read(before)?, after.map_or(Some(Vec::new()), |it| self.read(it))?);
        let committed =
            self.workspace.project.git.command(["cat-file", "blob", object]).output().ok()?;
        let added = &lines(&before) - &lines(&committed);
        Some(!added.is_empty() && added.is_disjoint(&lines(&after)))
    }

    fn holds(&self, object: &str, blob: Blob) -> Option<bool> {
        let names = |content: &[u8]| self.naming.blob(content) == object;
        if self.uses_lfs && names(lfs::pointer(&self.workspace.store, blob).ok()?.as_bytes()) {
            return Some(true);
        }
        let content = self.read(blob)?;
        // A file may have been checked out with CRLF.
        let as_committed = || content.split(|&byte| byte == b'\r').collect::<Vec<_>>().concat();
        Some(names(&content) || (content.ends_with(b"\r\n") && names(&as_committed())))
    }

    fn read(&self, blob: Blob) -> Option<Vec<u8>> {
        (blob.size <= MERGEABLE).then(|| self.workspace.store.read(blob).ok())?
    }
}

fn lines(text: &[u8]) -> HashSet<&[u8]> {
    text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|it| !it.is_empty()).collect()
}
