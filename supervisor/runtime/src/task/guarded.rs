//! Which of the files that an agent wrote are part of the check, and not of the work that it judges.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ganger_context::conventions;
use ganger_workspace::{Changed, Globs, How, Summary};

use crate::error::Setback;
use crate::site::Site;

/// What one check guards. Globs are slow to compile, so tasks with the same `tests` share them.
pub(crate) struct Guard {
    check: String,
    by_tests: HashMap<Option<Vec<String>>, Arc<Guarded>>,
}

impl Guard {
    pub(crate) fn of(check: impl Into<String>) -> Self {
        Self { check: check.into(), by_tests: HashMap::new() }
    }

    /// `tests` is the setting, which takes the place of the usual names.
    pub(super) async fn among(
        &mut self,
        site: &Site,
        tests: &Option<Vec<String>>,
        summary: &Summary,
    ) -> Result<Vec<String>, Setback> {
        if !self.by_tests.contains_key(tests) {
            let globs = tests.clone().unwrap_or_else(|| conventions::tests(&self.check));
            let (project, check) = (site.project().to_owned(), self.check.clone());
            let guarded = site.files(move |workspace| {
                let follow = |link: String| Link::follow(&project, link.into());
                Ok(Guarded {
                    links: workspace.links().into_iter().filter_map(follow).collect(),
                    tests: Globs::new(&globs)?,
                    runner_config: Globs::new(&conventions::runner_config(&check))?,
                    built: Globs::new(&[conventions::BUILD_FOLDERS])?,
                    project,
                    check,
                })
            });
            self.by_tests.insert(tests.clone(), guarded.await?.into());
        }
        let (guarded, summary) = (self.by_tests[tests].clone(), summary.clone());
        site.files(move |_| Ok(guarded.among(&summary))).await
    }
}

/// A symbolic link of the project, and where in the project it leads.
struct Link {
    path: PathBuf,
    target: PathBuf,
}

impl Link {
    fn follow(project: &Path, path: PathBuf) -> Option<Self> {
        let target = project.join(&path).canonicalize().ok()?;
        Some(Self { path, target: target.strip_prefix(project).ok()?.to_owned() })
    }
}

struct Guarded {
    project: PathBuf,
    check: String,
    links: Vec<Link>,
    tests: Globs,
    runner_config: Globs,
    built: Globs,
}

impl Guarded {
    /// The check sees ignored files too. But a build's products must not go back, as they would
    /// then pass for new, and fail honest work.
    fn among(&self, summary: &Summary) -> Vec<String> {
        let counts = |Changed { path, how }: &&Changed| match how {
            How::Added => self.steers(path),
            How::Modified | How::Deleted => {
                self.tests.matches(path)
                    || self.links.iter().any(|link| self.is_test_through(link, path))
            }
        };
        let is_source = |it: &&Changed| self.steers(&it.path) || !self.is_built(&it.path);
        let ignored = summary.ignored_files.iter().filter(|it| counts(it) && is_source(it));
        summary.changed.iter().filter(counts).chain(ignored).map(|it| it.path.clone()).collect()
    }

    fn steers(&self, path: &str) -> bool {
        self.runner_config.matches(path) || conventions::shadows_target(&self.check, path)
    }

    fn is_test_through(&self, link: &Link, path: &str) -> bool {
        let Ok(within) = Path::new(path).strip_prefix(&link.target) else { return false };
        let alias = PathBuf::from_iter(link.path.iter().chain(within));
        // A link from among the tests to a folder is how tests reach the code.
        let is_among_tests = self.tests.matches(link.path.with_file_name("any"));
        self.tests.matches(alias) && !(is_among_tests && within.file_name().is_some())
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
