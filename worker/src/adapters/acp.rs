//! A client of the Agent Client Protocol, version 1: one session, and a prompt in it.
//!
//! It offers no file system and no terminal, so the agent uses its own, inside the same wall.

use std::collections::HashMap;
use std::io;
use std::process::Command;

use ganger_protocol::agent::Access;
use ganger_protocol::link::End;
use ganger_protocol::verdict::StopReason;
use serde_json::{Map, Value, json};

use super::setup::client_variables;
use super::{Adapter, Input, MAYBE_NEWER, Report, Setup, items, text_of, unknown_ending, word};

const VERSION: u32 = 1;
const METHOD_NOT_FOUND: i32 = -32601;
const MAX_MESSAGE: usize = 2 << 20;

/// Only one request is open at a time, so its method serves as its id.
const INITIALIZE: &str = "initialize";
const NEW_SESSION: &str = "session/new";
const PROMPT: &str = "session/prompt";

type Prepare = fn(&Setup, &mut Command) -> io::Result<()>;

/// For an agent of which nothing is known but the protocol.
pub(super) fn prepare_any(setup: &Setup, command: &mut Command) -> io::Result<()> {
    if let Access::Gateway(gateway) = &setup.agent.access {
        command.envs(client_variables(gateway));
    }
    Ok(())
}

pub(super) struct Acp {
    prepare: Prepare,
    read_only: bool,
    prompt: String,
    session: Value,
    /// The message that is arriving in chunks.
    text: String,
    /// The last whole message, unless a call has begun since.
    answer: String,
    /// All that is known of each unfinished call, since an update holds only what changed.
    calls: HashMap<String, Map<String, Value>>,
}

impl Adapter for Acp {
    fn prepare(&mut self, setup: &Setup, command: &mut Command) -> io::Result<()> {
        self.read_only = setup.read_only;
        (self.prepare)(setup, command)
    }

    fn begin(&mut self, prompt: &str, input: &mut Input) {
        prompt.clone_into(&mut self.prompt);
        request(input, INITIALIZE, json!({ "protocolVersion": VERSION, "clientCapabilities": {} }));
    }

    fn translate(&mut self, event: &Value, report: &mut Report, input: &Input) -> Option<End> {
        let params = &event["params"];
        match (event["method"].as_str(), event.get("id")) {
            (Some("session/update"), None) => self.update(&params["update"], report, input),
            (Some("session/request_permission"), Some(id)) => {
                send(input, json!({ "id": id, "result": { "outcome": self.decide(params) } }));
            }
            (Some(_), Some(id)) => {
                let error = json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" });
                send(input, json!({ "id": id, "error": error }));
            }
            (None, Some(id)) => return self.response(word(id), event, report, input),
            (_, None) => {}
        }
        None
    }

    fn steers(&self) -> bool {
        true
    }
}

impl Acp {
    pub(super) fn new(prepare: Prepare) -> Self {
        let (prompt, session, text, answer, calls) = Default::default();
        Self { prepare, read_only: false, prompt, session, text, answer, calls }
    }

    fn response(
        &mut self,
        method: &str,
        response: &Value,
        report: &mut Report,
        input: &Input,
    ) -> Option<End> {
        let (result, error) = (&response["result"], &response["error"]);
        self.finish_message(report);
        if !error.is_null() {
            let details = error.get("data").map(|data| format!(" {data}")).unwrap_or_default();
            return Some(End::because(StopReason::Error, text_of(&error["message"]) + &details));
        }
        match method {
            INITIALIZE if result["protocolVersion"] != VERSION => {
                let why =
                    format!("the agent speaks ACP {}; {MAYBE_NEWER}", result["protocolVersion"]);
                return Some(End::because(StopReason::Error, why));
            }
            INITIALIZE => {
                let cwd = std::env::current_dir().unwrap_or_default();
                request(
                    input,
                    NEW_SESSION,
                    json!({ "cwd": cwd.to_string_lossy(), "mcpServers": [] }),
                );
            }
            NEW_SESSION => {
                self.session = result["sessionId"].clone();
                self.say(&self.prompt, input);
            }
            PROMPT => return self.end_of_turn(&result["stopReason"], report, input),
            _ => {}
        }
        None
    }

    fn end_of_turn(&mut self, reason: &Value, report: &mut Report, input: &Input) -> Option<End> {
        let end = match word(reason) {
            "end_turn" => End::stop(""),
            "max_tokens" => End::because(StopReason::Length, "the answer met the output limit"),
            "refusal" => End::because(StopReason::Refusal, "the model refused to go on"),
            "max_turn_requests" => {
                End::because(StopReason::Stalled, "the agent met its turn limit")
            }
            "cancelled" => End::because(StopReason::Error, "the agent cancelled its own turn"),
            _ => unknown_ending(reason),
        };
        let end = End { text: std::mem::take(&mut self.answer), ..end };
        let end = match word(reason) {
            "cancelled" if report.has_steering() => None,
            _ => report.unless_unfinished(end),
        };
        if end.is_none() {
            report.begin_again();
            self.say(&report.take_steering().unwrap_or_default(), input);
        }
        end
    }

    fn say(&self, text: &str, input: &Input) {
        let prompt = json!([{ "type": "text", "text": text }]);
        request(input, PROMPT, json!({ "sessionId": self.session, "prompt": prompt }));
    }

    fn update(&mut self, update: &Value, report: &mut Report, input: &Input) {
        match word(&update["sessionUpdate"]) {
            "agent_message_chunk" if self.text.len() < MAX_MESSAGE => {
                self.text += word(&update["content"]["text"]);
            }
            // More about a call that has ended must not start it again.
            "tool_call_update" if !self.is_unfinished(update) && update["status"].is_null() => {}
            "tool_call" | "tool_call_update" => {
                self.finish_message(report);
                self.update_call(update, report);
            }
            _ => {}
        }
        if report.should_interrupt() {
            let params = json!({ "sessionId": self.session });
            send(input, json!({ "method": "session/cancel", "params": params }));
        }
    }

    fn is_unfinished(&self, call: &Value) -> bool {
        self.calls.contains_key(word(&call["toolCallId"]))
    }

    fn update_call(&mut self, update: &Value, report: &mut Report) {
        let id = word(&update["toolCallId"]);
        let fields = update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        if update["sessionUpdate"] == "tool_call" {
            self.answer.clear();
        }
        let call = self.calls.entry(id.to_owned()).or_default();
        call.extend(fields.map(|(name, value)| (name.clone(), value.clone())));
        let field = |name| call.get(name).unwrap_or(&Value::Null);

        // A call is announced while the model still writes its arguments, and not every agent
        // then says that it is in progress.
        let status = word(field("status"));
        let arguments_came =
            update["sessionUpdate"] != "tool_call" && update["rawInput"].is_object();
        if status != "pending" || arguments_came {
            let tool = field("kind").as_str().filter(|&kind| kind != "other");
            report.tool_start(id, tool.unwrap_or(word(field("title"))), field("rawInput"));
        }
        if let "completed" | "failed" = status {
            let blocks = items(field("content")).iter().map(|block| block["content"].clone());
            report.tool_end(id, status == "completed", &text_of(&blocks.collect()));
            self.calls.remove(id);
        }
    }

    fn finish_message(&mut self, report: &mut Report) {
        if !self.text.is_empty() {
            self.answer = std::mem::take(&mut self.text);
            report.message(&self.answer);
        }
    }

    /// The sandbox is the guard, so all is allowed but an edit in a read-only task.
    fn decide(&self, request: &Value) -> Value {
        let call = &request["toolCall"];
        let announced = || self.calls.get(word(&call["toolCallId"]))?.get("kind");
        let kind = call.get("kind").or_else(announced).map_or("", word);
        let refused = self.read_only && matches!(kind, "edit" | "delete" | "move" | "execute");
        let wanted =
            if refused { ["reject_once", "reject_always"] } else { ["allow_once", "allow_always"] };
        let offered =
            |kind| items(&request["options"]).iter().find(|option| option["kind"] == kind);
        match wanted.into_iter().find_map(offered) {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        }
    }
}

fn request(input: &Input, method: &str, params: Value) {
    send(input, json!({ "id": method, "method": method, "params": params }));
}

fn send(input: &Input, mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    input.write(format!("{message}\n"));
}
