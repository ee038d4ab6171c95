//! The gateway as an HTTP server, for agents that call a model themselves.

mod relay;
mod shape;
mod signatures;
mod vet;

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::StreamExt;
use ganger_protocol::value::Wire;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) use relay::Endings;
use relay::{Relay, Visit};
pub(crate) use signatures::Signatures;
pub(crate) use vet::KnownTools;
use vet::{Sent, Vetted};

use crate::call::{Call, Request};
use crate::fault::{Fault, FaultKind};
use crate::retry::Retries;
use crate::turn::MAX_SHRINKS;
use crate::{Session, wire};

/// What the providers themselves accept.
const MAX_REQUEST: usize = 32 << 20;

/// The only headers of an agent's that reach the provider.
const PASSED_HEADERS: [&str; 2] = ["anthropic-version", "anthropic-beta"];

type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// An answer that is too far on to be asked for again.
enum Answer {
    Whole(Call, String),
    Begun(Relay),
}

impl Session {
    /// Serves one connection until it closes. Dropping the future settles any call on it.
    pub async fn serve(&self, connection: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let service =
            service_fn(|request| async { Ok::<_, Infallible>(self.route(request).await) });
        // A connection that fails concerns only the agent; a call that it cuts is recorded.
        let _ = http1::Builder::new().serve_connection(TokioIo::new(connection), service).await;
    }

    async fn route(&self, request: hyper::Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let path = head.uri.path().strip_prefix("/v1").unwrap_or(head.uri.path());
        let called = wire::ALL.into_iter().find(|&wire| wire::path(wire) == path);
        let wire = called.unwrap_or(Wire::Messages);
        if !self.admits(&head.headers) {
            return refusal(wire, 401, "the key is not this attempt's gateway token");
        }
        let Ok(body) = Limited::new(body, MAX_REQUEST).collect().await.map(|b| b.to_bytes()) else {
            return refusal(wire, 413, "the request is incomplete, or larger than 32 MiB");
        };
        match (head.method, path) {
            (Method::POST, _) if called.is_some() => {
                let answered = self.pass_on(wire, &head.headers, &body).await;
                answered.unwrap_or_else(|fault| failure(wire, fault))
            }
            (Method::POST, "/messages/count_tokens") => {
                document(200, json!({"input_tokens": shape::count_tokens(&body)}).to_string())
            }
            (Method::GET, "/models") => {
                let models = self.terms().models.iter();
                let data: Value =
                    models.map(|m| json!({"id": m.id(), "object": "model"})).collect();
                document(200, json!({"object": "list", "data": data}).to_string())
            }
            _ => refusal(wire, 404, "the gateway serves only model calls"),
        }
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let given = ["authorization", "x-api-key"].into_iter().filter_map(|name| headers.get(name));
        let mut tokens = given.filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        tokens.any(|token| token == self.token())
    }

    async fn pass_on(
        &self,
        wire: Wire,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Response, Fault> {
        if let Some(fault) = self.halt_reason() {
            return Err(fault.clone());
        }
        let sent = Sent::parse(body);
        let visit = Visit::begin(self, sent.offers_tools())?;
        match self.answer(&sent, wire, headers).await.inspect_err(|fault| visit.give_up(fault))? {
            Answer::Whole(call, json) => visit.conclude(&call).map(|()| document(200, json)),
            Answer::Begun(relay) => {
                let frames = relay.into_stream(visit).map(|bytes| Ok(Frame::data(bytes)));
                Ok(response(200, "text/event-stream", StreamBody::new(frames).boxed_unsync()))
            }
        }
    }

    /// Agents run with their own retries off, so that all workers back off together here.
    async fn answer(
        &self,
        sent: &Sent<'_>,
        wire: Wire,
        headers: &HeaderMap,
    ) -> Result<Answer, Fault> {
        let (mut retries, mut shrinks) = (Retries::new(self, Some(wire)), 0);
        loop {
            // Afresh for each try, so that no model gets what was added for another.
            let mut vetted = self.vet(sent, wire)?;
            let model = retries.model()?;
            if self.state().drops_thinking_options {
                vetted.drop_thinking_options();
            }
            // The agent chose them for the first model.
            let may_misfit = retries.has_fallen_back() && vetted.has_thinking_options();
            let hides_usage = vetted.hides_usage;
            let request = Request { headers: passed(headers), ..self.shape(vetted, model) };
            let fault = match self.begin_answer(&request, hides_usage).await {
                Ok(answer) => return Ok(answer),
                Err(fault) => fault,
            };
            if shrinks < MAX_SHRINKS && self.lower_output(&request, &fault) {
                shrinks += 1;
            } else if matches!(fault.kind, FaultKind::Overflow | FaultKind::StaleReasoning) {
                // The agent keeps its own history, and mends it when it reads these.
                return Err(fault);
            } else if may_misfit && fault.kind == FaultKind::Rejected {
                self.notice(format!("{fault}; asking again without the agent's thinking options"));
                self.state().drops_thinking_options = true;
            } else {
                retries.recover(fault).await?;
            }
        }
    }

    fn vet(&self, sent: &Sent, wire: Wire) -> Result<Vetted, Fault> {
        let vetted = sent.vet(wire, &mut self.state().known_tools);
        vetted.map_err(|what| {
            let message = format!("ganger's gateway does not pass on {what}");
            self.notice(message.clone());
            Fault::new(FaultKind::Rejected, message)
        })
    }

    async fn begin_answer(&self, request: &Request, hides_usage: bool) -> Result<Answer, Fault> {
        let mut call = Call::open(self, request).await?;
        if call.is_streamed() {
            return Relay::open(call, request.wire, hides_usage).await.map(Answer::Begun);
        }
        let json = call.next().await.map(|event| event.data).unwrap_or_default();
        call.ending().map(|_| Answer::Whole(call, json))
    }

    /// Learns from the fault if less output is what would mend it, and says whether it is.
    fn lower_output(&self, request: &Request, fault: &Fault) -> bool {
        let (mut window, prompt) = (self.window(&request.model), self.likely_tokens(request));
        window.learn(fault, prompt, request.most);
        let fits = prompt <= window.prompt_room() && window.output_after(prompt) < request.most;
        let mends = fault.kind == FaultKind::OutputLimit || (fault.is_about_size() && fits);
        if mends {
            self.state().window = Some(window);
        }
        mends
    }
}

fn passed(headers: &HeaderMap) -> HeaderMap {
    let passed = headers.iter().filter(|(name, _)| PASSED_HEADERS.contains(&name.as_str()));
    passed.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn failure(wire: Wire, fault: Fault) -> Response {
    let status = match fault.kind {
        FaultKind::Budget | FaultKind::Turns | FaultKind::Quota => 402,
        FaultKind::Rejected | FaultKind::Overflow => 400,
        FaultKind::Stalled => 504,
        _ => 502,
    };
    match fault.answer {
        Some((status @ 400.., body)) => document(status, body),
        _ => refusal(wire, status, &fault.message),
    }
}

fn refusal(wire: Wire, status: u16, message: &str) -> Response {
    let kind = match status {
        401 => "authentication_error",
        402 => "billing_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    document(status, wire::error(wire, kind, message).to_string())
}

fn document(status: u16, json: String) -> Response {
    response(status, "application/json", Full::from(json).boxed_unsync())
}

fn response(status: u16, kind: &'static str, body: UnsyncBoxBody<Bytes, Infallible>) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}
