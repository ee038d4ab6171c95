//! One request to a provider and its answer, for the native worker and for agents alike.

mod body;
mod embed;
mod gauge;
mod request;
mod stand_in;
mod tab;

use std::time::Duration;

use futures_util::StreamExt;
use ganger_protocol::link::Finish;
use ganger_protocol::value::Wire;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderMap, RETRY_AFTER};
use serde_json::Value;
use sse_stream::Sse;
use tokio::time::{Instant, timeout, timeout_at};

pub(crate) use body::{MAX_BYTES, root_cause};
pub use gauge::BYTES_PER_TOKEN;
pub(crate) use gauge::Gauge;
pub(crate) use request::Request;
pub(crate) use stand_in::{StandIn, TOKENS_PER_IMAGE};
use tab::Tab;

use crate::fault::{Fault, FaultKind};
use crate::transcript::Part;
use crate::wire::{self, Draft, Keep};
use crate::{Report, Session};

/// Keep-alives put off `idle-timeout`, but only this many times over.
const PATIENCE: u32 = 4;
/// How long usage may lag behind the end of an answer.
const USAGE_WAIT: Duration = Duration::from_secs(5);
/// How long to wait for the end of the body, without which the connection cannot be used again.
const CLOSE_WAIT: Duration = Duration::from_millis(50);
/// A rate limit that lasts longer than this is a spent allowance.
const LONGEST_RATE_LIMIT: Duration = Duration::from_mins(15);

pub(crate) struct Event {
    pub name: Option<String>,
    pub data: String,
}

/// An answer that is arriving. Dropping it ends the request and settles its cost.
pub(crate) struct Call {
    tab: Tab,
    events: body::Events,
    streamed: bool,
    sent: Instant,
    /// When the next event must have come.
    deadline: Instant,
}

impl Call {
    /// Waits for the provider's pace and for the budget, and sends the request.
    pub(crate) async fn open(session: &Session, request: &Request) -> Result<Self, Fault> {
        let may_rename = request.wire == Wire::Chat && !request.model.refuses_max_tokens();
        match Self::open_once(session, request).await {
            Err(fault) if may_rename && fault.refuses_max_tokens() => {
                request.model.note_refusal_of_max_tokens();
                Self::open_once(session, request).await
            }
            opened => opened,
        }
    }

    async fn open_once(session: &Session, request: &Request) -> Result<Self, Fault> {
        let pace = session.gateway().pace(&request.model);
        pace.wait_for_turn().await;
        let mut tab = Tab::open(session, request).await?;
        let (sent, idle) = (Instant::now(), session.terms().idle_timeout);
        // An answer that is not streamed is silent until it is whole.
        let silence = if request.streams { idle } else { idle * PATIENCE };
        let response = send(&mut tab, silence).await.map_err(|fault| blame(&tab, sent, fault))?;
        pace.speed_up();
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let streamed = request.streams && !kind.is_some_and(|kind| kind.contains("/json"));
        let is_html = kind.is_some_and(|kind| kind.contains("/html"));
        let mut chunks = body::chunks(response, silence);
        // Some frameworks call all that they send HTML.
        if is_html && body::begins_with_a_tag(&mut chunks).await {
            tab.free = true;
            let address = request.model.address(request.wire);
            let what =
                format!("answered with a web page (at {address}); check base-url and its /v1");
            return Err(blame(&tab, sent, Fault::new(FaultKind::Rejected, what)));
        }
        let read = if streamed { body::events } else { body::document };
        let deadline = Instant::now() + idle * PATIENCE;
        Ok(Self { tab, events: read(chunks), streamed, sent, deadline })
    }

    /// The next event, once it is metered. `None` when there is no more to wait for, or when the
    /// answer has failed: [`ending`](Self::ending) tells which.
    pub(crate) async fn next(&mut self) -> Option<Event> {
        let patience = self.tab.session.terms().idle_timeout * PATIENCE;
        if matches!(self.tab.draft.ending, Some(Err(_))) {
            return None;
        }
        let event = loop {
            let next = timeout_at(self.deadline, self.events.next()).await;
            match next.unwrap_or_else(|_| Some(Err(body::silent(patience))))? {
                // Only Anthropic's are JSON.
                Ok(Sse { event: Some(name), .. })
                    if name == "ping" && self.tab.request.wire != Wire::Messages => {}
                Ok(Sse { event: name, data: Some(data), .. }) => break Event { name, data },
                Ok(_) => {}
                Err(fault) => {
                    // A connection that is lost after the ending takes nothing with it.
                    self.tab.draft.ending.get_or_insert(Err(fault));
                    return None;
                }
            }
        };
        let Tab { draft, request, .. } = &mut self.tab;
        let before = (draft.written, draft.ending.is_some(), draft.closed);
        if let Err(fault) = wire::decode(request.wire, draft, &event.data) {
            draft.ending = Some(Err(fault));
        }
        if request.keep == Keep::Content && draft.written > MAX_BYTES {
            draft.ending = Some(Err(body::too_large()));
        }
        if before != (draft.written, draft.ending.is_some(), draft.closed) {
            let wait = match draft {
                Draft { closed: true, .. } => CLOSE_WAIT,
                Draft { ending: Some(_), .. } => USAGE_WAIT,
                _ => patience,
            };
            self.deadline = Instant::now() + wait;
        }
        if draft.ending.is_none() {
            self.tab.draft.ending = self.tab.cover_overrun().err().map(Err);
        }
        (!matches!(self.tab.draft.ending, Some(Err(_)))).then_some(event)
    }

    /// Reads the whole answer, and tells `listener` of its text and reasoning on the way.
    pub(crate) async fn read_to_end(&mut self, listener: impl Fn(Report)) -> Result<Finish, Fault> {
        while self.next().await.is_some() {
            self.tab.draft.news.drain(..).for_each(&listener);
        }
        self.ending()
    }

    /// How the answer ended, if it ends here.
    pub(crate) fn ending(&self) -> Result<Finish, Fault> {
        let cut = || Fault::new(FaultKind::Passing, "broke off its answer before the end");
        let ending = self.tab.draft.ending.clone().unwrap_or_else(|| Err(cut()));
        ending.map_err(|fault| blame(&self.tab, self.sent, fault))
    }

    pub(crate) fn draft(&mut self) -> &mut Draft {
        &mut self.tab.draft
    }

    /// The id of each call that came with an `extra_content`, and that field.
    pub(crate) fn signatures(&self) -> impl Iterator<Item = (&str, &Value)> {
        let calls = self.tab.draft.parts.iter().filter_map(Part::as_call);
        let named = calls.filter(|call| !call.id.is_empty());
        named.filter_map(|call| Some((&*call.id, call.opaque.get("extra_content")?)))
    }

    /// Whether the provider sends events rather than one document.
    pub(crate) fn is_streamed(&self) -> bool {
        self.streamed
    }

    /// Whether the budget allowed less output than the request asked for.
    pub(crate) fn was_cramped(&self) -> bool {
        self.tab.output < self.tab.request.most
    }
}

async fn send(tab: &mut Tab, silence: Duration) -> Result<Response, Fault> {
    let (request, url) = (&tab.request, tab.request.url());
    let client = tab.session.gateway().client(&url).inspect_err(|_| tab.free = true)?;
    let post = client.post(url).headers(request.all_headers());
    let sending = timeout(silence, post.body(request.body(tab.output)).send());
    let response = sending.await.map_err(|_| body::silent(silence))?.map_err(|error| {
        if !error.is_connect() {
            return body::broke_off(&error.without_url());
        }
        tab.free = true;
        let (address, cause) = (request.model.address(request.wire), root_cause(&error));
        let fix = if cause.contains("certificate") {
            "if the server has a CA of its own, name that CA's certificate in SSL_CERT_FILE"
        } else {
            "check that the server is running, and that base-url is right"
        };
        Fault::new(
            FaultKind::Unreachable,
            format!("cannot be reached at {address}: {cause}; {fix}"),
        )
    })?;
    if response.status().is_success() {
        return Ok(response);
    }
    tab.free = true;
    let (status, retry_after) = (response.status().as_u16(), retry_after(response.headers()));
    let text = body::text(body::chunks(response, silence)).await.unwrap_or_default();
    let mut fault =
        Fault { retry_after, ..Fault::from_status(status, request.model.redact(&text)) };
    if fault.kind == FaultKind::RateLimit && retry_after > Some(LONGEST_RATE_LIMIT) {
        fault.kind = FaultKind::Quota;
    }
    if matches!(status, 300..400 | 404 | 405) {
        let address = request.model.address(request.wire);
        fault.message += &format!(" (at {address}); check the model's name, base-url and wire");
    }
    Err(fault)
}

/// Seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let seconds = text.parse().ok().or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(date.duration_since(Timestamp::now()).as_secs_f64())
    })?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// Makes a provider's fault fit to show, and lets a rate limit slow the other calls.
fn blame(tab: &Tab, sent: Instant, fault: Fault) -> Fault {
    let model = &tab.request.model;
    let fix = match (fault.kind, model.key_origin()) {
        (FaultKind::BadKey, Some(origin)) => format!("; check the key in {}", origin.variable),
        (FaultKind::BadKey, None) => "; set its key in GANGER_API_KEY".to_owned(),
        _ => String::new(),
    };
    if fault.kind == FaultKind::RateLimit {
        tab.session.gateway().pace(model).slow_down(sent, fault.retry_after);
    }
    let what = model.redact(&fault.message);
    let what = if fix.is_empty() { &what } else { what.trim_end_matches('.') };
    Fault { message: format!("{} {what}{fix}", model.name()), ..fault }
}
