//! `setup`: installs dependencies once for each state of a tree's manifests.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use ganger_context::conventions::{install_command, is_manifest};
use ganger_engine::verdict::Trial;
use ganger_protocol::event::{Kind, Origin};
use ganger_workspace::{Setup, Start, Summary, Tree};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use crate::check::Errand;
use crate::error::Setback;
use crate::site::Site;

/// A tree, and what decides how its dependencies are installed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Base {
    pub(crate) tree: Tree,
    /// The tree at which a manifest last changed; the bare project if none has.
    manifests: Tree,
    /// The project's usual install commands for those manifests.
    pub(crate) install: BTreeSet<String>,
}

impl Base {
    pub(crate) fn manifests_changed(&self) -> bool {
        self.manifests != Tree::default()
    }

    /// The same dependencies, for a tree that differs in other ways.
    pub(crate) fn with_tree(&self, tree: Tree) -> Self {
        Self { tree, ..self.clone() }
    }
}

/// What `setup` made, or how it failed.
type Installed = Result<Setup, String>;

/// By the state of the manifests.
#[derive(Default)]
pub(crate) struct Setups(Mutex<HashMap<Tree, Arc<OnceCell<Installed>>>>);

impl Site {
    /// `tree` is `base` with `changes`.
    pub(crate) fn advance(&self, base: &Base, tree: Tree, changes: &Summary) -> Base {
        let mut next = base.with_tree(tree);
        for changed in changes.changed.iter().filter(|changed| is_manifest(&changed.path)) {
            next.manifests = tree;
            next.install.extend(install_command(self.project(), &changed.path).map(String::from));
        }
        next
    }

    /// What views of `base` see on top of it. The inner error says how the user's `setup` failed.
    pub(crate) async fn setup_for(
        &self,
        base: &Base,
    ) -> Result<Result<Option<Setup>, String>, Setback> {
        let usual =
            || base.install.iter().cloned().reduce(|first, next| format!("{first} && {next}"));
        let Some(command) = self.settings().setup.clone().or_else(usual) else {
            return Ok(Ok(None));
        };
        let cell = self.setups.0.lock().entry(base.manifests).or_default().clone();
        Ok(match cell.get_or_try_init(|| self.run_setup(&command, base.manifests)).await? {
            Ok(setup) => Ok(Some(*setup)),
            Err(why) if self.settings().setup.is_some() => Err(why.clone()),
            // The command was only a guess. If it mattered, the check will say so.
            Err(_) => Ok(None),
        })
    }

    async fn run_setup(&self, command: &str, tree: Tree) -> Result<Installed, Setback> {
        let (settings, walls) = (self.settings(), &self.resolver.walls);
        let errand = Errand { settings, walls, halt: &self.halt, origin: Origin::default() };
        let view = self.view(Start { tree, ..Start::default() }, walls).await?;
        match self.run_errand(&errand, command, &view, Kind::Setup).await {
            Ok(Trial::Passed) => Ok(Ok(self.files(|workspace| workspace.seal_setup(view)).await?)),
            Ok(Trial::Failed(why)) => {
                self.workspace.discard(view);
                Ok(Err(format!("the setup {why}")))
            }
            Err(setback) => {
                self.workspace.discard(view);
                Err(setback)
            }
        }
    }
}
