//! What an agent is given to work with: its system prompt and its tools.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ganger_connect::web::Engine;
use ganger_context::forms::{Form, REVERT_TURN};
use ganger_context::memory::Memory;
use ganger_context::secrets::Secrets;
use ganger_context::skills::{self, Skill, Skills};
use ganger_context::system::{self, Places};
use ganger_protocol::settings::Settings;
use ganger_protocol::tools::Tool;
use parking_lot::Mutex;

use super::arguments::Parameters;
use super::builtin::Builtin;
use super::commands::Commands;
use super::{Effect, Enclosure, Hook, Offer, ToolSpec, Toolbox};
use crate::attempt::Toolset;
use crate::{Context, Error, Host, Runtime};

const AUTO_MEMORY: &str = "\nIf you learn something lasting about this project that its files do not \
    plainly say, keep it with save_memory.\n";

/// What the pipelines of one run share.
pub(crate) struct Kit {
    pub(super) host: Arc<Host>,
    project: PathBuf,
    /// Whether the run has an operator.
    pub(super) attended: bool,
    pub(super) toolboxes: Vec<Arc<dyn Toolbox>>,
    pub(super) hooks: Vec<Arc<dyn Hook>>,
    pub(super) secrets: Secrets,
    pub(super) engine: Engine,
    skills: OnceLock<Skills>,
    /// Those of `hooks` that are commands.
    commands: Vec<Arc<Commands>>,
    /// The notices that the user has had.
    told: Mutex<HashSet<String>>,
    /// By the text that holds the mentions, so that all agents are given the same.
    pub(super) mentioned: tokio::sync::Mutex<HashMap<String, Vec<Enclosure>>>,
    /// Facts that are saved if the run is verified.
    pub(super) proposed: Mutex<Vec<String>>,
}

pub struct Equipment {
    pub system: String,
    routes: Vec<Route>,
    /// Of what the user set up that has no effect.
    pub(super) notices: Vec<String>,
}

pub(super) struct Route {
    pub(super) offer: Offer,
    pub(super) runner: Runner,
}

pub(super) enum Runner {
    Worker,
    Builtin(Builtin),
    Toolbox(Arc<dyn Toolbox>),
}

impl Route {
    /// A toolbox judges the arguments of its tools for itself.
    pub(super) fn own_parameters(&self) -> Option<Parameters<'_>> {
        let is_own = !matches!(self.runner, Runner::Toolbox(_));
        is_own.then_some(Parameters(&self.offer.spec.parameters))
    }
}

impl Kit {
    pub(crate) fn new(
        host: &Arc<Host>,
        context: &Context,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let Context { project, dotenv, tables, .. } = context;
        let variable = |name: &str| host.env.get(name).or_else(|| dotenv.get(name));
        let commands = tables.hooks.iter().map(|(name, config)| {
            let (name, config) = (name.clone(), config.clone());
            Arc::new(Commands { name, config, host: host.clone(), project: project.clone() })
        });
        let commands = Vec::from_iter(commands);
        Ok(Self {
            engine: Engine::named(settings.web_search.as_deref(), variable)
                .map_err(Error::Search)?,
            hooks: context
                .hooks
                .iter()
                .cloned()
                .chain(commands.iter().map(|it| it.clone() as _))
                .collect(),
            commands,
            secrets: Secrets::among(host.env.iter().chain(dotenv)),
            toolboxes: context.toolboxes.clone(),
            attended: context.operator.is_some(),
            project: project.clone(),
            host: host.clone(),
            skills: OnceLock::new(),
            told: Mutex::default(),
            mentioned: Default::default(),
            proposed: Mutex::default(),
        })
    }

    /// `words` are the user's own.
    pub(super) async fn equip(
        &self,
        toolset: Toolset,
        settings: &Settings,
        words: &str,
    ) -> Equipment {
        let mut notices = Vec::new();
        let system =
            system::prompt(toolset.role(), places(&self.host, &self.project), &mut notices);
        let mut equipment = Equipment { system, routes: Vec::new(), notices };
        let works =
            |&tool: &Tool| tool != Tool::CopySkillResource || self.has_skill_files(settings);
        for tool in Tool::ALL.into_iter().filter(|&tool| toolset.has(tool)).filter(works) {
            equipment.add(tool.into(), Runner::Worker);
        }
        let builtins = self.builtins(toolset, settings, words);
        for (tool, effect) in builtins.filter(|(_, effect)| toolset.admits(*effect)) {
            equipment.add(Offer { spec: tool.spec(), effect }, Runner::Builtin(tool));
        }
        let mut from_toolboxes = Vec::new();
        for toolbox in &self.toolboxes {
            for offer in toolbox.tools().await {
                from_toolboxes.push(offer.spec.name.clone());
                if toolset.admits(offer.effect) {
                    equipment.add(offer, Runner::Toolbox(toolbox.clone()));
                }
            }
        }
        equipment.notices.extend(self.idle_hook_rules(from_toolboxes));
        if settings.auto_memory() && toolset.role().is_none() {
            equipment.system += AUTO_MEMORY;
        }
        if settings.skills() {
            equipment.system += &skills::index(self.listed_skills(&equipment));
            let skipping = |(file, why): &(PathBuf, String)| {
                format!("skipping the skill in {}: {why}", file.display())
            };
            equipment.notices.extend(self.skills().broken.iter().map(skipping));
        }
        equipment
    }

    pub(super) fn skills(&self) -> &Skills {
        self.skills.get_or_init(|| Skills::find(places(&self.host, &self.project)))
    }

    /// Those that an agent is told of.
    pub(super) fn listed_skills(&self, equipment: &Equipment) -> Vec<&Skill> {
        let usable = |skill: &&Skill| skill.on && skill.lacks(equipment.names()).is_none();
        self.skills().by_name.values().filter(usable).filter(|it| it.manifest.listed).collect()
    }

    fn idle_hook_rules(&self, mut tools: Vec<String>) -> Vec<String> {
        if self.commands.is_empty() {
            return Vec::new();
        }
        tools.extend(Builtin::ALL.map(|tool| tool.spec().name));
        let known =
            Vec::from_iter(tools.iter().map(String::as_str).chain(Tool::ALL.map(Tool::name)));
        self.commands.iter().flat_map(|hook| hook.idle_rules(&known)).collect()
    }

    /// Those of `notices` that the user has not had in this run.
    pub(super) fn news(&self, notices: &[String]) -> Vec<String> {
        notices.iter().filter(|&text| self.told.lock().insert(text.clone())).cloned().collect()
    }

    pub(super) fn memory(&self) -> Memory {
        Memory::new(&self.host.state, &self.project)
    }
}

impl Equipment {
    pub fn tools(&self) -> impl Iterator<Item = &Offer> + Clone {
        self.routes.iter().map(|route| &route.offer)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.tools().map(|offer| offer.spec.name.as_str())
    }

    pub(super) fn route(&self, tool: &str) -> Option<&Route> {
        self.routes.iter().find(|route| route.offer.spec.name == tool)
    }

    fn add(&mut self, offer: Offer, runner: Runner) {
        if self.route(&offer.spec.name).is_none() {
            self.routes.push(Route { offer, runner });
        }
    }
}

impl Runtime {
    /// What the native worker would be given for a task in this context.
    pub async fn equipment(&self, context: &Context) -> Result<Equipment, Error> {
        let settings = context.settings.overlaid(&context.flags);
        let kit = Kit::new(&self.host, context, &settings)?;
        let mut equipment = kit.equip(Toolset::Everything, &settings, "").await;
        equipment.add(Offer { spec: spec(REVERT_TURN), effect: Effect::Confined }, Runner::Worker);
        Ok(equipment)
    }

    /// Reads them afresh, as each run does.
    pub fn skills(&self, project: &Path) -> Skills {
        Skills::find(places(&self.host, project))
    }

    pub fn memory(&self, project: &Path) -> Memory {
        Memory::new(&self.host.state, project)
    }
}

fn places<'a>(host: &'a Host, project: &'a Path) -> Places<'a> {
    Places { home: &host.home, config: &host.config, project }
}

pub(crate) fn spec(Form { name, description, parameters }: Form) -> ToolSpec {
    ToolSpec { name: name.into(), description: description.into(), parameters: parameters() }
}

impl From<Tool> for Offer {
    fn from(tool: Tool) -> Self {
        let (name, description) = (tool.name().into(), tool.description().into());
        Self {
            spec: ToolSpec { name, description, parameters: tool.parameters() },
            effect: if tool.read_only() { Effect::ReadOnly } else { Effect::Confined },
        }
    }
}
