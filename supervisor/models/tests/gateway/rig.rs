//! A scripted provider, and the terms on which a test calls it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ganger_models::{
    Budget, Catalog, Fault, Gateway, Report, Session, Terms, ToolSpec, Transcript,
};
use ganger_protocol::usage::Usage;
use ganger_testkit::{KEY, Model, PATIENCE, Reply, Request, Value, in_order, json};
use parking_lot::Mutex;

pub(crate) const WIRES: [&str; 3] = ["chat", "messages", "responses"];
pub(crate) const TASK: &str = "Do THE-TASK.";

pub(crate) struct Rig {
    pub server: Model,
    pub gateway: Gateway,
    pub terms: Terms,
    reports: Arc<Mutex<Vec<Report>>>,
}

impl Rig {
    /// One reply for each request; the last repeats.
    pub(crate) fn new<const N: usize>(wire: &str, replies: [Reply; N]) -> Self {
        Self::scripted(json!({"wire": wire}), in_order(replies))
    }

    pub(crate) fn scripted(
        settings: Value,
        script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let server = Model::start(script);
        let reports = Arc::new(Mutex::new(Vec::new()));
        let heard = reports.clone();
        let terms = Terms {
            models: vec![model_at(&server.url(), "m", settings)],
            budget: budget(None, None),
            max_turns: 1000,
            retries: 1,
            idle_timeout: PATIENCE,
            wait_for_quota: None,
            listener: Arc::new(move |report| heard.lock().push(report)),
        };
        Self { server, gateway: Gateway::new(&BTreeMap::new()), terms, reports }
    }

    /// Its server stands in for the provider of the model that is named.
    pub(crate) fn playing(mut self, name: &str) -> Self {
        let settings = json!({"base-url": self.server.url()});
        let catalog = catalog(settings, json!({}), &[("GANGER_API_KEY", KEY)], &[]);
        self.terms.models = vec![catalog.resolve(name).unwrap()];
        self
    }

    pub(crate) fn impatient(mut self) -> Self {
        (self.terms.idle_timeout, self.terms.retries) = (Duration::from_millis(300), 0);
        self
    }

    pub(crate) fn session(&self) -> Session {
        self.gateway.session(self.terms.clone())
    }

    /// The first turn of a new conversation.
    pub(crate) async fn turn(&self) -> Result<ganger_models::Reply, Fault> {
        self.session().turn(&mut transcript()).await
    }

    pub(crate) fn requests(&self) -> usize {
        self.server.requests().len()
    }

    pub(crate) fn last(&self) -> Arc<Request> {
        self.server.requests().pop().expect("a request")
    }

    pub(crate) fn reports(&self) -> Vec<Report> {
        self.reports.lock().clone()
    }

    pub(crate) fn notices(&self) -> String {
        let notice =
            |report| if let Report::Notice(text) = report { text + "\n" } else { String::new() };
        self.reports().into_iter().map(notice).collect()
    }

    /// The sum of the ledger.
    pub(crate) fn spent(&self) -> Usage {
        let spent =
            |report| if let Report::Spent { usage, .. } = report { Some(usage) } else { None };
        self.reports().into_iter().filter_map(spent).sum()
    }
}

/// It costs 2 dollars for a million tokens read, and 10 for a million written.
pub(crate) fn model_at(url: &str, id: &str, mut settings: Value) -> ganger_models::Model {
    let name = format!("openai-compatible/{id}");
    settings["base-url"] = url.into();
    let price = json!({"input": 2.0, "output": 10.0, "cache-read": 0.2, "cache-write": 2.5});
    let tables = json!({"prices": {&name: price}});
    catalog(settings, tables, &[("GANGER_API_KEY", KEY)], &[]).resolve(&name).unwrap()
}

pub(crate) fn catalog(
    settings: Value,
    tables: Value,
    env: &[(&str, &str)],
    dotenv: &[(&str, &str)],
) -> Catalog {
    let (settings, tables) = (serde_json::from_value(settings), serde_json::from_value(tables));
    Catalog::new(&settings.unwrap(), &tables.unwrap(), &variables(env), &variables(dotenv))
}

pub(crate) fn variables(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

pub(crate) fn budget(max_tokens: Option<u64>, max_cost: Option<f64>) -> Budget {
    Budget::new(max_tokens, max_cost, Usage::default(), None)
}

pub(crate) fn blank_transcript() -> Transcript {
    let tool = ToolSpec {
        name: "read_file".into(),
        description: "Reads a file.".into(),
        parameters: json!({"type": "object"}),
    };
    Transcript::new("You are careful.".into(), vec![tool])
}

pub(crate) fn transcript() -> Transcript {
    let mut transcript = blank_transcript();
    transcript.say(TASK);
    transcript
}

/// Takes turns, giving each call this output, until the model makes none. Returns its last words.
pub(crate) async fn converse(
    session: &Session,
    transcript: &mut Transcript,
    output: &str,
) -> Result<String, Fault> {
    loop {
        let reply = session.turn(transcript).await?;
        if reply.calls.is_empty() {
            return Ok(reply.text);
        }
        reply.calls.iter().for_each(|call| transcript.answer(&call.id, true, output));
    }
}

/// A transcript as it would come back from a journal.
pub(crate) fn resumed(transcript: &mut Transcript) -> Transcript {
    let journal = serde_json::to_string(&transcript.take_new()).unwrap();
    let mut resumed = blank_transcript();
    resumed.replay(serde_json::from_str::<Vec<_>>(&journal).unwrap());
    resumed
}

/// The ids of the calls in a request of any wire, and those of its results.
pub(crate) fn call_ids(request: &Request) -> (Vec<&str>, Vec<&str>) {
    let list = |value| Value::as_array(value).into_iter().flatten();
    let items = list(&request.body["messages"]).chain(list(&request.body["input"]));
    let nested = items
        .flat_map(|m| [m].into_iter().chain(list(&m["content"])).chain(list(&m["tool_calls"])));
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for item in nested {
        match item["type"].as_str().or(item["role"].as_str()).unwrap_or_default() {
            "function" | "tool_use" => calls.extend(item["id"].as_str()),
            "function_call" => calls.extend(item["call_id"].as_str()),
            "tool" => results.extend(item["tool_call_id"].as_str()),
            "tool_result" => results.extend(item["tool_use_id"].as_str()),
            "function_call_output" => results.extend(item["call_id"].as_str()),
            _ => {}
        }
    }
    (calls, results)
}

/// A chunk of the chat wire.
pub(crate) fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

pub(crate) fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}
