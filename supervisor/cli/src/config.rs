//! The layers of settings, from the user's config file up to the flags.

mod concerns;
mod dotenv;
mod layer;
pub(crate) mod servers;
mod trust;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use ganger_protocol::settings::Settings;
use ganger_runtime::Context;

use self::layer::{Anchor, Layer};
use crate::args::Options;
use crate::error::{Error, Result};
use crate::here::Here;
use crate::input::{Strays, read_if_present};
use crate::screen;

const PROJECT_CONFIG: &str = ".ganger/config.toml";
const DOTENV: &str = ".env";

/// The settings for work in a project, unless the project asks for more than it is trusted with.
/// `plan` is what a plan file sets.
pub(crate) fn context(here: &Here, options: &Options, plan: &Settings) -> Result<Context> {
    let layers = Layers::read(here, &options.flags.0, plan)?;
    if !options.trust {
        trust::require(&layers)?;
    }
    let mut context = layers.into_context();
    context.toolboxes.extend(servers::read(here, options.trust)?.map(|it| Arc::new(it) as _));
    Ok(context)
}

/// Makes the paths in `settings` absolute, as seen from `folder`.
pub(crate) fn anchor(settings: &mut Settings, folder: &Path, here: &Here) {
    Anchor { folder, home: &here.host().home }.resolve(settings);
}

/// Later fields win. Only `project` and `dotenv` are not the user's own word.
pub(crate) struct Layers<'a> {
    here: &'a Here,
    user: Layer,
    project: Layer,
    dotenv: Layer,
    environment: Layer,
    plan: Settings,
    flags: Settings,
    dotenv_variables: BTreeMap<String, String>,
}

/// The project's files that count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum With {
    Neither,
    Dotenv,
    Both,
}

impl<'a> Layers<'a> {
    pub(crate) fn read(here: &'a Here, flags: &Settings, plan: &Settings) -> Result<Self> {
        let host = here.host();
        let dotenv_variables = dotenv_file(&here.project.join(DOTENV))?;
        let misspelt = dotenv_variables.keys().try_for_each(|name| layer::check_spelling(name));
        let dotenv = misspelt.and_then(|()| Layer::from_variables(&dotenv_variables));
        let mut layers = Self {
            here,
            user: config_file(&host.config.join("config.toml"))?,
            project: config_file(&here.project.join(PROJECT_CONFIG))?,
            dotenv: dotenv.map_err(Error::at(DOTENV))?,
            environment: Layer::from_variables(&host.env).map_err(Error::refused)?,
            plan: plan.clone(),
            flags: flags.clone(),
            dotenv_variables,
        };
        anchor(&mut layers.user.settings, &host.config, here);
        anchor(&mut layers.project.settings, &here.project, here);
        anchor(&mut layers.dotenv.settings, &here.project, here);
        anchor(&mut layers.environment.settings, &here.cwd, here);
        anchor(&mut layers.flags, &here.cwd, here);
        Ok(layers)
    }

    /// Records the project's files as they are, and returns what that allows.
    pub(crate) fn trust(&self) -> Result<Vec<String>> {
        trust::record(self)?;
        Ok([concerns::of(self), servers::trust_all(self.here)?].concat())
    }

    pub(crate) fn revoke_trust(here: &Here) -> Result<()> {
        trust::revoke(here).and(servers::revoke(here))
    }

    fn below_a_plan(&self, with: With) -> Layer {
        let project = match with {
            With::Neither => &[][..],
            With::Dotenv => &[&self.dotenv],
            With::Both => &[&self.project, &self.dotenv],
        };
        let files = || [&self.user].into_iter().chain(project.iter().copied());
        let all = files().chain([&self.environment]).map(|layer| &layer.settings);
        let provider = all.chain([&self.plan, &self.flags]).rev().find_map(Settings::provider);
        let mut below = Layer::default();
        for mut file in files().cloned() {
            file.settings.keep_to_provider(provider.as_deref());
            below = below.overlaid(&file);
        }
        below.overlaid(&self.environment)
    }

    fn all(&self, with: With) -> Layer {
        let Layer { settings, tables } = self.below_a_plan(with);
        Layer { settings: settings.overlaid(&self.plan).overlaid(&self.flags), tables }
    }

    fn into_context(self) -> Context {
        let Layer { settings, tables } = self.below_a_plan(With::Both);
        let project = self.here.project.clone();
        Context {
            project,
            settings,
            flags: self.flags,
            tables,
            dotenv: self.dotenv_variables,
            ..Context::default()
        }
    }
}

/// A garbled variable of another program's must not stop ganger.
fn dotenv_file(path: &Path) -> Result<BTreeMap<String, String>> {
    let text = read_if_present(path, Strays::Replaced)?.unwrap_or_default();
    let dotenv::Dotenv { variables, garbled } = dotenv::parse(&text);
    if let Some(name) = garbled.iter().find(|name| name.to_uppercase().starts_with("GANGER_")) {
        return Err(Error::refused(format!(
            "{DOTENV}: {name} is not UTF-8; save the file as UTF-8"
        )));
    }
    if !garbled.is_empty() {
        screen::note(format!("{DOTENV}: skipping what is not UTF-8: {}", garbled.join(", ")));
    }
    Ok(variables)
}

fn config_file(path: &Path) -> Result<Layer> {
    let Some(text) = read_if_present(path, Strays::Refused)? else { return Ok(Layer::default()) };
    Layer::from_toml(&text).map_err(Error::at(path.display()))
}
