//! Who does a task: each worker of its list, with its models and its walls.

use std::sync::Arc;

use ganger_connect::Allowed;
use ganger_models::{Model, ModelError, Session};
use ganger_protocol::agent::{Agent, Gateway};
use ganger_protocol::plan::{Task, Work};
use ganger_protocol::settings::Settings;
use ganger_protocol::value::{Names, Wire};
use ganger_sandbox::Program;

use super::{Resolver, Walls};
use crate::Error;
use crate::agents::{self, Adapter, Search};

pub(crate) struct Worker {
    pub(crate) name: String,
    pub(crate) kind: WorkerKind,
    /// In fallback order. Empty if it runs without the gateway.
    pub(crate) models: Vec<Model>,
    /// The task's walls, and what it takes to run this worker.
    pub(crate) walls: Walls,
}

pub(crate) enum WorkerKind {
    Shell(String),
    Native,
    Linked(Linked),
}

/// A worker that brings its own model loop.
pub(crate) enum Linked {
    /// A program of the user's that speaks the link.
    Own(Vec<String>),
    /// A foreign agent. With no model, it uses the user's own login.
    Foreign { adapter: Box<Adapter>, model: Option<(Model, Wire)> },
}

impl Linked {
    pub(crate) fn program(&self) -> Program {
        match self {
            Self::Own(argv) => Program::Command(argv.iter().map(Into::into).collect()),
            Self::Foreign { .. } => Program::Worker,
        }
    }

    pub(crate) fn adapter(&self) -> Option<&Adapter> {
        if let Self::Foreign { adapter, .. } = self { Some(adapter) } else { None }
    }

    /// Past the gateway, a long model call cannot be told from silence.
    pub(crate) fn can_be_seen_to_idle(&self) -> bool {
        !matches!(self, Self::Foreign { model: None, .. })
    }

    /// What the adapter is told, given the gateway's URL inside the sandbox.
    pub(crate) fn agent(
        &self,
        gateway: Option<(&str, &Session)>,
        confined: bool,
    ) -> Option<Box<Agent>> {
        let Self::Foreign { adapter, model } = self else { return None };
        let gateway = gateway.zip(model.as_ref()).map(|((url, session), (model, wire))| Gateway {
            url: url.to_owned(),
            token: session.token().to_owned(),
            wire: *wire,
            model: model.id().to_owned(),
            context_window: model.window(),
            output_limit: model.output_limit(),
            images: model.images(),
        });
        adapter.agent(gateway, confined)
    }
}

impl Resolver {
    /// A worker that cannot be used is skipped with a notice, if the list has others.
    pub(super) fn workers(
        &self,
        task: &Task,
        settings: &Settings,
        walls: &Walls,
    ) -> Result<Vec<Arc<Worker>>, Error> {
        if let Work::Run(command) = &task.work {
            let models = self.commands_get_model.then(|| self.models(settings.model.as_ref()));
            let models = match models {
                // Few commands call a model, and its key may be in another project's `.env`.
                None | Some(Err(ModelError::NoModel | ModelError::NoKey { .. })) => Vec::new(),
                Some(models) => models?,
            };
            let kind = WorkerKind::Shell(command.clone());
            return Ok(vec![Arc::new(Worker {
                name: "run".into(),
                kind,
                models,
                walls: walls.clone(),
            })]);
        }
        let (mut usable, mut unusable) = (Vec::new(), Vec::new());
        for name in settings.worker().0 {
            match self.worker(&name, task, settings, walls.clone()) {
                Ok(worker) => usable.push(Arc::new(worker)),
                Err(why) => unusable.push(why.to_string()),
            }
        }
        if usable.is_empty() {
            unusable.dedup();
            let why = unusable.into_iter().reduce(|first, next| format!("{first}; {next}"));
            return Err(Error::NoWorker(why.unwrap_or_else(|| "`worker` names no worker".into())));
        }
        for why in unusable {
            self.known.lock().notices.entry(format!("skipping a worker: {why}")).or_default();
        }
        Ok(usable)
    }

    fn worker(
        &self,
        name: &str,
        task: &Task,
        settings: &Settings,
        mut walls: Walls,
    ) -> Result<Worker, Error> {
        let found = self.find(name)?;
        let own_model = found.model.map(|model| Names(vec![model]));
        let names = task.settings.model.as_ref().or(own_model.as_ref()).or(settings.model.as_ref());
        let (kind, models) = match found.program {
            agents::Program::Native => (WorkerKind::Native, self.models(names)?),
            agents::Program::Own(argv) => {
                (WorkerKind::Linked(Linked::Own(argv)), self.models_if_any(names)?)
            }
            agents::Program::Adapter(adapter) => {
                let (mut models, mut model) = (Vec::new(), None);
                if let Some(spoken) = adapter.wires() {
                    models = self.models(names)?;
                    let wire = shared_wire(name, &models, spoken)?;
                    models.retain(|model| model.speaks(wire));
                    model = Some((models[0].clone(), wire));
                }
                (WorkerKind::Linked(Linked::Foreign { adapter, model }), models)
            }
        };
        walls.read.extend(found.readable);
        if !found.hosts.is_empty() {
            walls.net = Allowed::parse(&[settings.allow_net().0, found.hosts].concat())?;
        }
        if let Some(notice) = found.notice {
            self.known.lock().notices.entry(notice).or_default();
        }
        Ok(Worker { name: found.name, kind, models, walls })
    }

    fn find(&self, name: &str) -> Result<agents::Worker, Error> {
        let search = Search {
            tables: &self.tables,
            env: &self.host.env,
            home: &self.host.home,
            project: &self.project,
        };
        let workers = &mut self.known.lock().workers;
        let found = workers.entry(name.to_owned()).or_insert_with(|| search.find(name));
        found.clone().map_err(|why| Error::NoWorker(why.to_string()))
    }
}

/// The first wire of any of the models that the agent speaks too.
fn shared_wire(worker: &str, models: &[Model], spoken: &[Wire]) -> Result<Wire, Error> {
    models.iter().flat_map(Model::wires).find(|wire| spoken.contains(wire)).ok_or_else(|| {
        let (model, provider, wire) = (models[0].name(), models[0].provider(), spoken[0]);
        Error::NoWorker(format!(
            "the worker `{worker}` speaks the {wire} wire, and {model} has no endpoint for it; set \
             `model` in [workers.{worker}], or `endpoints.{wire}` in [providers.{provider}]"
        ))
    })
}
