//! `/v1/tasks`.

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::IntoResponse;

use super::{Asked, Latest, Sent, Shared};
use crate::brief::Brief;
use crate::{Error, Overview};

pub(super) async fn create(api: Shared, brief: Sent<Brief>) -> Result<impl IntoResponse, Error> {
    let (order, context) = brief.0.into_work(&api.service)?;
    Ok((StatusCode::CREATED, Json(api.service.add_task(order, context).await?)))
}

pub(super) async fn list(
    api: Shared,
    Asked(latest): Asked<Latest>,
) -> Result<Json<Vec<Overview>>, Error> {
    api.service.tasks(latest.limit()).map(Json)
}

pub(super) async fn read(api: Shared, id: Path<String>) -> Result<Json<Overview>, Error> {
    api.service.task(&id).map(Json)
}

pub(super) async fn cancel(api: Shared, id: Path<String>) -> Result<impl IntoResponse, Error> {
    api.service.cancel_task(&id).await?;
    Ok((StatusCode::ACCEPTED, read(api, id).await?))
}
