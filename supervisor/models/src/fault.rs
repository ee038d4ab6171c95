//! Why a model call failed. Providers disagree on statuses and wording, so both are read.

use std::time::Duration;

use ganger_protocol::verdict::StopReason;
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// The provider does not accept the key. No other task would fare better.
    BadKey,
    /// The account's credit or allowance is spent.
    Quota,
    /// The call could pass `max-tokens` or `max-cost`.
    Budget,
    /// The attempt has had its `max-turns`.
    Turns,
    /// The provider fell silent.
    Stalled,
    /// The answer met the output limit.
    Length,
    Refusal,
    RateLimit,
    /// A fault that may not come again: an overloaded server, a stream that broke off.
    Passing,
    /// No connection could be made.
    Unreachable,
    /// The request does not fit the model's window.
    Overflow,
    /// The model cannot write as much as was asked for.
    OutputLimit,
    /// Sealed reasoning in the history does not hold, as after a change of key or system prompt.
    StaleReasoning,
    /// Any other refusal of the request, which would only be refused again.
    Rejected,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub(crate) retry_after: Option<Duration>,
    /// The provider's status and body, for an agent that reads errors itself.
    pub(crate) answer: Option<(u16, String)>,
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None, answer: None }
    }

    /// How an attempt that meets this fault ends.
    pub fn stop_reason(&self) -> StopReason {
        match self.kind {
            FaultKind::Quota | FaultKind::Budget | FaultKind::Turns => StopReason::Budget,
            FaultKind::Stalled => StopReason::Stalled,
            FaultKind::Length => StopReason::Length,
            FaultKind::Refusal => StopReason::Refusal,
            FaultKind::BadKey
            | FaultKind::RateLimit
            | FaultKind::Passing
            | FaultKind::Unreachable
            | FaultKind::Overflow
            | FaultKind::OutputLimit
            | FaultKind::StaleReasoning
            | FaultKind::Rejected => StopReason::Error,
        }
    }

    /// Whether the same request might succeed another time.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self.kind, FaultKind::Passing | FaultKind::Stalled | FaultKind::Unreachable)
    }

    /// Whether a smaller request might succeed.
    pub(crate) fn is_about_size(&self) -> bool {
        matches!(self.kind, FaultKind::Overflow | FaultKind::OutputLimit)
    }

    /// Whether the server asks for the output limit under its newer name.
    pub(crate) fn refuses_max_tokens(&self) -> bool {
        let text = self.message.to_lowercase();
        text.contains("max_completion_tokens")
            && ["unsupported", "not supported"].iter().any(|phrase| text.contains(phrase))
    }

    /// An answer with an error status.
    pub(crate) fn from_status(status: u16, body: String) -> Self {
        let message = format!("answered {status}: {}", explanation(&parse(&body)));
        let fault = Self::new(classify(Some(status), &body.to_lowercase()), message);
        Self { answer: Some((status, body)), ..fault }
    }

    /// An error inside an answer whose status was 200.
    pub(crate) fn from_event(error: &Value) -> Self {
        let number = |code: &Value| code.as_u64().or_else(|| code.as_str()?.parse().ok());
        let codes = [&error["code"], &error["status"]].into_iter().filter_map(number);
        let status = codes.filter_map(|code| code.try_into().ok()).find(|c| (400..600).contains(c));
        let kind = classify(status, &error.to_string().to_lowercase());
        Self::new(kind, format!("reported an error: {}", explanation(error)))
    }

    /// The limit that an overflow or output-limit error names, in tokens.
    pub(crate) fn stated_limit(&self) -> Option<u64> {
        const LEADS: &[&str] = &[
            "context length is ",
            "context length of ",
            "context length (",
            "context size (",
            "token limit: ",
            "tokens allowed (",
            "[1, ",
            "at most ",
            "> ",
        ];
        let text = self.message.to_lowercase();
        LEADS.iter().find_map(|lead| {
            let digits = text.split_once(lead)?.1.split(|c: char| !c.is_ascii_digit()).next()?;
            digits.parse().ok().filter(|&limit| limit >= 256)
        })
    }
}

const BAD_KEY: &[&str] = &[
    "invalid_api_key",
    "authentication_error",
    "api key not valid",
    "valid api key",
    "api key expired",
];

const QUOTA: &[&str] = &[
    "insufficient_quota",
    "insufficient balance",
    "insufficient credits",
    "credit balance",
    "credit_balance",
    "spend_limit",
    "exceeded_current_quota",
    "billing_hard_limit",
    "billing_error",
    "usage limit",
    "usage_limit",
    "limit exhausted",
    "key limit exceeded",
    "arrearage",
    "requestsperday",
    "\"1113\"",
    "\"1308\"",
    "\"1310\"",
    "余额不足",
];

const RATE_LIMIT: &[&str] = &["rate_limit", "rate limit", "too many requests"];

const OVERFLOW: &[&str] = &[
    "context length",
    "context_length",
    "context window",
    "context_window",
    "context size",
    "context limit",
    "prompt is too long",
    "input is too long",
    "prompt too long",
    "prompt exceeds",
    "maximum prompt length",
    "range of input length",
    "exceeded model token limit",
    "maximum number of tokens",
    "too many tokens",
    "reduce the length",
    "request_too_large",
    "no user query found",
    "\"1261\"",
];

const SEALS: &[&str] =
    &["`thinking` block", "thinking block", "encrypted content", "encrypted_content"];

const LIMIT_FIELDS: &[&str] = &["max_tokens", "max_completion_tokens", "max_output_tokens"];
const TOO_HIGH: &[&str] = &["range", "too large", "at most", "less than", "exceed", "maximum"];

/// `text` is the whole error in lower case. An error inside a stream may have no status.
fn classify(status: Option<u16>, text: &str) -> FaultKind {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    match status {
        Some(402) => FaultKind::Quota,
        // DashScope words its limit for a minute like a spent quota, but links to it.
        _ if says(&["#token-limit"]) && !says(&["free allocated"]) => FaultKind::RateLimit,
        _ if says(QUOTA) => FaultKind::Quota,
        Some(401) => FaultKind::BadKey,
        // No wait makes room for a request that is larger than the whole allowance of a minute.
        None | Some(429) if says(&["request too large"]) => FaultKind::Overflow,
        // Before overflow, since a rate limit may also speak of too many tokens.
        Some(429) => FaultKind::RateLimit,
        _ if says(BAD_KEY) => FaultKind::BadKey,
        Some(413) => FaultKind::Overflow,
        _ if says(OVERFLOW) => FaultKind::Overflow,
        None if says(RATE_LIMIT) => FaultKind::RateLimit,
        Some(400 | 422) if says(LIMIT_FIELDS) && says(TOO_HIGH) => FaultKind::OutputLimit,
        None | Some(400) if says(SEALS) => FaultKind::StaleReasoning,
        None if says(&["invalid_", "not_found", "permission_"]) => FaultKind::Rejected,
        None | Some(408 | 409 | 500 | 502..) => FaultKind::Passing,
        Some(_) => FaultKind::Rejected,
    }
}

/// The sentence for people in an error of any shape, on one line.
fn explanation(error: &Value) -> String {
    let text = wording(error);
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty());
    // Whole words only: a key that was cut in two would escape redaction.
    let mut room = 600_usize;
    let fits =
        |word: &&str| room.checked_sub(word.len() + 1).inspect(|left| room = *left).is_some();
    let line = words.take_while(fits).collect::<Vec<_>>().join(" ");
    if line.is_empty() { "no explanation".into() } else { line }
}

fn wording(error: &Value) -> String {
    let find = |places: &[&str]| places.iter().find_map(|place| error.pointer(place)?.as_str());
    let found = find(&["/error/message", "/0/error/message", "/message", "/error", "/detail", ""]);
    let text = found.map_or_else(|| error.to_string(), str::to_owned);
    // OpenRouter says only that the provider behind it failed, and adds that one's answer.
    match find(&["/error/metadata/raw", "/metadata/raw"]) {
        Some(raw) => format!("{text}: {}", wording(&parse(raw))),
        None => text,
    }
}

fn parse(body: &str) -> Value {
    serde_json::from_str(body).unwrap_or_else(|_| body.into())
}
