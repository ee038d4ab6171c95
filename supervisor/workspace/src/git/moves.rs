//! What a landing does to the user's refs, index and stash, as plain data.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::commits::Versions;
use super::index::{self, GITLINK, Index};
use super::{Git, operation};
use crate::node::Key;

pub(super) const HEAD: &str = "HEAD";

/// Object ids by the names of refs. `HEAD` may hold the name of a branch instead.
pub(super) type Refs = BTreeMap<String, String>;
/// `OBJECT MESSAGE` of each entry, newest first.
pub(super) type Stash = Vec<String>;

/// Each value before and after, where they differ.
pub(super) type Changes<K> = BTreeMap<K, [Option<String>; 2]>;

/// Applying these touches only what still has its old value, so it can be repeated or reversed
/// from any point, and never undoes what the user has done.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Moves {
    /// The git folder of the submodule that they are for, if any.
    pub(super) submodule: Option<Key>,
    pub(super) refs: Changes<String>,
    pub(super) index: Changes<Key>,
    pub(super) stash: [Stash; 2],
    /// The text of git's notes on an operation in progress, by absolute path.
    #[serde(default)]
    pub(super) operation: Changes<Key>,
}

pub(super) fn compare<K: Ord + Clone>(
    old: &BTreeMap<K, String>,
    new: &BTreeMap<K, String>,
) -> Changes<K> {
    let keys = old.keys().chain(new.keys()).filter(|key| old.get(key) != new.get(key));
    keys.map(|key| (key.clone(), [old.get(key).cloned(), new.get(key).cloned()])).collect()
}

fn reverse<K: Ord + Clone>(changes: &Changes<K>) -> Changes<K> {
    changes.iter().map(|(key, [old, new])| (key.clone(), [new.clone(), old.clone()])).collect()
}

impl Moves {
    pub(crate) fn is_empty(&self) -> bool {
        self.refs.is_empty()
            && self.index.is_empty()
            && self.operation.is_empty()
            && self.stash[0] == self.stash[1]
    }

    pub(crate) fn reversed(&self) -> Self {
        let [old, new] = self.stash.clone();
        let (refs, index) = (reverse(&self.refs), reverse(&self.index));
        let operation = reverse(&self.operation);
        Self { submodule: self.submodule.clone(), refs, index, stash: [new, old], operation }
    }

    /// Whether a ref's name is not UTF-8, and so was not read as it is.
    pub(super) fn has_garbled_name(&self) -> bool {
        let mut texts = self.refs.keys().chain(self.refs.values().flatten().flatten());
        texts.any(|text| text.contains(char::REPLACEMENT_CHARACTER))
    }

    /// Git for the repository that they are for, given git for the project's.
    pub(super) fn repository(&self, git: &Git) -> Git {
        self.submodule.iter().fold(git.clone(), |git, folder| git.with("GIT_DIR", &**folder))
    }

    /// A branch moves together with the files and the index, so it may move only while `HEAD` is
    /// where these `refs` have it.
    pub(super) fn tie_to_head(&mut self, refs: &Refs) {
        if self.refs.keys().any(|name| name.starts_with("refs/heads/")) {
            let head = refs.get(HEAD).cloned();
            self.refs.entry(HEAD.into()).or_insert([head.clone(), head]);
        }
    }

    /// Nor may it move past another version of a file in the index than the one in this `index`, or
    /// the user's next commit would take back the change to that file.
    pub(super) fn tie_to_index(&mut self, index: &Index, checked_out: Versions) {
        for (path, _) in checked_out {
            let entry = index.get(&path).cloned();
            self.index.entry(path).or_insert([entry.clone(), entry]);
        }
    }

    /// Whether the user has moved no ref that these move, staged no file that goes with one, and is
    /// not working on such a branch in files that would stay behind.
    pub(crate) fn fits(&self, git: &Git) -> bool {
        let git = &self.repository(git);
        let fits = |now: Refs| {
            self.refs.iter().all(|(name, values)| values.contains(&now.get(name).cloned()))
                && self.strands_files(git, &now).is_ok_and(|strands| !strands)
        };
        (self.refs.is_empty() || read_refs(git).is_ok_and(fits))
            && (!self.refs.contains_key(HEAD) || index::fits(git, &self.index))
    }

    fn strands_files(&self, git: &Git, now: &Refs) -> io::Result<bool> {
        let tied = now.get(HEAD).filter(|_| self.refs.contains_key(HEAD));
        let branches = self.refs.keys().filter(|name| name.starts_with("refs/heads/"));
        let untied = Vec::from_iter(branches.filter(|&name| Some(name) != tied));
        // The branch of a rebase that the task finishes goes with the files, too.
        if untied.is_empty() || !self.operation.is_empty() {
            return Ok(false);
        }
        Ok(branches_in_use(git)?.iter().any(|name| untied.contains(&name)))
    }

    pub(crate) fn apply(&self, git: &Git) -> io::Result<()> {
        let git = &self.repository(git);
        if !self.index.is_empty() {
            index::apply(git, &self.index)?;
        }
        if !self.refs.is_empty() {
            self.apply_refs(git)?;
        }
        if self.stash[0] != self.stash[1] {
            self.apply_stash(git)?;
        }
        operation::apply(&self.operation)
    }

    fn apply_refs(&self, git: &Git) -> io::Result<()> {
        let now = read_refs(git)?;
        // Deletions go first, since `a` and `a/b` cannot both be branches.
        let (mut deletions, mut updates, mut head) = (String::new(), String::new(), None);
        for (name, [old, new]) in
            self.refs.iter().filter(|(name, [old, _])| now.get(*name) == old.as_ref())
        {
            match (old, new) {
                _ if old == new => {}
                (_, Some(new)) if name == HEAD => head = Some(new),
                (None, Some(new)) => updates += &format!("create {name} {new}\n"),
                (Some(old), Some(new)) => updates += &format!("update {name} {new} {old}\n"),
                (Some(old), None) if name != HEAD => deletions += &format!("delete {name} {old}\n"),
                (_, None) => {}
            }
        }
        for input in [deletions, updates].into_iter().filter(|input| !input.is_empty()) {
            git.command(["update-ref", "-m", "ganger", "--no-deref", "--stdin"])
                .input(input)
                .run()?;
        }
        match head {
            Some(branch) if branch.starts_with("refs/") => {
                git.command(["symbolic-ref", "-m", "ganger", HEAD, branch]).run()
            }
            Some(commit) => {
                git.command(["update-ref", "-m", "ganger", "--no-deref", HEAD, commit]).run()
            }
            None => Ok(()),
        }
    }

    fn apply_stash(&self, git: &Git) -> io::Result<()> {
        let ([old, new], now) = (&self.stash, read_stash(git)?);
        for (place, _) in
            now.iter().enumerate().rev().filter(|(_, it)| old.contains(it) && !new.contains(it))
        {
            git.command(["stash", "drop", "-q", &format!("stash@{{{place}}}")]).run()?;
        }
        for entry in new.iter().rev().filter(|it| !old.contains(it) && !now.contains(it)) {
            let (commit, message) = entry.split_once(' ').unwrap_or((entry, "ganger"));
            git.command(["stash", "store", "-q", "-m", message, commit]).run()?;
        }
        Ok(())
    }

    /// The objects that the new values name.
    pub(super) fn objects(&self) -> BTreeSet<&str> {
        let refs = self
            .refs
            .values()
            .filter_map(|[_, new]| new.as_deref())
            .filter(|it| !it.starts_with("refs/"));
        let entries =
            self.index.values().flat_map(|[_, new]| new.iter().flat_map(|new| new.lines()));
        // A submodule's commit is not among this repository's objects.
        let blobs =
            entries.filter(|it| !it.starts_with(GITLINK)).filter_map(|it| it.split(' ').nth(1));
        refs.chain(blobs)
            .chain(self.stash[1].iter().filter_map(|it| it.split(' ').next()))
            .collect()
    }
}

/// Leaves out refs that change how git reads history, such as `refs/replace`.
pub(super) fn read_refs(git: &Git) -> io::Result<Refs> {
    let list = git.command(["for-each-ref", "--format=%(refname) %(objectname) %(symref)"]);
    let list = list
        .args(["refs/heads", "refs/tags", "refs/notes", "refs/remotes", "refs/ganger"])
        .text()?;
    let direct =
        list.lines().filter_map(
            |line| match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
                [name, object] => Some((name.into(), object.into())),
                _ => None,
            },
        );
    let branch = git.command(["symbolic-ref", "-q", HEAD]).text();
    let head = branch.or_else(|_| git.command(["rev-parse", "--verify", HEAD]).text())?;
    Ok(direct.chain([(HEAD.into(), head)]).collect())
}

/// Those that some work tree has checked out, or is rebasing.
fn branches_in_use(git: &Git) -> io::Result<Vec<String>> {
    let format = "--format=%(if)%(worktreepath)%(then)%(refname)%(end)";
    let checked_out = git.command(["for-each-ref", format, "refs/heads"]).text()?;
    let common = git.cwd.join(git.command(["rev-parse", "--git-common-dir"]).text()?);
    let linked = fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten();
    let folders = linked.map(|entry| entry.path()).chain([common]);
    let notes = folders.flat_map(|it| ["rebase-merge", "rebase-apply"].map(|kind| it.join(kind)));
    let rebased = notes.flat_map(|notes| fs::read_to_string(notes.join("head-name")));
    Ok(checked_out.lines().map(Into::into).chain(rebased.map(|it| it.trim_end().into())).collect())
}

pub(super) fn read_stash(git: &Git) -> io::Result<Stash> {
    let list = git.command(["stash", "list", "--no-show-signature", "--format=%H %gs"]).text()?;
    Ok(list.lines().map(Into::into).collect())
}
