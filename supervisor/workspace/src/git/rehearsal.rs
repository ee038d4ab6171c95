//! Finds out what an attempt did in git. Its files are read as data, in scratch repositories that
//! have the user's config; its objects come over in a pack that git checks and names afresh.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::commits::{self, Versions};
use super::index::{self, Index};
use super::moves::{self, Changes, HEAD, Moves, Refs};
use super::review::Review;
use super::{Git, holds_refs, lfs, losses, notes, operation};
use crate::disk;
use crate::error::{At, if_found};
use crate::folder::Folder;
use crate::handles::Id;
use crate::node::{Entry, Key, Kind, Node};
use crate::project::{Repository, relative};
use crate::record::State;
use crate::workspace::Workspace;

/// Where a pack says how many objects it holds.
const OBJECT_COUNT: Range<usize> = 8..12;

impl Workspace {
    /// What landing the tree does to the user's repository and its submodules. Where that cannot be
    /// done the files still land, with a note.
    pub(crate) fn git_moves(&self, state: &State, notes: &mut Vec<String>) -> Vec<Moves> {
        let Some(main) = &self.project.repository else { return Vec::new() };
        let submodules = self.project.submodules(main);
        let submodules = submodules.iter().map(|it| (it, Some(Key(it.common.clone()))));
        let mut all = Vec::new();
        for (repository, submodule) in submodules.chain([(main, None)]) {
            let rehearsal = Rehearsal::new(self, repository, state);
            // They tell of work in git that lands, so they are untrue after a failure.
            let mut own_notes = Vec::new();
            match rehearsal.moves(Moves { submodule, ..Moves::default() }, &mut own_notes) {
                Ok(moves) => {
                    all.push(moves);
                    notes.append(&mut own_notes);
                }
                Err(error) => notes.push(notes::unreadable(&error)),
            }
        }
        all.retain(|moves| !moves.is_empty());
        all
    }

    /// Whether the tree stages or unstages anything. `git status` rewrites the index too.
    pub(crate) fn changes_index(&self, state: &State) -> bool {
        let Some(repository) = self.project.repository.as_ref().filter(|_| state.used_git) else {
            return false;
        };
        let rehearsal = Rehearsal::new(self, repository, state);
        let differs = self.with_scratch(|scratch| {
            let [before, after] = rehearsal.stand_ins(scratch)?;
            Ok(!index_changes(&index::read(&before)?, &before, &after)?.is_empty())
        });
        differs.unwrap_or(false)
    }
}

struct Rehearsal<'a> {
    workspace: &'a Workspace,
    repository: &'a Repository,
    state: &'a State,
    /// What was written in the repository's folder.
    entries: Vec<(&'a Path, &'a Entry)>,
}

impl<'a> Rehearsal<'a> {
    fn new(workspace: &'a Workspace, repository: &'a Repository, state: &'a State) -> Self {
        let entries = state.within(&repository.top).filter(|(_, it)| it.kind == Kind::Git);
        let entries = entries.map(|(path, it)| (relative(path, &repository.top), it)).collect();
        Self { workspace, repository, state, entries }
    }

    /// Fills `moves` in, and brings the objects that they need into the user's repository.
    fn moves(&self, mut moves: Moves, notes: &mut Vec<String>) -> io::Result<Moves> {
        let data = Vec::from_iter(self.entries.iter().filter(|(path, _)| self.is_data(path)));
        if data.is_empty() {
            return Ok(moves);
        }
        let moved_refs = data.iter().any(|(path, _)| holds_refs(self.own(path)));
        let has_base = data.iter().all(|(_, entry)| entry.before != Node::Unknown);
        let git = &self.workspace.project.git;
        self.workspace.with_scratch(|scratch| {
            let [before, after] = self.stand_ins(scratch)?;
            let (mut known, mut checked_out, mut committed) =
                <(Refs, Versions, Versions)>::default();
            if moved_refs {
                known = moves::read_refs(&before)?;
                let now = moves::read_refs(&after)?;
                moves.refs = moves::compare(&known, &now);
                moves.tie_to_head(&known);
                moves.stash = [moves::read_stash(&before)?, moves::read_stash(&after)?];
                checked_out = commits::checked_out(&after, &known, &now)?;
                committed = [commits::made(&after, &known, &now)?, checked_out.clone()].concat();
            }
            let index = index::read(&before)?;
            moves.index = index_changes(&index, &before, &after)?;
            moves.operation = self.ended_operation();
            let trespasses = self.review(&mut moves, &index, committed, notes)?;
            moves.tie_to_index(&index, checked_out);
            if !trespasses.is_empty() {
                moves = set_aside(moves, &notes::outside(&trespasses), notes);
            } else if moves.has_garbled_name() {
                moves = set_aside(moves, notes::GARBLED, notes);
            } else if !has_base || !moves.fits(git) {
                moves = set_aside(moves, notes::OVERTAKEN, notes);
            }
            known.remove(HEAD);
            fetch(&after, &moves.repository(git), &moves, known.values())?;
            lfs::fetch(&self.workspace.store, &self.entries, &self.repository.common)?;
            notes.extend(losses::history(&after, &moves));
            Ok(moves)
        })
    }

    /// Takes out of the index what must not land. Returns the files that must not, but are committed.
    fn review(
        &self,
        moves: &mut Moves,
        index: &Index,
        committed: Versions,
        notes: &mut Vec<String>,
    ) -> io::Result<Vec<String>> {
        let project = &self.workspace.project;
        let top = match moves.submodule {
            Some(_) => moves.repository(&project.git).work_tree()?,
            None => project.root().at.clone(),
        };
        let review = Review { workspace: self.workspace, top, index, committed };
        moves.index.retain(|path, _| review.is_in_project(path));
        review.leave_secrets_out(moves, notes);
        let hollow = review.hollow_submodules(moves, self.state);
        notes.extend(hollow.iter().map(|path| notes::hollow_submodule(path)));
        Ok(review.trespasses())
    }

    /// The user's notes on a merge or the like, if the attempt has done away with them.
    fn ended_operation(&self) -> Changes<Key> {
        let Repository { common, own, .. } = self.repository;
        let is_gone = |place: &PathBuf| {
            self.entries.iter().any(|(path, it)| *path == place.as_path() && !it.after.exists())
        };
        let gone = Vec::from_iter(operation::NOTES.iter().map(|it| own.join(it)).filter(is_gone));
        let notes =
            self.entries.iter().filter(|(path, _)| gone.iter().any(|it| path.starts_with(it)));
        let removals = notes.filter_map(|(path, entry)| {
            let Node::File(blob) = entry.before else { return None };
            let text = String::from_utf8(self.workspace.store.read(blob).ok()?).ok()?;
            Some((Key(common.join(path)), [Some(text), None]))
        });
        removals.collect()
    }

    fn own<'p>(&self, path: &'p Path) -> &'p Path {
        relative(path, &self.repository.own)
    }

    /// Whether the file holds refs or the index.
    fn is_data(&self, path: &Path) -> bool {
        let own = self.own(path);
        own == "index" || own.to_string_lossy().starts_with("sharedindex.") || holds_refs(own)
    }

    fn stand_ins(&self, scratch: &Path) -> io::Result<[Git; 2]> {
        let before = self.stand_in(&scratch.join("before"), |entry| &entry.before)?;
        Ok([before, self.stand_in(&scratch.join("after"), |entry| &entry.after)?])
    }

    /// A scratch repository like the user's, with one side of the entries on top.
    fn stand_in(&self, place: &Path, side: fn(&Entry) -> &Node) -> io::Result<Git> {
        let Workspace { project, store, .. } = self.workspace;
        let folder = self.make_empty(place)?;
        let make_way = |path: &Path| {
            disk::make_private(&place.join(path.parent().unwrap_or(path)))?;
            folder.remove_all(path)
        };
        for path in self.users_files()? {
            make_way(&path)?;
            if let Some(file) = if_found(project.file(&self.repository.top.join(&path)))? {
                disk::copy(&file, &folder.create(&path, 0o600)?).at(&path)?;
            }
        }
        let is_wanted = |path: &Path| path.starts_with("objects") || self.is_data(path);
        for (path, entry) in self.entries.iter().filter(|(path, _)| is_wanted(path)) {
            let is_file = || folder.stat(path).is_ok_and(|it| it.is_some_and(|it| !it.is_dir()));
            match side(entry) {
                Node::File(blob) => {
                    make_way(path)?;
                    store.link_into(*blob, &folder, path)?;
                }
                Node::Absent | Node::Dir { .. } if is_file() => folder.unlink(path)?,
                _ => {}
            }
        }
        let git = project.git.clone().with("GIT_DIR", place.join(&self.repository.own));
        Ok(git.with("GIT_WORK_TREE", &project.root().at))
    }

    /// The folders of a repository that borrows the user's objects.
    fn make_empty(&self, place: &Path) -> io::Result<Folder> {
        let point = |file: PathBuf, to: &Path| fs::write(file, to.as_os_str().as_encoded_bytes());
        let own = place.join(&self.repository.own);
        for folder in [&own, &place.join("refs"), &place.join("objects/info")] {
            disk::make_private(folder)?;
        }
        point(place.join("objects/info/alternates"), &self.repository.common.join("objects"))?;
        if own != place {
            point(own.join("commondir"), place)?;
        }
        Folder::open(place)
    }

    /// The user's config, refs and index.
    fn users_files(&self) -> io::Result<Vec<PathBuf>> {
        let Repository { own, top, .. } = self.repository;
        let mut files = Vec::from(["config", "shallow", "logs/refs/stash"].map(PathBuf::from));
        files.push(own.join("config.worktree"));
        let mut pending = vec![PathBuf::new(), own.clone()];
        pending.dedup();
        while let Some(dir) = pending.pop() {
            self.workspace.project.descend(&top.join(&dir))?.scan(|name, is_dir| {
                let path = dir.join(name);
                if self.is_data(&path) {
                    if is_dir { &mut pending } else { &mut files }.push(path);
                }
            })?;
        }
        Ok(files)
    }
}

/// `old` is the index of `before`.
fn index_changes(old: &Index, before: &Git, after: &Git) -> io::Result<Changes<Key>> {
    let mut new = index::read(after)?;
    let setting = before.command(["config", "--bool", "core.sparseCheckout"]);
    index::drop_new_skips(old, &mut new, || setting.text().is_ok_and(|it| it == "true"));
    Ok(moves::compare(old, &new))
}

/// Copies the objects that `moves` need. The user's repository has the `known` ones.
fn fetch<'a>(
    from: &Git,
    to: &Git,
    moves: &Moves,
    known: impl Iterator<Item = &'a String>,
) -> io::Result<()> {
    let mut wanted = String::from_iter(moves.objects().into_iter().map(|id| format!("{id}\n")));
    if wanted.is_empty() {
        return Ok(());
    }
    // If git refuses the repository, as it does one of another owner, only this command says why.
    to.command(["rev-parse", "--git-dir"]).run()?;
    wanted.extend(known.map(|id| format!("^{id}\n")));
    let pack = from.command(["pack-objects", "-q", "--revs", "--local", "--stdout"]);
    let pack = pack.input(wanted).output()?;
    if pack.get(OBJECT_COUNT).is_some_and(|count| count != [0; 4]) {
        to.command(["index-pack", "--strict", "--stdin"]).input(pack).run()?;
    }
    // An object that was stored under another's name has come over under its own.
    let check = to.command(["rev-list", "--quiet", "--objects", "--stdin", "--not", "--all"]);
    check.input(Vec::from_iter(moves.objects()).join("\n") + "\n").run()
}

/// Moves nothing of the user's, and gives the attempt's commits names of their own.
fn set_aside(moves: Moves, why: &str, notes: &mut Vec<String>) -> Moves {
    let moved_refs = !moves.refs.is_empty();
    let prefix = format!("refs/ganger/{:.8}", Id::new().to_string());
    let tips = moves.refs.into_iter().filter_map(|(name, [old, new])| {
        let new = new.filter(|it| !it.starts_with("refs/") && Some(it) != old.as_ref())?;
        Some((format!("{prefix}/{}", name.trim_start_matches("refs/")), [None, Some(new)]))
    });
    let mut aside = Moves { submodule: moves.submodule, refs: tips.collect(), ..Moves::default() };
    // A stash only ever gains entries this way.
    aside.stash[1] =
        moves.stash[1].iter().filter(|it| !moves.stash[0].contains(it)).cloned().collect();
    if moved_refs {
        notes.push(notes::set_aside(why, (!aside.refs.is_empty()).then_some(&prefix)));
    }
    aside
}
