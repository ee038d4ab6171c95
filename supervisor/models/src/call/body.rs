//! The body of an answer as events, with a deadline on every read and a cap on every buffer.

use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, Peekable};
use futures_util::{StreamExt, TryStreamExt};
use humantime::format_duration;
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};
use tokio::time::timeout;

use crate::fault::{Fault, FaultKind};

/// For one event, and for all the content of an answer that is kept.
pub(crate) const MAX_BYTES: usize = 64 << 20;

pub(super) type Events = BoxStream<'static, Result<Sse, Fault>>;

pub(super) type Chunks = Peekable<BoxStream<'static, Result<Bytes, Fault>>>;

pub(super) fn events(chunks: Chunks) -> Events {
    let unparsed = Arc::new(AtomicUsize::new(0));
    let counter = unparsed.clone();
    let capped = chunks.map(move |chunk| {
        let size = chunk.as_ref().map_or(0, Bytes::len);
        if counter.fetch_add(size, Ordering::Relaxed) > MAX_BYTES {
            Err(too_large())
        } else {
            chunk
        }
    });
    // Some servers leave out the blank line after their last event.
    let ended = capped.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    let events = SseByteStream::new(ended).inspect(move |_| unparsed.store(0, Ordering::Relaxed));
    let own_fault = |error| match error {
        sse_stream::Error::Body(cause) => cause.downcast().map_or_else(|e| broke_off(&*e), |f| *f),
        other => broke_off(&other),
    };
    events.map_err(own_fault).boxed()
}

/// A body that is not a stream, as its one event.
pub(super) fn document(chunks: Chunks) -> Events {
    stream::once(text(chunks)).map_ok(|text| Sse::default().data(text)).boxed()
}

pub(super) async fn text(chunks: Chunks) -> Result<String, Fault> {
    let whole = chunks.try_fold(Vec::new(), |mut whole, chunk| async move {
        whole.extend_from_slice(&chunk);
        if whole.len() > MAX_BYTES { Err(too_large()) } else { Ok(whole) }
    });
    Ok(String::from_utf8_lossy(&whole.await?).into_owned())
}

pub(super) async fn begins_with_a_tag(chunks: &mut Chunks) -> bool {
    let first = Pin::new(chunks).peek().await;
    matches!(first, Some(Ok(bytes)) if bytes.trim_ascii_start().starts_with(b"<"))
}

pub(super) fn chunks(response: Response, silence: Duration) -> Chunks {
    let chunks = stream::try_unfold(response, move |mut response| async move {
        let chunk = timeout(silence, response.chunk()).await.map_err(|_| silent(silence))?;
        Ok(chunk.map_err(|error| broke_off(&error))?.map(|chunk| (chunk, response)))
    });
    chunks.boxed().peekable()
}

pub(super) fn silent(waited: Duration) -> Fault {
    let waited = format_duration(waited);
    let message = format!("sent nothing of use for {waited}; raise --idle-timeout if it is slow");
    Fault::new(FaultKind::Stalled, message)
}

pub(super) fn too_large() -> Fault {
    Fault::new(FaultKind::Rejected, format!("sent an answer of over {} MiB", MAX_BYTES >> 20))
}

pub(super) fn broke_off(error: &(dyn Error + 'static)) -> Fault {
    Fault::new(FaultKind::Passing, format!("broke off its answer: {}", root_cause(error)))
}

/// The innermost error says what happened; the outer ones repeat the URL.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
