//! Turns settings into what a task needs in order to run. Whatever can be refused is refused here,
//! before any work.

mod schema;
mod walls;
mod worker;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use ganger_engine::course::lanes;
use ganger_models::{Catalog, Model, ModelError};
use ganger_protocol::config::Tables;
use ganger_protocol::plan::{Task, TaskId, Work};
use ganger_protocol::settings::Settings;
use ganger_protocol::value::{Names, Review, Schema};
use ganger_workspace::Globs;
use parking_lot::Mutex;

pub(crate) use self::schema::AnswerSchema;
pub use self::schema::read_schema;
pub(crate) use self::walls::Walls;
pub(crate) use self::worker::{Linked, Worker, WorkerKind};
use crate::pipeline::Kit;
use crate::{Context, Error, Host, Order, agents};

const MAX_RACE: u64 = 64;

pub(crate) struct Resolver {
    host: Arc<Host>,
    pub(crate) project: PathBuf,
    /// The run's settings, with every layer applied.
    pub(crate) settings: Settings,
    /// For what belongs to no task: the planner, `setup` and the final check.
    pub(crate) walls: Walls,
    pub(crate) kit: Kit,
    tables: Tables,
    dotenv: BTreeMap<String, String>,
    catalog: Catalog,
    /// `ganger exec` runs its command as a worker would, with the gateway.
    commands_get_model: bool,
    known: Mutex<Known>,
}

/// What has been looked up so far. Many tasks ask for the same.
#[derive(Default)]
struct Known {
    models: HashMap<Vec<String>, Vec<Model>>,
    workers: HashMap<String, Result<agents::Worker, agents::Unusable>>,
    /// Each notice, and whether it has been shown.
    notices: BTreeMap<String, bool>,
}

/// A task with all that it needs.
pub(crate) struct TaskSpec {
    pub(crate) task: Task,
    /// The run's settings under the task's own.
    pub(crate) settings: Settings,
    pub(crate) walls: Walls,
    pub(crate) writes: Globs,
    pub(crate) protect: Globs,
    /// For each lane of its race, the workers in fallback order.
    pub(crate) lanes: Vec<Vec<Arc<Worker>>>,
    /// Empty if its work is never reviewed.
    pub(crate) reviewer: Vec<Model>,
    pub(crate) schema: Option<AnswerSchema>,
}

impl TaskSpec {
    pub(crate) fn read_only(&self) -> bool {
        self.settings.is_read_only()
    }
}

impl Resolver {
    pub(crate) fn new(host: &Arc<Host>, order: &Order, context: Context) -> Result<Self, Error> {
        let settings = order.settings(&context);
        let kit = Kit::new(host, &context, &settings)?;
        let Context { project, tables, dotenv, .. } = context;
        Ok(Self {
            catalog: Catalog::new(&settings, &tables, &host.env, &dotenv),
            walls: Walls::new(&settings, &host.env, &dotenv)?,
            commands_get_model: matches!(order, Order::Exec(_)),
            known: Mutex::default(),
            host: host.clone(),
            project,
            settings,
            kit,
            tables,
            dotenv,
        })
    }

    /// The model that the run uses unless a task says otherwise.
    pub(crate) fn model_name(&self) -> Option<String> {
        let named = self.settings.model.as_ref().and_then(|names| names.0.first().cloned());
        named.or_else(|| self.catalog.default_model())
    }

    pub(crate) fn planner(&self) -> Result<Vec<Model>, Error> {
        Ok(self.models(self.settings.planner_model.as_ref().or(self.settings.model.as_ref()))?)
    }

    /// Empty if none is set.
    pub(crate) fn embedder(&self) -> Result<Vec<Model>, Error> {
        let names = self.settings.embedding_model.clone().map(|name| Names(vec![name]));
        Ok(names.map_or(Ok(Vec::new()), |names| self.models(Some(&names)))?)
    }

    /// Refuses now what would refuse every task that a planner could make.
    pub(crate) fn rehearse_planning(&self) -> Result<(), Error> {
        self.planner()?;
        let work = Work::Prompt(String::new());
        self.task(&Task {
            id: TaskId::main(),
            work,
            needs: Vec::new(),
            settings: Settings::default(),
        })
        .map(drop)
    }

    pub(crate) fn task(&self, task: &Task) -> Result<TaskSpec, Error> {
        self.spec(task, self.settings.overlaid(&task.settings))
    }

    /// What the run asks of its tasks' changes and answers, it does not ask of a repair.
    pub(crate) fn repair(&self, task: &Task) -> Result<TaskSpec, Error> {
        let settings = self.settings.overlaid(&task.settings);
        self.spec(task, Settings { writes: None, output_schema: None, ..settings })
    }

    fn spec(&self, task: &Task, mut settings: Settings) -> Result<TaskSpec, Error> {
        // The run's `check` is for the final tree.
        settings.check.clone_from(&task.settings.check);
        if let Work::Run(_) = task.work {
            // These are about agents, unless the task asks for them itself.
            (settings.race, settings.review) = (task.settings.race, Some(Review::Never));
            settings.output_schema.clone_from(&task.settings.output_schema);
        }
        let race = settings.race().0;
        if race > MAX_RACE {
            return Err(Error::RaceTooWide(MAX_RACE));
        }
        let schema = settings.output_schema.as_ref().map(AnswerSchema::load).transpose()?;
        settings.output_schema = schema.as_ref().map(|schema| Schema::Inline(schema.json.clone()));
        Globs::new(settings.tests.as_deref().unwrap_or_default())?;

        let walls = Walls::new(&settings, &self.host.env, &self.dotenv)?;
        let spec = TaskSpec {
            writes: Globs::of_writes(settings.writes.as_deref().unwrap_or_default())?,
            protect: Globs::new(&settings.protect())?,
            lanes: lanes(&self.workers(task, &settings, &walls)?, race as usize),
            reviewer: self.reviewer(&settings)?,
            task: task.clone(),
            settings,
            walls,
            schema,
        };
        if let Work::Prompt(_) = task.work {
            self.embedder()?;
        }
        self.keep_keys_out(&spec.settings)?;
        Ok(spec)
    }

    /// What the user should be told about the workers found since the last call.
    pub(crate) fn take_notices(&self) -> Vec<String> {
        let notices = &mut self.known.lock().notices;
        let unshown = notices.iter_mut().filter(|(_, shown)| !**shown);
        unshown
            .map(|(text, shown)| {
                *shown = true;
                text.clone()
            })
            .collect()
    }

    fn reviewer(&self, settings: &Settings) -> Result<Vec<Model>, ModelError> {
        let names = settings.reviewer_model.as_ref().or(settings.model.as_ref());
        match settings.review.unwrap_or(Review::Auto) {
            Review::Never => Ok(Vec::new()),
            Review::Auto => self.models_if_any(names),
            Review::Always => self.models(names),
        }
    }

    /// With no names, the model of whichever provider's key is set.
    fn models(&self, names: Option<&Names>) -> Result<Vec<Model>, ModelError> {
        let names = names.map_or(&[][..], |names| &names.0);
        let models = &mut self.known.lock().models;
        if !models.contains_key(names) {
            models.insert(names.to_vec(), self.catalog.resolve_all(names)?);
        }
        Ok(models[names].clone())
    }

    fn models_if_any(&self, names: Option<&Names>) -> Result<Vec<Model>, ModelError> {
        match self.models(names) {
            Err(ModelError::NoModel) => Ok(Vec::new()),
            models => models,
        }
    }

    fn keep_keys_out(&self, settings: &Settings) -> Result<(), Error> {
        let Some(Names(passed)) = &settings.env else { return Ok(()) };
        // A command needs no model, but must not be handed the key of the run's either.
        self.models(settings.model.as_ref()).ok();
        let known = self.known.lock();
        let mut keys = known.models.values().flatten().filter_map(Model::key_origin);
        match keys.find(|key| passed.contains(&key.variable)) {
            Some(key) => Err(Error::KeyInEnv(key.variable.clone())),
            None => Ok(()),
        }
    }
}
