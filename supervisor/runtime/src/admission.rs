//! Lets a run begin, for the first time or again. A new run is one whose history is empty.

use std::collections::HashMap;
use std::sync::Arc;

use ganger_engine::graph;
use ganger_engine::verdict::Author;
use ganger_models::{Budget, hide_credentials, hides_credentials};
use ganger_protocol::event::{FORMAT, RunStart};
use ganger_protocol::settings::Settings;
use ganger_protocol::value::{Names, Tier};
use ganger_sandbox::Sandbox;
use ganger_store::{Journal, RunDir, Standing};
use ganger_workspace::{Options, Workspace};

use crate::board::Board;
use crate::conduct::Conductor;
use crate::halt::Halt;
use crate::journal::{Admitted, Begun, History, Recorder};
use crate::operator::Desk;
use crate::resolve::Resolver;
use crate::site::Site;
use crate::thread::{Cue, Turn};
use crate::{Context, Error, Observer, Operator, Order, Pool, Run, Runtime};

pub(crate) async fn vet(runtime: &Runtime, order: Order, context: Context) -> Result<(), Error> {
    Candidate::vet(runtime, order, context, &mut History::default()).await.map(drop)
}

pub(crate) async fn start(
    runtime: &Runtime,
    order: Order,
    context: Context,
    observer: Box<dyn Observer>,
    cue: Option<Cue>,
) -> Result<Run, Error> {
    let mut history = History::default();
    let candidate =
        Candidate::vet(runtime, order, context, &mut history).await?.join(cue, &history)?;
    let dir = runtime.store.project(&candidate.resolver.project).create_run()?;
    let admitted = dir
        .claim()
        .map_err(Error::from)
        .and_then(|journal| candidate.admit(&dir, journal, history, observer));
    if admitted.is_err() {
        std::fs::remove_dir_all(dir.path()).ok();
    }
    admitted
}

pub(crate) async fn resume(
    runtime: &Runtime,
    dir: &RunDir,
    mut context: Context,
    observer: Box<dyn Observer>,
    mut cue: Option<Cue>,
) -> Result<Run, Error> {
    let journal = dir.claim()?;
    let mut history = History::read(dir)?;
    let mut begun = history.begun.take().ok_or_else(|| Error::NeverBegan(dir.id().into()))?;
    if context.replaces_kept_settings {
        (begun.settings, begun.flags) = (context.settings.clone(), context.flags.clone());
    }
    change_provider(&mut begun, &context);
    restore_credentials(&mut begun, &context);
    context.settings = kept_settings(begun.settings, context.settings);
    let flags = std::mem::replace(&mut context.flags, begun.flags);
    if let Some(end) = &history.end
        && crate::landing::is_success(end.judgement.verdict, &begun.order.settings(&context))
    {
        return Err(Error::Succeeded(dir.id().into()));
    }
    context.flags = context.flags.overlaid(&flags);
    if begun.order.settings(&context).urls_mut().any(|url| hides_credentials(url)) {
        return Err(Error::CredentialsNotKept);
    }
    if let (None, Some(thread)) = (&cue, &begun.thread) {
        cue = Cue::rejoin(runtime, &context.project, thread)?;
    }
    let candidate =
        Candidate::vet(runtime, begun.order, context, &mut history).await?.join(cue, &history)?;
    dir.set_standing(Standing::Kept)?;
    candidate.admit(dir, journal, history, observer)
}

/// A model of another provider is reached as a new run would reach it. Otherwise the old endpoint
/// would be sent the new key.
fn change_provider(begun: &mut Begun, present: &Context) {
    let plan = match &mut begun.order {
        Order::Run { plan, .. } => Some(&mut plan.settings),
        _ => None,
    };
    let layers = [Some(&mut begun.flags), plan, Some(&mut begun.settings)];
    let kept = layers.iter().flatten().find_map(|layer| layer.provider());
    if present.flags.provider().is_none_or(|named| Some(named) == kept) {
        return;
    }
    layers.into_iter().flatten().for_each(Settings::forget_provider);
    begun.settings.describe_provider_as(&present.settings);
    // So that the old model's `base-url` is not read afresh at a later resume.
    begun.settings.model.clone_from(&present.flags.model);
}

/// The journal has none, so they come from the same URL in the present settings.
fn restore_credentials(begun: &mut Begun, present: &Context) {
    for whole in present.settings.clone().urls_mut() {
        let hidden = hide_credentials(whole);
        begun.urls_mut().filter(|url| **url == hidden).for_each(|url| url.clone_from(whole));
    }
}

/// A run keeps its settings, but its model may have moved: that is read afresh, like the key.
fn kept_settings(mut kept: Settings, present: Settings) -> Settings {
    if present.model == kept.model && present.base_url.is_some() {
        (kept.base_url, kept.wire) = (present.base_url, present.wire);
    }
    kept
}

/// A run against which nothing has been found, and of which nothing is stored yet.
struct Candidate<'a> {
    runtime: &'a Runtime,
    begun: Begun,
    resolver: Resolver,
    board: Board,
    sandbox: Arc<Sandbox>,
    pool: Option<Pool>,
    operator: Option<Operator>,
    turn: Option<Arc<Turn>>,
}

impl<'a> Candidate<'a> {
    async fn vet(
        runtime: &'a Runtime,
        order: Order,
        context: Context,
        history: &mut History,
    ) -> Result<Self, Error> {
        if context.project.to_str().is_none() {
            return Err(Error::PathNotText(context.project));
        }
        let (mut settings, flags) = (context.settings.clone(), context.flags.clone());
        let (pool, operator) = (context.pool.clone(), context.operator.clone());
        let resolver = Resolver::new(&runtime.host, &order, context)?;
        if resolver.settings.model.is_none() {
            // Other keys may be set by the time that the run is resumed.
            settings.model = resolver.model_name().map(|name| Names(vec![name]));
        }
        match &order {
            Order::Plan { .. } => resolver.rehearse_planning()?,
            Order::Draft { .. } => drop(resolver.planner()?),
            Order::Ask(_) | Order::Run { .. } | Order::Exec(_) | Order::Call { .. } => {}
        }

        let tasks = order.tasks(&resolver.settings);
        graph::validate(&tasks, &HashMap::new())?;
        let mut board = Board::default();
        let given = Admitted {
            tasks,
            author: Author::User,
            check: None,
            replaces: Vec::new(),
            is_repair: false,
        };
        for admitted in [given].iter().chain(&history.admitted) {
            board.admit(admitted, &resolver)?;
        }
        board.recall(history);

        let sandbox = runtime.sandbox(resolver.settings.sandbox()).await?;
        Ok(Self {
            runtime,
            begun: Begun { order, settings, flags, thread: None },
            resolver,
            board,
            sandbox,
            pool,
            operator,
            turn: None,
        })
    }

    /// Makes the run a turn of a thread.
    fn join(mut self, cue: Option<Cue>, history: &History) -> Result<Self, Error> {
        let begin = |cue: Cue| cue.begin(&self.begun.order, &self.board, history.start.is_some());
        self.turn = cue.map(begin).transpose()?;
        self.begun.thread = self.turn.as_ref().map(|turn| turn.thread_id());
        Ok(self)
    }

    fn admit(
        self,
        dir: &RunDir,
        journal: Journal,
        history: History,
        observer: Box<dyn Observer>,
    ) -> Result<Run, Error> {
        let Self { runtime, mut begun, resolver, board, sandbox, pool, operator, turn } = self;
        let settings = &resolver.settings;
        let workspace = open_workspace(runtime, dir, &resolver.project, sandbox.tier(), settings)?;
        if let Some(branch) = settings.branch.as_ref().filter(|_| history.start.is_none()) {
            workspace.check_branch(branch)?;
        }

        let halt = Halt::default();
        let recorder = Arc::new(Recorder::new(
            dir.id(),
            journal,
            history.position,
            observer,
            halt.clone(),
            turn.clone(),
        ));
        let order = begun.order.clone();
        let start = RunStart {
            format: FORMAT,
            mode: order.mode(),
            cwd: resolver.project.clone(),
            sandbox: sandbox.tier(),
            title: order.title(),
            model: resolver.model_name(),
        };
        begun.urls_mut().for_each(|url| *url = hide_credentials(url));
        recorder.begin(start, begun);
        for (call, (origin, model, worst)) in history.unsettled {
            recorder.settle(call, &origin, model, worst);
        }

        let (tokens, cost) = (settings.max_tokens().0, settings.max_cost().0);
        let shared = pool.as_ref().map(|pool| pool.budget.clone());
        let state = || runtime.store.project(&resolver.project);
        let site = Arc::new(Site {
            desk: operator.map(|operator| Desk::new(operator, state().path()).into()),
            budget: Budget::new(Some(tokens), Some(cost), recorder.against_budget(), shared),
            trunk: board.trunk().into(),
            workspace: Arc::new(workspace),
            runtime: runtime.clone(),
            dir: dir.clone(),
            steering: Default::default(),
            setups: Default::default(),
            mending: Default::default(),
            passed: Default::default(),
            fault: Default::default(),
            order,
            resolver,
            sandbox,
            recorder,
            halt,
            turn,
            pool,
        });
        Ok(Run {
            conductor: Conductor::new(site.clone(), board),
            site,
            time_used: history.time_used,
        })
    }
}

pub(crate) fn open_workspace(
    runtime: &Runtime,
    dir: &RunDir,
    project: &std::path::Path,
    tier: Tier,
    settings: &Settings,
) -> Result<Workspace, Error> {
    Ok(Workspace::open(Options {
        project: project.to_owned(),
        home: runtime.host.home.clone(),
        dir: dir.work(),
        shared: dir.shared(),
        tier,
        unhide: settings.allow_read(),
        env: runtime.host.env.clone(),
        nursery: runtime.nursery.clone(),
    })?)
}
