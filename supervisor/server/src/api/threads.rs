//! `/v1/threads`: conversations, each of whose turns is a run.

use std::future::pending;

use axum::Json;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use ganger_protocol::event::Event;
use ganger_protocol::settings::Settings;
use ganger_runtime::thread::{Listing, Style, Thread};
use serde_json::{Map, Value, json};

use super::events::After;
use super::{Asked, Sent, Shared};
use crate::Error;
use crate::brief::Mode;
use crate::follow::Source;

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

pub(super) async fn create(api: Shared) -> impl IntoResponse {
    (StatusCode::CREATED, Json(json!({"id": api.threads.create(&api.service)})))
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
    let open = api.threads.open(&api.service, &id)?;
    let context = match open.thread.would_resume(&message)? {
        true => api.service.context_to_resume(&settings)?,
        false => api.service.context_with(&settings)?,
    };
    let style = match mode {
        Mode::React => Style::React,
        Mode::Plan => Style::Plan,
        Mode::Team => Style::Team,
    };
    let run = open.thread.turn(&message, style, context, |_: &Event, _: &str| {}).await?;
    let answer = Json(json!({"id": run.dir().id(), "thread": *id}));
    api.threads.add_turn(&open, run.dir().clone());
    // A turn goes on when the request that started it is over.
    tokio::spawn(api.turns.finish(run, pending::<()>()));
    Ok((StatusCode::ACCEPTED, answer))
}

pub(super) async fn events(
    api: Shared,
    id: Path<String>,
    Asked(after): Asked<After>,
    headers: HeaderMap,
) -> Result<Response, Error> {
    super::events::of(Source::Thread(api.threads.open(&api.service, &id)?), &after, &headers)
}
