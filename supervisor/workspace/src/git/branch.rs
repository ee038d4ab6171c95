//! Lands a run as commits on a new branch, with the working tree and the index left alone.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::{Git, Moves, records};
use crate::disk;
use crate::error::{Error, Result, step};
use crate::folder::Folder;
use crate::handles::Tree;
use crate::node::{Key, Kind, Node, parents};
use crate::workspace::Workspace;

/// Git reads all of a file to commit it, holes too.
const LARGEST: u64 = 2 << 30;

impl Workspace {
    /// Whether [`Self::land_branch`] could make a branch of this name.
    pub fn check_branch(&self, name: &str) -> Result<()> {
        self.check_branch_name(name)?;
        let list = ["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"];
        let branches = step("list the branches", || self.project.git.command(list).text())?;
        let is_in_way =
            |it: &&str| Path::new(it).starts_with(name) || Path::new(name).starts_with(it);
        match branches.lines().find(is_in_way) {
            Some(other) => {
                Err(refuse(name, format!("the branch `{other}` exists; choose another name")))
            }
            None => Ok(()),
        }
    }

    fn check_branch_name(&self, name: &str) -> Result<()> {
        if self.project.repository.is_none() {
            return Err(refuse(name, "the project is not in a git repository"));
        }
        step("run git", || self.project.git.command(["rev-parse", "--git-dir"]).run())?;
        let spelled = self.project.git.command(["check-ref-format", "--branch", name]).text();
        match spelled {
            Ok(spelled) if spelled == name => Ok(()),
            _ => Err(refuse(name, "git does not allow that name")),
        }
    }

    /// Makes a branch from `HEAD`, with one commit for each of these trees that changes something.
    /// Each tree grew from the one before. Doing the same again changes nothing.
    pub fn land_branch(&self, name: &str, commits: &[(Tree, String)]) -> Result<()> {
        self.check_branch_name(name)?;
        let tip = step("commit the changes", || {
            self.with_scratch(|scratch| self.commit_all(scratch, commits))
        })?;
        let Some(tip) = tip else { return Ok(()) };
        let full_name = format!("refs/heads/{name}");
        let files_of = |it: &str| {
            self.project
                .git
                .command(["rev-parse", "--verify", &format!("{it}^{{tree}}")])
                .text()
                .ok()
        };
        if files_of(&full_name).is_some_and(|files| Some(files) == files_of(&tip)) {
            return Ok(());
        }
        self.check_branch(name)?;
        let moves = Moves { refs: [(full_name, [None, Some(tip)])].into(), ..Moves::default() };
        step("make the branch", || self.land_moves(&moves))
    }

    /// The paths at which the working tree differs from `HEAD`, but for ignored ones.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
        let listing =
            step("list what is uncommitted", || self.project.git.command(status).output())?;
        let paths = records(&listing).filter_map(|record| record.get("XY ".len()..));
        Ok(paths.map(|path| self.project.shown(crate::project::bytes_path(path))).collect())
    }

    fn commit_all(&self, scratch: &Path, commits: &[(Tree, String)]) -> io::Result<Option<String>> {
        let files = scratch.join("files");
        let git = self.with_identity().with("GIT_INDEX_FILE", scratch.join("index"));
        let mut tip = git.command(["rev-parse", "--verify", "-q", "HEAD"]).text().ok();
        git.command(["read-tree", tip.as_deref().unwrap_or("--empty")]).run()?;
        let mut previous = (Tree::default(), git.command(["write-tree"]).text()?);
        let own = git.command(["rev-parse", "--absolute-git-dir"]).output()?;
        let own = crate::project::bytes_path(own.trim_ascii_end());
        let adding = Git { cwd: files.clone(), ..git.clone() }
            .with("GIT_DIR", own)
            .with("GIT_WORK_TREE", &files)
            .with("GANGER_TOP", &self.project.root().at);
        let filters = filters_at_home(&git)?;
        for (tree, message) in commits {
            let [deleted, present] = self.lay_out(&files, previous.0, *tree)?;
            for (how, paths) in [("--force-remove", deleted), ("--add", present)] {
                if !paths.is_empty() {
                    adding
                        .command(filters.iter().flat_map(|filter| ["-c", filter]))
                        .args(["update-index", how, "--replace", "-z", "--stdin"])
                        .input(paths)
                        .run()?;
                }
            }
            let written = git.command(["write-tree"]).text()?;
            if written != previous.1 {
                let parent = tip.iter().flat_map(|tip| ["-p", tip]);
                tip = Some(
                    git.command(["commit-tree", &written])
                        .args(parent)
                        .input(format!("{}\n", message.trim_end()))
                        .text()?,
                );
            }
            previous = (*tree, written);
        }
        Ok(tip)
    }

    fn with_identity(&self) -> Git {
        let mut git = self.project.git.clone();
        for role in ["GIT_AUTHOR", "GIT_COMMITTER"] {
            if git.command(["var", &format!("{role}_IDENT")]).run().is_err() {
                git = git
                    .with(&format!("{role}_NAME"), "ganger")
                    .with(&format!("{role}_EMAIL"), "ganger@localhost");
            }
        }
        git
    }

    /// Fills `place` with the files that changed from one tree to the next, so that git's filters
    /// apply to them, and lists the deleted paths and the present ones.
    fn lay_out(&self, place: &Path, from: Tree, to: Tree) -> io::Result<[Vec<u8>; 2]> {
        let mut paths = BTreeSet::<Key>::new();
        for link in self.store.chain(to) {
            let (id, state) = link?;
            if Some(id) == from.0 {
                break;
            }
            for (path, entry) in
                state.record.entries.iter().filter(|(_, it)| it.kind == Kind::Change)
            {
                paths.extend(self.how(entry)?.map(|_| path.clone()));
            }
        }
        disk::remove_tree(place)?;
        disk::make_private(place)?;
        let (state, folder) = (self.store.state(to)?, Folder::open(place)?);
        let mut lists = [Vec::new(), Vec::new()];
        for path in &paths {
            if let Some(nested) =
                parents(path).find(|dir| self.project.root().folder.has(&dir.join(".git")))
            {
                let nested = self.project.shown(nested);
                return Err(io::Error::other(format!(
                    "{nested} is a repository of its own; land with `ganger apply`"
                )));
            }
            let node = &state.files[path].after;
            if node.is_leaf() {
                disk::make_private(&place.join(path.parent().unwrap_or(path)))?;
            }
            match node {
                Node::File(blob) if blob.size > LARGEST => {
                    let path = self.project.shown(path);
                    return Err(io::Error::other(format!(
                        "{path} is over 2 GiB; land with `ganger apply`"
                    )));
                }
                Node::File(blob) => self.store.link_into(*blob, &folder, path)?,
                Node::Link(target) => folder.symlink(path, target)?,
                _ => {}
            }
            let list = &mut lists[usize::from(node.is_leaf())];
            list.extend(path.as_os_str().as_encoded_bytes().iter().chain(b"\0"));
        }
        Ok(lists)
    }
}

/// Settings that run the user's filters among the user's own files. Among the run's, `sh tools/strip`
/// or `python -m strip` would run what a worker wrote, outside any sandbox.
fn filters_at_home(git: &Git) -> io::Result<Vec<String>> {
    /// These read the file from the disk, and run nothing that lies beside it.
    const STAYING: [&str; 2] = ["lfs", "annex"];
    const GO_HOME: &str = r#"cd "$GANGER_TOP" || exit; GIT_WORK_TREE=$GANGER_TOP;"#;
    let settings = git.command(["config", "-z", "--list"]).output()?;
    let moved = |setting| {
        let setting = String::from_utf8_lossy(setting);
        let (key, command) = setting.split_once('\n')?;
        let (filter, role) = key.strip_prefix("filter.")?.rsplit_once('.')?;
        // An empty command turns the filter off.
        let first = if command.is_empty() { "" } else { GO_HOME };
        (matches!(role, "clean" | "process") && !STAYING.contains(&filter))
            .then(|| format!("{key}={first}{command}"))
    };
    Ok(records(&settings).filter_map(moved).collect())
}

fn refuse(name: &str, why: impl Into<String>) -> Error {
    Error::Branch { name: name.into(), why: why.into() }
}
