//! Decides whether a written path is a change, an ignored file, git's data, or stays behind.

use std::path::Path;

use rustix::fs::FileType;

use super::stack::{Found, Stack};
use crate::folder::Folder;
use crate::git;
use crate::globs::Globs;
use crate::node::Kind;
use crate::project::{CACHE_MARKS, has_cache_name};

/// Deeper or longer paths are more than other programs can be trusted with.
const DEEPEST: usize = 128;
const LONGEST: usize = 3000;

/// What a folder makes of the paths in it. Each depth counts the names of the topmost such folder.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Zone {
    ignored: Option<usize>,
    cache: Option<usize>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Fate {
    Kept(Kind),
    /// Reported by its first so many names.
    Behind(usize),
    /// The folder itself stays behind, but something in it may not.
    PartlyBehind,
    /// Not worth a word.
    Dropped,
}

/// A path that differs in a view, or may.
pub(super) struct Subject<'a> {
    pub path: &'a Path,
    pub before: &'a Found,
    /// The folder that the view has there, if it has one.
    pub folder: Option<&'a Folder>,
    /// The view has nothing there.
    pub is_gone: bool,
}

pub(super) struct Rules<'a> {
    pub stack: &'a Stack<'a>,
    /// `None` for setup, which keeps everything.
    pub writes: Option<&'a Globs>,
}

impl Rules<'_> {
    pub(super) fn fate(&self, subject: &Subject<'_>, zone: &mut Zone) -> Fate {
        let (project, path) = (self.stack.project, subject.path);
        let depth = path.iter().count();
        if depth > DEEPEST || path.as_os_str().len() > LONGEST {
            return Fate::Behind(depth);
        }
        if let Some(inner) = project.in_git(path) {
            let is_gone = inner.as_os_str().is_empty() && subject.folder.is_none();
            let is_data = !is_gone
                && !project.is_root_again(path)
                && !git::is_control(inner)
                && self.writes.is_some();
            return if is_data { Fate::Kept(Kind::Git) } else { Fate::Dropped };
        }
        if self.stack.mask.0.contains_key(path) {
            return Fate::Behind(depth);
        }
        let Some(writes) = self.writes else { return Fate::Kept(Kind::Change) };
        if project.prefix.starts_with(path) && subject.folder.is_some() {
            return Fate::PartlyBehind;
        }
        if self.is_removed_pointer(subject) {
            // It lands, but no patch or commit can hold such a name.
            return Fate::Kept(Kind::Ignored { depth });
        }
        if !path.starts_with(&project.prefix)
            || *path == project.prefix
            || self.is_repository(subject)
        {
            return Fate::Behind(depth);
        }
        self.fate_in_project(subject, writes, zone, depth)
    }

    fn fate_in_project(
        &self,
        subject: &Subject<'_>,
        writes: &Globs,
        zone: &mut Zone,
        depth: usize,
    ) -> Fate {
        let (project, path) = (self.stack.project, subject.path);
        let is_dir = subject.folder.is_some() || subject.before.is_dir();
        if zone.ignored.is_none() && project.ignores(path, is_dir) {
            zone.ignored = Some(depth);
        }
        if zone.cache.is_none() && is_dir && self.is_cache(subject, zone) {
            zone.cache = Some(depth);
        }
        let Some(top) = zone.cache.or(zone.ignored) else { return Fate::Kept(Kind::Change) };
        let inner = crate::project::relative(path, &project.prefix);
        let is_named = self.names_outright(writes, inner, top, zone)
            || (!is_dir && top == depth && writes.picks(inner));
        let is_known = || self.is_known(subject);
        match zone.cache {
            _ if is_named || (!is_dir && is_known()) => Fate::Kept(Kind::Change),
            None => self.fate_if_ignored(subject, top, depth),
            Some(_) if is_dir && (is_known() || writes.reach_into(inner)) => Fate::PartlyBehind,
            Some(_) => Fate::Behind(top),
        }
    }

    /// Git runs hooks from an ignored folder too, as husky has it do, and no diff would show them.
    fn fate_if_ignored(&self, subject: &Subject<'_>, top: usize, depth: usize) -> Fate {
        let hooks = self.stack.project.hook_folders();
        if hooks.iter().any(|it| subject.path.starts_with(it) && it.file_name().is_some()) {
            Fate::Behind(depth)
        } else if subject.folder.is_none() && hooks.iter().any(|it| it.starts_with(subject.path)) {
            // A link in place of a folder above them would lead to other hooks.
            Fate::PartlyBehind
        } else {
            Fate::Kept(Kind::Ignored { depth: top })
        }
    }

    /// `dist/**` names what is in `dist` outright, but `src/**` does not name `src/__pycache__`.
    fn names_outright(&self, writes: &Globs, inner: &Path, top: usize, zone: &Zone) -> bool {
        let project = self.stack.project;
        writes.stems_of(inner).any(|stem| {
            let stem = project.prefix.join(stem);
            // A rule like `dist/*` ignores all that is in a folder, without the folder.
            let ignores_all =
                || zone.cache.is_none() && project.ignores(&stem.join("\u{1}"), false);
            stem.iter().count() >= top || ignores_all()
        })
    }

    /// Whether git tracks it or something in it, or an earlier task has made it a change.
    fn is_known(&self, subject: &Subject<'_>) -> bool {
        match subject.before {
            Found::Absent => false,
            Found::Tree(_)
                if self
                    .stack
                    .tree
                    .files
                    .get(subject.path)
                    .is_some_and(|it| it.kind == Kind::Change) =>
            {
                true
            }
            _ => self.stack.project.tracks(subject.path),
        }
    }

    /// A mark that the attempt put in a folder of the user's does not make that a cache.
    fn is_cache(&self, subject: &Subject<'_>, zone: &Zone) -> bool {
        let path = subject.path;
        let was_marked =
            |mark: &&str| self.stack.find(&path.join(mark)).is_ok_and(|it| it.exists());
        let is_marked = |mark: &&str| subject.folder.is_some_and(|it| it.has(mark.as_ref()));
        let may_be_marked = !subject.before.exists() || zone.ignored.is_some();
        let looks_so = has_cache_name(path)
            || (subject.before.is_dir() && CACHE_MARKS.iter().any(was_marked))
            || (may_be_marked && CACHE_MARKS.iter().any(is_marked));
        looks_so && (zone.ignored.is_some() || !self.is_known(subject))
    }

    /// Whether it was the `.git` file of a submodule, which holds nothing but a path.
    fn is_removed_pointer(&self, &Subject { path, before, is_gone, .. }: &Subject<'_>) -> bool {
        let prefix = &self.stack.project.prefix;
        is_gone
            && path.ends_with(".git")
            && matches!(before, Found::Project(meta) if meta.kind == FileType::RegularFile)
            && path.parent().is_some_and(|it| it.starts_with(prefix) && it != prefix)
    }

    /// Git would run what a nested repository's config says, and a bare one needs no special name.
    fn is_repository(&self, subject: &Subject<'_>) -> bool {
        let is_bare = |folder: &Folder| git::bare::is_bare(|name| folder.has(name.as_ref()));
        let was_bare = || self.stack.find(&subject.path.join("HEAD")).is_ok_and(|it| it.exists());
        subject.path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"))
            || (subject.folder.is_some_and(is_bare) && !was_bare())
    }
}
