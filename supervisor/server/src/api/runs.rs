//! `/v1/runs`, and the pages.

use axum::Json;
use axum::extract::Path;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use ganger_protocol::plan::TaskId;
use serde_json::{Value, json};

use super::events::After;
use super::{Asked, Latest, Shared};
use crate::follow::Source;
use crate::page::{self, Delivery};
use crate::{Error, Overview};

const ON_THE_INDEX: usize = 100;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Part {
    /// Only this task's changes, accepted or not.
    #[schemars(with = "Option<String>")]
    task: Option<TaskId>,
}

pub(super) async fn list(
    api: Shared,
    Asked(latest): Asked<Latest>,
) -> Result<Json<Vec<Overview>>, Error> {
    api.service.overviews(latest.limit()).map(Json)
}

pub(super) async fn read(api: Shared, id: Path<String>) -> Result<Json<Overview>, Error> {
    Overview::of(&api.service.run(&id)?).map(Json)
}

pub(super) async fn events(
    api: Shared,
    id: Path<String>,
    Asked(after): Asked<After>,
    headers: HeaderMap,
) -> Result<Response, Error> {
    super::events::of(Source::Run(api.service.run(&id)?), &after, &headers)
}

pub(super) async fn diff(
    api: Shared,
    id: Path<String>,
    Asked(part): Asked<Part>,
) -> Result<impl IntoResponse, Error> {
    Ok(([(CONTENT_TYPE, "text/x-diff")], api.service.diff(&id, part.task).await?))
}

pub(super) async fn apply(
    api: Shared,
    id: Path<String>,
    Asked(part): Asked<Part>,
) -> Result<Json<Value>, Error> {
    let applied = api.service.apply(&id, part.task).await?;
    Ok(Json(json!({"id": *id, "changed": applied.paths, "notes": applied.notes})))
}

pub(super) async fn cancel(api: Shared, id: Path<String>) -> Result<impl IntoResponse, Error> {
    api.service.cancel(&id).await?;
    Ok((StatusCode::ACCEPTED, read(api, id).await?))
}

pub(super) async fn index(api: Shared) -> Result<Html<String>, Error> {
    Ok(Html(page::of_runs(&api.service.overviews(ON_THE_INDEX)?, &api.page_query)))
}

pub(super) async fn page(api: Shared, id: Path<String>) -> Result<Html<String>, Error> {
    let page =
        api.service.with_run(&id, |runtime, run| page::of_run(runtime, run, Delivery::Served));
    page.await.map(Html)
}
