//! A reply in the form of each wire.

mod chat;
mod messages;
mod responses;

use serde_json::{Value, json};

use super::http::Response;
use super::reply::{Bill, Form, Reply, Tokens};
use super::request::Request;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Chat,
    Messages,
    Responses,
}

impl Wire {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Messages, Self::Responses];

    /// As `--wire` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Messages => "messages",
            Self::Responses => "responses",
        }
    }

    pub(super) fn at(path: &str) -> Option<Self> {
        match path.split('?').next()?.rsplit('/').next()? {
            "completions" => Some(Self::Chat),
            "messages" => Some(Self::Messages),
            "responses" => Some(Self::Responses),
            _ => None,
        }
    }
}

/// A reply with its blanks filled in.
struct Turn<'a> {
    request: &'a Request,
    reply: &'a Reply,
    number: usize,
    tokens: Option<Tokens>,
}

/// One turn as a stream, and as the single document of a request that does not stream.
#[derive(Default)]
struct Rendered {
    events: Vec<Value>,
    /// How many of the events a cut stream keeps.
    before_cut: usize,
    document: Value,
}

impl Turn<'_> {
    /// Each call's id, tool and arguments.
    fn calls(&self) -> impl Iterator<Item = (String, &str, &str)> {
        self.reply.calls.iter().enumerate().map(|(index, call)| {
            let id = call.id.clone().unwrap_or_else(|| format!("call_{}_{index}", self.number));
            (id, call.tool.as_str(), call.arguments.as_str())
        })
    }

    fn seal(&self) -> String {
        format!("sealed:{}", self.reply.reasoning)
    }
}

impl Rendered {
    fn push_delta(&mut self, event: Value) {
        self.events.push(event);
        self.before_cut = self.events.len();
    }
}

/// Text comes in two deltas, so that a client which does not join them is found out.
fn deltas(text: &str) -> impl Iterator<Item = &str> {
    let (head, rest) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [head, rest].into_iter().filter(|delta| !delta.is_empty())
}

pub(super) fn frame(event: &Value) -> Vec<u8> {
    match (event.as_str(), event["type"].as_str()) {
        (Some(bare), _) => format!("data: {bare}\n\n"),
        (_, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    }
    .into_bytes()
}

pub(super) fn render(request: &Request, reply: Reply, number: usize) -> Response {
    let mut response = match &reply.form {
        Form::Raw(pieces) => Response::stream(pieces.clone()),
        Form::Error(status, error) => Response::json(
            *status,
            vec![error_body(request.wire, *status, error).to_string().into()],
        ),
        Form::Whole | Form::Unfinished => {
            render_turn(&Turn { request, reply: &reply, number, tokens: bill(request, &reply) })
        }
    };
    response.headers.extend(reply.headers);
    Response { pace: reply.pace, ending: reply.ending, ..response }
}

fn render_turn(turn: &Turn) -> Response {
    let Rendered { events, before_cut, document } = match turn.request.wire {
        Wire::Chat => chat::render(turn),
        Wire::Messages => messages::render(turn),
        Wire::Responses => responses::render(turn),
    };
    let whole = matches!(turn.reply.form, Form::Whole);
    if turn.request.body["stream"] == true {
        let kept = if whole { &events } else { &events[..before_cut] };
        return Response::stream(kept.iter().map(frame).collect());
    }
    let mut body = document.to_string().into_bytes();
    body.truncate(if whole { body.len() } else { body.len() / 2 });
    Response::json(200, vec![body])
}

fn bill(request: &Request, reply: &Reply) -> Option<Tokens> {
    let written = reply.text.len() + reply.calls.iter().map(|c| c.arguments.len()).sum::<usize>();
    let [input, output] = [request.size, written].map(|bytes| bytes as u64 / 4 + 1);
    match reply.bill {
        Bill::BySize => Some(Tokens { input, output, ..Tokens::default() }),
        Bill::Exactly(tokens) => Some(tokens),
        Bill::Missing => None,
    }
}

fn error_body(wire: Wire, status: u16, error: &Value) -> Value {
    let kind = match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    match wire {
        _ if !error.is_string() => error.clone(),
        Wire::Messages => json!({"type": "error", "error": {"type": kind, "message": error}}),
        Wire::Chat | Wire::Responses => {
            json!({"error": {"message": error, "type": kind, "param": null, "code": null}})
        }
    }
}
