//! The HTTP API. Its router and its OpenAPI document are both made from one table.

mod events;
mod openapi;
mod runs;
mod tasks;
mod threads;

use std::io;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Query, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use ganger_store::StoreError;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use self::events::After;
use self::openapi::Route;
use self::runs::Part;
use self::threads::Turn;
use crate::brief::Brief;
use crate::gate::Refusal;
use crate::in_flight::InFlight;
use crate::threads::Threads;
use crate::{Error, Gate, Service};

struct Api {
    service: Service,
    threads: Threads,
    turns: InFlight,
    page_query: String,
}

type Shared = State<Arc<Api>>;

/// Serves until `stop`. Then the turns that are going are cancelled; background tasks go on.
pub async fn serve(service: Service, gate: Gate, stop: impl Future) -> io::Result<()> {
    let (threads, turns) = Default::default();
    let api = Arc::new(Api { service, threads, turns, page_query: gate.page_query() });
    let router = routes().into_iter().fold(Router::new(), |router, it| it.add_to(router));
    let router = router
        .route("/", get(runs::index))
        .route("/runs/{id}", get(runs::page))
        .route("/v1/openapi.json", get(async || Json(openapi::document(&routes()))));
    api.turns.serve_until(stop, gate.serve(router.with_state(api.clone()))).await
}

#[rustfmt::skip]
fn routes() -> Vec<Route> {
    vec![
        Route::post("/v1/threads", threads::create, "Start a conversation").answers(201),
        Route::get("/v1/threads", threads::list, "List the conversations, newest first"),
        Route::post("/v1/threads/{id}/turns", threads::turn, "Start a turn").body::<Turn>().answers(202),
        Route::get("/v1/threads/{id}/events", threads::events, "Read or follow the turns").query::<After>().events(),
        Route::post("/v1/tasks", tasks::create, "Start a background task").body::<Brief>().answers(201),
        Route::get("/v1/tasks", tasks::list, "List the background tasks, newest first").query::<Latest>(),
        Route::get("/v1/tasks/{id}", tasks::read, "Read a background task"),
        Route::post("/v1/tasks/{id}/cancel", tasks::cancel, "Cancel a background task").answers(202),
        Route::get("/v1/runs", runs::list, "List the runs, newest first").query::<Latest>(),
        Route::get("/v1/runs/{id}", runs::read, "Read a run"),
        Route::get("/v1/runs/{id}/events", runs::events, "Read or follow a run").query::<After>().events(),
        Route::get("/v1/runs/{id}/diff", runs::diff, "Get a run's changes as a patch").query::<Part>().patch(),
        Route::post("/v1/runs/{id}/apply", runs::apply, "Land the work that a run holds").query::<Part>(),
        Route::post("/v1/runs/{id}/cancel", runs::cancel, "Cancel a run, and keep its work").answers(202),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Latest {
    /// How many to list; 100 by default.
    limit: Option<usize>,
}

impl Latest {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(100)
    }
}

/// A JSON body, whatever its `Content-Type`: `curl -d` sends another.
struct Sent<T>(T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Sent<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let body = Bytes::from_request(request, state).await;
        let body = body.map_err(|why| Refusal(why.status(), why.body_text()))?;
        let unfit = |why| Refusal(StatusCode::BAD_REQUEST, format!("the body does not fit: {why}"));
        serde_json::from_slice(&body).map(Self).map_err(unfit)
    }
}

/// A query, refused in the same form as anything else.
struct Asked<T>(T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Asked<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let query = Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|why| Refusal(why.status(), why.body_text()))
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        use ganger_runtime::Error::{
            Conflict, NoSuchWork, NotLive, Store, ThreadBusy, Unresolved, Workspace,
        };
        let status = match &self {
            Self::Excess(_) => StatusCode::FORBIDDEN,
            Self::NoSuch(..) | Self::Runtime(NoSuchWork(_)) => StatusCode::NOT_FOUND,
            Self::Crowded(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Runtime(
                Conflict(_)
                | Unresolved(_)
                | NotLive(_)
                | ThreadBusy
                | Store(StoreError::Live(_) | StoreError::ThreadOpen(_)),
            ) => StatusCode::CONFLICT,
            Self::Background(_) | Self::Runtime(Store(_) | Workspace(_)) => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
            Self::Refused(_) | Self::Runtime(_) => StatusCode::BAD_REQUEST,
        };
        Refusal(status, self.to_string()).into_response()
    }
}
