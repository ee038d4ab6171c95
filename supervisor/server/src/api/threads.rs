//! `/v1/threads`: conversations, each of whose turns is a run.

use std::collections::HashMap;
use std::future::pending;

use axum::Json;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use ganger_protocol::event::Event;
use ganger_protocol::settings::Settings;
use ganger_runtime::thread::{Footing, Listing, Style, Thread};
use ganger_store::RunDir;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use super::events::After;
use super::{Asked, Sent, Shared};
use crate::brief::Mode;
use crate::follow::Source;
use crate::{Error, Service};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Turn {
    message: String,
    #[serde(default)]
    mode: Mode,
    /// By their names in a config file.
    #[serde(default)]
    #[schemars(with = "Map<String, Value>")]
    settings: Settings,
}

#[derive(Default)]
pub(super) struct Threads {
    open: Mutex<HashMap<String, Open>>,
}

#[derive(Clone)]
struct Open {
    thread: Thread,
    /// Oldest first. Each follower and each turn holds a receiver.
    runs: watch::Sender<Vec<RunDir>>,
}

impl Threads {
    fn find(&self, service: &Service, id: &str) -> Result<Open, Error> {
        if let Some(open) = self.open.lock().get(id) {
            return Ok(open.clone());
        }
        let (runtime, project) = (&service.runtime, &service.context.project);
        if !Thread::list(runtime, project)?.iter().any(|listing| listing.id == id) {
            return Err(Error::NoSuch("thread", id.into()));
        }
        let thread = Thread::open(runtime, project, Some(id), Footing::Views)?;
        let runs = thread.run_dirs()?;
        Ok(self.keep(thread, runs))
    }

    /// Closes the stored threads that nobody is using, since an open one is this process's alone.
    fn keep(&self, thread: Thread, runs: Vec<RunDir>) -> Open {
        let (open, mut all) = (Open { thread, runs: watch::Sender::new(runs) }, self.open.lock());
        all.retain(|_, it| !it.runs.is_closed() || it.runs.borrow().is_empty());
        all.insert(open.thread.id().into(), open.clone());
        open
    }
}

pub(super) async fn create(api: Shared) -> impl IntoResponse {
    let Service { runtime, context } = &api.service;
    let open = api.threads.keep(Thread::new(runtime, &context.project, Footing::Views), Vec::new());
    (StatusCode::CREATED, Json(json!({"id": open.thread.id()})))
}

pub(super) async fn list(api: Shared) -> Result<Json<Value>, Error> {
    let threads = Thread::list(&api.service.runtime, &api.service.context.project)?;
    let listed = |it: Listing| json!({"id": it.id, "title": it.title, "updated": it.updated});
    Ok(Json(threads.into_iter().map(listed).collect()))
}

pub(super) async fn turn(
    api: Shared,
    id: Path<String>,
    Sent(Turn { message, mode, settings }): Sent<Turn>,
) -> Result<impl IntoResponse, Error> {
    if message.trim().is_empty() {
        return Err(Error::Refused("the `message` is empty".into()));
    }
    let (open, context) =
        (api.threads.find(&api.service, &id)?, api.service.context_with(&settings)?);
    let in_use = open.runs.subscribe();
    let style = match mode {
        Mode::React => Style::React,
        Mode::Plan => Style::Plan,
        Mode::Team => Style::Team,
    };
    let run = open.thread.turn(&message, style, context, |_: &Event, _: &str| {}).await?;
    let answer = Json(json!({"id": run.dir().id(), "thread": *id}));
    open.runs.send_modify(|runs| runs.push(run.dir().clone()));
    // A turn goes on when the request that started it is over.
    let finish = api.turns.finish(run, pending::<()>());
    tokio::spawn(async move {
        finish.await;
        drop(in_use);
    });
    Ok((StatusCode::ACCEPTED, answer))
}

pub(super) async fn events(
    api: Shared,
    id: Path<String>,
    Asked(after): Asked<After>,
    headers: HeaderMap,
) -> Result<Response, Error> {
    let runs = api.threads.find(&api.service, &id)?.runs.subscribe();
    super::events::of(Source::Thread(runs), &after, &headers)
}
