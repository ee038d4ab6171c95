//! One run's dealings with its operator, and what has been answered so far.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ganger_protocol::event::Origin;
use ganger_protocol::plan::Plan;
use parking_lot::Mutex;

use super::{Access, Approval, Operator, Oversight, PlanReview, Request};

pub(crate) struct Desk {
    pub(super) operator: Operator,
    /// What is approved for the project, one scope a line.
    standing: PathBuf,
    answers: Mutex<HashMap<String, bool>>,
    /// Held while an approval is asked for, since its answer may settle the next one too.
    asking: tokio::sync::Mutex<()>,
    /// Whether the operator has declined to extend the budget.
    pub(super) refused_more: tokio::sync::Mutex<bool>,
}

impl Desk {
    /// `state` is the project's folder in the store.
    pub(crate) fn new(operator: Operator, state: &Path) -> Self {
        let standing = state.join("approved");
        let approved = fs::read_to_string(&standing).unwrap_or_default();
        let answers = Mutex::new(approved.lines().map(|scope| (scope.to_owned(), true)).collect());
        Self { operator, standing, answers, asking: Default::default(), refused_more: false.into() }
    }

    pub(crate) async fn review(&self, plan: &Plan) -> PlanReview {
        let request = |reply| Request::Review(plan.clone().into(), reply);
        self.operator.ask(&Origin::default(), request).await.unwrap_or(PlanReview::Cancel)
    }

    pub(crate) fn tell(&self, request: Request) {
        (self.operator.attend)(&Origin::default(), request);
    }

    /// The error says why an approval could not be kept for the project.
    pub(super) async fn approve(&self, origin: &Origin, access: Access) -> io::Result<bool> {
        if let Some(answer) = self.known(&access) {
            return Ok(answer);
        }
        let _turn = self.asking.lock().await;
        if let Some(answer) = self.known(&access) {
            return Ok(answer);
        }
        // A program opens many connections to a host, and nobody wants to be asked about each.
        let (scope, lasts) = (access.scope(), matches!(access, Access::Host(_)));
        let approval = self.operator.ask(origin, |reply| Request::Approve(access, reply)).await;
        let approval = approval.unwrap_or(Approval::Deny);
        let Some(scope) = scope else { return Ok(approval != Approval::Deny) };
        if lasts || matches!(approval, Approval::ForRun | Approval::ForProject) {
            self.answers.lock().insert(scope.clone(), approval != Approval::Deny);
        }
        if approval == Approval::ForProject {
            let mut file = OpenOptions::new().append(true).create(true).open(&self.standing)?;
            file.write_all((scope + "\n").as_bytes())?;
        }
        Ok(approval != Approval::Deny)
    }

    /// The answer, if there is one without asking.
    pub(crate) fn known(&self, access: &Access) -> Option<bool> {
        let remembered = || self.answers.lock().get(&access.scope()?).copied();
        match (self.operator.oversight(), access) {
            (Oversight::Auto | Oversight::Never, Access::Step { .. }) => Some(true),
            (Oversight::Never, _) => remembered().or(Some(false)),
            (Oversight::Auto | Oversight::Always, _) => remembered(),
        }
    }
}
