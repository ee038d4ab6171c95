//! What an agent changed that could make a check easier to pass, and the tree without that.

use ganger_context::conventions;
use ganger_protocol::plan::Work;
use ganger_workspace::{ChangeSet, Globs, How, Summary, Tree};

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
        check: &str,
        changes: ChangeSet,
        summary: &Summary,
    ) -> Result<Self, Setback> {
        if matches!(spec.task.work, Work::Run(_)) || summary.changed.is_empty() {
            return Ok(Self::default());
        }
        let files = test_files(spec, check, summary)?;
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

fn test_files(spec: &TaskSpec, check: &str, summary: &Summary) -> Result<Vec<String>, Setback> {
    let globs = spec.settings.tests.clone().unwrap_or_else(|| conventions::tests(check));
    if globs.is_empty() {
        return Ok(Vec::new());
    }
    let (tests, runner_config) =
        (Globs::new(&globs)?, Globs::new(&conventions::runner_config(check))?);
    let steers =
        |path: &str| runner_config.matches(path) || conventions::shadows_target(check, path);
    let touched = summary.changed.iter().filter(|changed| match changed.how {
        How::Added => steers(&changed.path),
        How::Modified | How::Deleted => tests.matches(&changed.path),
    });
    // The check sees ignored files too.
    let ignored = summary.ignored_files.iter().filter(|path| steers(path));
    Ok(touched.map(|changed| &changed.path).chain(ignored).cloned().collect())
}
