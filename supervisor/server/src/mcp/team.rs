//! Tools with which another agent hands work to a team. The run is a background task, so it
//! outlives the client's session.

use std::time::Duration;

use ganger_protocol::event::{Event, Kind};
use ganger_protocol::excerpt::clip;
use ganger_protocol::settings::Settings;
use ganger_runtime::Order;
use ganger_store::RunDir;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::tool;
use crate::follow::pause;
use crate::{Error, Overview, Service, State, schema_of};

const MAX_PATCH: usize = 100 << 10;
/// Clients commonly give up on a call after a minute.
const MAX_WAIT: u64 = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Start {
    /// What is to be done. The team knows nothing else of your conversation.
    goal: String,
    /// A shell command that must pass in the end, besides any check of the project's.
    check: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Watch {
    id: String,
    /// Seconds to wait for the end: 50 by default, and at most.
    wait: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    id: String,
}

#[rustfmt::skip]
pub(super) fn tools() -> [rmcp::model::Tool; 5] {
    [
        tool("team_start", "Have a team of agents plan, do and review a goal. Returns the run's id at once. The project is unchanged until team_apply.", schema_of::<Start>(), false),
        tool("team_watch", "Wait for a run to end. Returns its state, each task's verdict and the final answer; call it again while the state is running.", schema_of::<Watch>(), true),
        tool("team_diff", "Get a run's changes as a patch.", schema_of::<Which>(), true),
        tool("team_apply", "Land a run's changes in the project: all of them, or on a conflict none.", schema_of::<Which>(), false),
        tool("team_cancel", "Stop a run, and keep its work.", schema_of::<Which>(), false),
    ]
}

/// `None` if there is no such tool.
pub(super) async fn call(
    service: &Service,
    name: &str,
    args: Value,
) -> Result<Option<String>, Error> {
    let id = || parse(&args).map(|Which { id }| id);
    Ok(Some(match name {
        "team_start" => json!(start(service, parse(&args)?).await?).to_string(),
        "team_watch" => watch(service, parse(&args)?).await?.to_string(),
        "team_diff" => clip(service.diff(&id()?, None).await?, MAX_PATCH),
        "team_apply" => {
            let applied = service.apply(&id()?, None).await?;
            json!({"changed": applied.paths, "notes": applied.notes}).to_string()
        }
        "team_cancel" => service.cancel_task(&id()?).await.map(|()| "It is stopping.".into())?,
        _ => return Ok(None),
    }))
}

fn parse<T: DeserializeOwned>(args: &Value) -> Result<T, Error> {
    T::deserialize(args).map_err(|why| Error::Refused(format!("the arguments do not fit: {why}")))
}

async fn start(service: &Service, Start { goal, check }: Start) -> Result<Overview, Error> {
    if goal.trim().is_empty() {
        return Err(Error::Refused("the `goal` is empty".into()));
    }
    let check = check.filter(|check| !check.trim().is_empty());
    let context =
        service.context_with(&Settings { check, apply: Some(false), ..Settings::default() });
    service.add_task(Order::Plan { goal, team: true }, context?).await
}

async fn watch(service: &Service, Watch { id, wait }: Watch) -> Result<Value, Error> {
    let began = Instant::now();
    let deadline = began + Duration::from_secs(wait.unwrap_or(MAX_WAIT).min(MAX_WAIT));
    let run = service.task_run(&id)?;
    while run.is_live() && Instant::now() < deadline {
        pause(began).await;
    }
    let mut answer = json!(service.task(&id)?);
    answer["tasks"] = service.with_run(&id, |_, run| verdicts(run)).await?;
    Ok(answer)
}

fn verdicts(run: &RunDir) -> Result<Value, Error> {
    let mut tasks = json!({});
    for event in run.events()? {
        let Event { kind, origin, .. } = event?;
        match (kind, origin.task) {
            (Kind::AttemptStart { .. }, Some(id)) => tasks[id.as_str()] = json!(State::Running),
            (Kind::TaskEnd(end), Some(id)) => tasks[id.as_str()] = json!(end.judgement),
            _ => {}
        }
    }
    Ok(tasks)
}
