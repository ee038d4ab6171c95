//! The course of a run: plan, work, plan again if need be, check the whole, repair once, land.

use std::collections::HashMap;
use std::sync::Arc;

use ganger_context::brief;
use ganger_engine::conclusion::{conclude, obstacle};
use ganger_engine::scheduler::{Action, Input, Node, Scheduler};
use ganger_engine::verdict::Author;
use ganger_protocol::event::{Kind, Origin};
use ganger_protocol::plan::{Plan, Task, TaskId};
use ganger_protocol::verdict::{Judgement, Reason, Verdict};
use ganger_workspace::Tree;
use tokio::task::JoinSet;

use crate::board::Board;
use crate::error::Setback;
use crate::finale::{self, Examined, Repair};
use crate::journal::{Admitted, Record};
use crate::setup::Base;
use crate::site::Site;
use crate::task::{self, TaskResult};
use crate::{Order, Outcome, PlanReview, landing};

pub(crate) struct Conductor {
    site: Arc<Site>,
    board: Board,
}

impl Conductor {
    pub(crate) fn new(site: Arc<Site>, board: Board) -> Self {
        Self { site, board }
    }

    pub(crate) async fn conduct(mut self) -> Outcome {
        let (mut plan, mut checked) = (None, None);
        let judgement = match self.site.order {
            Order::Draft { .. } => self.draft("").await.map(|mut draft| {
                // A plan's check outranks the config's, so the planner's must not take the place.
                let users = self.site.settings().check.clone();
                draft.settings.check = users.or(draft.settings.check);
                plan = Some(draft);
                Judgement::new(Verdict::Unverified, Reason::NoChanges, "the plan is ready")
            }),
            _ => self.work().await.map(|(judgement, tree)| {
                checked = Some(tree);
                judgement
            }),
        };
        let judgement = judgement.unwrap_or_else(|Setback(why)| why);
        let end = landing::close(&self.site, &self.board, judgement, checked).await;
        let status = match self.board.finished().next() {
            Some((_, TaskResult::Accepted(_))) => Some(0),
            Some((_, TaskResult::Unaccepted { status, .. })) => *status,
            None => None,
        };
        let status = status.filter(|_| matches!(self.site.order, Order::Exec(_)));
        let fault = self.site.fault.lock().take();
        Outcome { end, plan, status, fault }
    }

    /// The run's verdict, and the tree on which its final checks ran.
    async fn work(&mut self) -> Result<(Judgement, Tree), Setback> {
        self.announce_board();
        let setup = self.site.setup_for(&Base::default()).await?;
        setup.map_err(|why| Setback(Judgement::failed(Reason::SetupFailed, why)))?;
        if self.board.all().is_empty() {
            self.plan().await?;
        }
        let mut replans = self.site.order.goal().map_or(0, |_| self.site.settings().replans());
        let mut under_repair = None;
        loop {
            self.run_tasks().await;
            if let Some(why) = self.site.halt.why() {
                return Err(Setback(why.clone()));
            }
            if let Some(why) = obstacle(&self.board.verdicts()) {
                if why.verdict != Verdict::Failed {
                    return Err(Setback(why));
                }
                if replans > 0 && self.plan_again().await? {
                    replans -= 1;
                    continue;
                }
                return Err(Setback(under_repair.unwrap_or(why)));
            }
            let Examined { finale, repair, tree } =
                finale::examine(&self.site, &self.board).await?;
            let changed = self.board.accepted().any(|(_, task)| !task.end.changed.is_empty());
            let judgement = conclude(&self.board.verdicts(), &finale, changed);
            if under_repair.is_some() || !repair.is_some_and(|repair| self.repair(repair)) {
                return Ok((judgement, tree));
            }
            under_repair = Some(judgement);
        }
    }

    /// Runs every task that has no result yet.
    async fn run_tasks(&mut self) {
        let waiting = self.board.current().filter(|card| card.result.is_none());
        let node = |spec: &crate::resolve::TaskSpec| Node {
            id: spec.task.id.clone(),
            needs: spec.task.needs.clone(),
            workers: spec.lanes.len(),
        };
        let nodes: Vec<_> = waiting.map(|card| node(&card.spec)).collect();
        let mut scheduler = Scheduler::new(&nodes, self.site.settings().jobs().0 as usize);
        let mut next = Some(Input::Begin);
        let mut running = JoinSet::new();
        let mut halted = false;
        while let Some(input) = next.take() {
            let halt = self.site.halt.for_waiting_tasks().filter(|_| !halted);
            halted |= halt.is_some();
            for action in halt
                .map(Input::Halt)
                .into_iter()
                .chain([input])
                .flat_map(|input| scheduler.step(input))
            {
                match action {
                    Action::Forgo(id, why) => self.end_task(&id, TaskResult::never_started(why)),
                    Action::Start(id) => {
                        let (site, (task, past)) =
                            (self.site.clone(), self.board.ready(&id, self.site.order.goal()));
                        running.spawn(async move { (id, task::run(&site, &task, past).await) });
                    }
                }
            }
            if let Some(ended) = running.join_next().await {
                let (id, result) = ended.expect("a task does not panic");
                next = Some(Input::Ended(id.clone(), result.end().judgement.clone()));
                self.end_task(&id, result);
            }
        }
    }

    fn end_task(&mut self, id: &TaskId, result: TaskResult) {
        self.announce_end(id, &result);
        self.board.end(id, result);
    }

    /// `wishes` is what the operator has said of earlier drafts.
    async fn draft(&self, wishes: &str) -> Result<Plan, Setback> {
        let earlier =
            self.board.all().iter().map(|card| (card.id().clone(), card.accepted().is_some()));
        let earlier: HashMap<_, _> = earlier.collect();
        let all = self.board.all().iter();
        let so_far: Vec<_> =
            all.filter_map(|card| Some((&card.spec.task, card.result.as_ref()?.end()))).collect();
        let goal = self.site.order.goal().unwrap_or_default();
        let accepted = self.board.planners_check.as_deref().filter(|_| self.board.check_accepted);
        let check = self.site.settings().check.as_deref().or(accepted);
        let plan = self
            .site
            .plan(
                [self.site.story(), &brief::planning(goal, check, &so_far), wishes].concat(),
                &earlier,
            )
            .await?;
        plan.map_err(|why| {
            let no_plan =
                || Judgement::failed(Reason::NoPlan, format!("the planner gave no plan: {why}"));
            Setback(self.site.halt.why().cloned().unwrap_or_else(no_plan))
        })
    }

    /// A plan, and who answers for its checks. Later plans do not wait for an operator who may have left.
    async fn agree_on_plan(&self) -> Result<(Plan, Author), Setback> {
        let Some(desk) = self.site.desk.as_ref().filter(|_| self.board.all().is_empty()) else {
            return Ok((self.draft("").await?, Author::Model));
        };
        let mut wishes = String::new();
        loop {
            let plan = self.draft(&wishes).await?;
            let review = tokio::select! {
                why = self.site.halt.interrupted() => return Err(Setback(why)),
                review = desk.review(&plan) => review,
            };
            match review {
                PlanReview::Run => return Ok((plan, Author::User)),
                PlanReview::Amend(wish) => wishes += &amendment(&plan, &wish),
                PlanReview::Cancel => {
                    let why = "the plan was not accepted";
                    return Err(Setback(Judgement::new(
                        Verdict::Cancelled,
                        Reason::Interrupted,
                        why,
                    )));
                }
            }
        }
    }

    /// A plan takes the place of every task that has not been accepted.
    async fn plan(&mut self) -> Result<(), Setback> {
        let (Plan { tasks, settings }, author) = self.agree_on_plan().await?;
        let unaccepted = self.board.current().filter(|card| card.accepted().is_none());
        let replaces = unaccepted.map(|card| card.id().clone()).collect();
        self.admit(Admitted { tasks, author, check: settings.check, replaces, is_repair: false })
    }

    /// Whether there is a new plan. Without one, the failure that called for it stands.
    async fn plan_again(&mut self) -> Result<bool, Setback> {
        match self.plan().await {
            Ok(()) => Ok(true),
            Err(Setback(why)) if why.reason == Reason::NoPlan => {
                self.site.recorder.announce(Kind::Notice { text: why.message });
                Ok(false)
            }
            Err(setback) => Err(setback),
        }
    }

    /// Adds a task that mends a failed final check, if there is a model for it.
    fn repair(&mut self, Repair { task, author }: Repair) -> bool {
        let check = self.board.planners_check.clone();
        let admitted =
            Admitted { tasks: vec![task], author, check, replaces: Vec::new(), is_repair: true };
        self.site.resolver.model_name().is_some() && self.admit(admitted).is_ok()
    }

    fn admit(&mut self, admitted: Admitted) -> Result<(), Setback> {
        self.board.admit(&admitted, &self.site.resolver)?;
        self.site.recorder.record(&Record::Admitted(admitted.clone()));
        self.announce_plan(admitted.tasks, admitted.replaces);
        Ok(())
    }

    /// After a resume, the events say again how the run stands.
    fn announce_board(&self) {
        let replaced = self.board.all().iter().filter(|card| card.replaced);
        self.announce_plan(
            self.board.current().map(|card| card.spec.task.clone()).collect(),
            replaced.map(|card| card.id().clone()).collect(),
        );
        self.board.finished().for_each(|(card, result)| self.announce_end(card.id(), result));
    }

    fn announce_plan(&self, tasks: Vec<Task>, replaces: Vec<TaskId>) {
        let recorder = &self.site.recorder;
        for text in self.site.resolver.take_notices() {
            recorder.announce(Kind::Notice { text });
        }
        if !tasks.is_empty() {
            recorder.announce(Kind::Plan {
                tasks,
                check: self.board.planners_check.clone(),
                replaces,
            });
        }
    }

    fn announce_end(&self, id: &TaskId, result: &TaskResult) {
        let origin = Origin { task: Some(id.clone()), ..Origin::default() };
        self.site.recorder.emit(&origin, Kind::TaskEnd(result.end().clone()));
    }
}

fn amendment(plan: &Plan, wish: &str) -> String {
    let plan = serde_json::json!({ "tasks": plan.tasks, "check": plan.settings.check });
    format!(
        "\n\nThe user saw this plan:\n{plan}\n\nSubmit a whole new one, changed as they ask:\n{wish}"
    )
}
