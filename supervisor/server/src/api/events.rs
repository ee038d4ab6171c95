//! Events over HTTP: those so far as a JSON list, or all as they come, as server-sent events.

use axum::body::Body;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::stream::{self, StreamExt, TryStreamExt};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Error;
use crate::follow::{Follower, Source};

#[derive(Deserialize, JsonSchema)]
pub(super) struct After {
    /// Only what follows this event: its `seq` in a run, and `RUN:SEQ` in a thread.
    after: Option<String>,
}

pub(super) fn of(source: Source, query: &After, headers: &HeaderMap) -> Result<Response, Error> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let after = header("last-event-id").or(query.after.as_deref()).filter(|id| !id.is_empty());
    let follower = Follower::new(source, after.map(str::parse).transpose()?.unwrap_or_default())?;
    Ok(match header(ACCEPT.as_str()) {
        Some(accepted) if accepted.contains("text/event-stream") => as_they_come(follower),
        _ => so_far(follower),
    })
}

fn as_they_come(follower: Follower) -> Response {
    let events = stream::try_unfold(follower, |mut follower| async {
        let Some(json) = follower.next().await? else { return Ok::<_, Error>(None) };
        Ok(Some((Event::default().id(follower.cursor.to_string()).data(json), follower)))
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

fn so_far(mut follower: Follower) -> Response {
    let mut comma = "";
    let items = stream::iter(std::iter::from_fn(move || follower.written().transpose()))
        .map_ok(move |json| format!("{}\n{json}", std::mem::replace(&mut comma, ",")));
    let text = |text: &str| stream::iter([Ok(text.to_owned())]);
    let list = Body::from_stream(text("[").chain(items).chain(text("\n]\n")));
    ([(CONTENT_TYPE, "application/json")], list).into_response()
}
