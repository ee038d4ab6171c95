//! What an agent changed that could make a check easier to pass, and the tree without that.

use ganger_protocol::plan::Work;
use ganger_workspace::{ChangeSet, Summary, Tree};

use super::guarded::Guard;
use crate::error::Setback;
use crate::resolve::TaskSpec;
use crate::site::Site;

#[derive(Debug, Clone, Default)]
pub(crate) struct TouchedTests {
    /// The tree that has them as they were.
    base: Tree,
    files: Vec<String>,
    /// Source files whose test modules changed.
    sources: Vec<String>,
}

impl TouchedTests {
    /// `summary` is that of the `changes`.
    pub(crate) async fn find(
        site: &Site,
        spec: &TaskSpec,
        guard: &mut Guard,
        changes: ChangeSet,
        summary: &Summary,
    ) -> Result<Self, Setback> {
        let wrote_nothing = summary.changed.is_empty() && summary.ignored_files.is_empty();
        let guards_nothing = spec.settings.tests.as_ref().is_some_and(Vec::is_empty);
        if matches!(spec.task.work, Work::Run(_)) || wrote_nothing || guards_nothing {
            return Ok(Self::default());
        }
        let files = guard.among(site, &spec.settings.tests, summary).await?;
        let mut sources = match spec.settings.tests {
            None => site.files(move |workspace| workspace.touched_test_modules(&changes)).await?,
            Some(_) => Vec::new(),
        };
        sources.retain(|path| !files.contains(path));
        Ok(Self { base: changes.base(), files, sources })
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let modules = self.sources.iter().map(|path| format!("the tests in {path}"));
        self.files.iter().cloned().chain(modules).collect()
    }

    /// The tree with these tests as they were.
    pub(crate) async fn put_back(&self, site: &Site, onto: Tree) -> Result<Tree, Setback> {
        let Self { base, files, sources } = self.clone();
        site.files(move |workspace| {
            workspace.restore_test_modules(
                &workspace.restore(&onto, &base, &files)?,
                &base,
                &sources,
            )
        })
        .await
    }
}
