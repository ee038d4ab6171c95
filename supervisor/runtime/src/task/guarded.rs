//! Which of the files that an agent wrote are part of the check, and not of the work that it judges.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ganger_context::conventions;
use ganger_workspace::{Changed, Error, Globs, How, Summary};

pub(super) struct Guarded {
    project: PathBuf,
    check: String,
    tests: Globs,
    runner_config: Globs,
    built: Globs,
}

/// A symbolic link of the project, and where in the project it leads.
struct Link<'a> {
    path: &'a Path,
    target: PathBuf,
}

impl Guarded {
    /// `tests` is the setting, which takes the place of the usual names.
    pub(super) fn new(
        project: &Path,
        check: &str,
        tests: Option<&[String]>,
    ) -> Result<Self, Error> {
        Ok(Self {
            project: project.to_owned(),
            check: check.to_owned(),
            tests: Globs::new(tests.unwrap_or(&conventions::tests(check)))?,
            runner_config: Globs::new(&conventions::runner_config(check))?,
            built: Globs::new(&[conventions::BUILD_FOLDERS])?,
        })
    }

    /// The check sees ignored files too. But a build's products must not go back, as they would
    /// then pass for new, and fail honest work.
    pub(super) fn among(&self, summary: &Summary, links: &[String]) -> Vec<String> {
        let links: Vec<_> = links.iter().filter_map(|link| self.follow(link.as_ref())).collect();
        let counts = |Changed { path, how }: &&Changed| match how {
            How::Added => self.steers(path),
            How::Modified | How::Deleted => {
                self.tests.matches(path)
                    || links.iter().any(|link| self.is_test_through(link, path))
            }
        };
        let is_source = |it: &&Changed| self.steers(&it.path) || !self.is_built(&it.path);
        let ignored = summary.ignored_files.iter().filter(|it| counts(it) && is_source(it));
        summary.changed.iter().filter(counts).chain(ignored).map(|it| it.path.clone()).collect()
    }

    fn steers(&self, path: &str) -> bool {
        self.runner_config.matches(path) || conventions::shadows_target(&self.check, path)
    }

    fn is_test_through(&self, link: &Link<'_>, path: &str) -> bool {
        let Ok(within) = Path::new(path).strip_prefix(&link.target) else { return false };
        let alias = PathBuf::from_iter(link.path.iter().chain(within));
        // A link from among the tests to a folder is how tests reach the code.
        let is_among_tests = self.tests.matches(link.path.with_file_name("any"));
        self.tests.matches(alias) && !(is_among_tests && within.file_name().is_some())
    }

    fn follow<'a>(&self, path: &'a Path) -> Option<Link<'a>> {
        let target = self.project.join(path).canonicalize().ok()?;
        Some(Link { path, target: target.strip_prefix(&self.project).ok()?.to_owned() })
    }

    fn is_built(&self, path: &str) -> bool {
        self.built.matches(path) || self.is_binary(path)
    }

    /// As it is in the project.
    fn is_binary(&self, path: &str) -> bool {
        let (file, mut start) = (self.project.join(path), Vec::new());
        file.is_file()
            && File::open(file).and_then(|file| file.take(1024).read_to_end(&mut start)).is_ok()
            && start.contains(&0)
    }
}
