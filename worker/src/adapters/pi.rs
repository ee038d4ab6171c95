//! pi, in its JSON mode. It exits 0 whatever happens: the truth is in its last assistant message.

use std::os::unix::fs::symlink;
use std::process::Command;
use std::{env, io};

use ganger_protocol::agent::{Access, COMPILE_CACHE, Gateway};
use ganger_protocol::link::End;
use ganger_protocol::value::Wire;
use ganger_protocol::verdict::StopReason;
use serde_json::{Value, json};

use super::setup::client_url;
use super::{Adapter, Input, Report, Setup, text_of, unknown_ending, word};

#[derive(Default)]
pub(super) struct Pi {
    /// An extension may set pi going again after it has stopped.
    has_extensions: bool,
    /// What the last assistant message would mean as an ending.
    last: Option<End>,
    /// `agent_end` has come, and no `agent_start` since.
    idle: bool,
}

impl Adapter for Pi {
    fn prepare(&mut self, setup: &Setup, command: &mut Command) -> io::Result<()> {
        let ours = json!({
            "retry": { "enabled": false, "provider": { "maxRetries": 0 } },
            "enableInstallTelemetry": false,
        });
        // The gateway times each call, and may first wait out a rate limit or a spent quota.
        let patient = matches!(setup.agent.access, Access::Gateway(_));
        let patient = patient.then(|| json!({ "httpIdleTimeoutMs": 0 }));
        setup.write("settings.json", setup.settings([ours].into_iter().chain(patient)))?;
        command.env("PI_CODING_AGENT_DIR", setup.folder()).args([
            "--offline",
            "--mode",
            "json",
            "-p",
        ]);
        match &setup.agent.access {
            Access::Gateway(gateway) => {
                command.args(["--provider", "ganger"]);
                setup.write("models.json", models(gateway))?
            }
            Access::Login(login) => setup.write("auth.json", json!(login.credentials))?,
        };
        if let Some(model) = setup.model() {
            command.args(["--model", model]);
        }
        if setup.read_only {
            command.args(["--tools", "read,grep,find,ls"]);
        }
        if let Some(cache) = setup.agent.compile_cache.as_ref().filter(|_| !setup.resume) {
            symlink(cache, env::temp_dir().join(COMPILE_CACHE))?;
        }
        self.has_extensions = setup.agent.inherited.extensions;
        command.args((!self.has_extensions).then_some("--no-extensions"));
        command.args(setup.resume.then_some("--continue"));
        Ok(())
    }

    fn translate(&mut self, event: &Value, report: &mut Report, _: &Input) -> Option<End> {
        let (message, id) = (&event["message"], word(&event["toolCallId"]));
        match word(&event["type"]) {
            "tool_execution_start" => {
                report.tool_start(id, word(&event["toolName"]), &event["args"]);
            }
            "tool_execution_end" => {
                report.tool_end(
                    id,
                    event["isError"] == false,
                    &text_of(&event["result"]["content"]),
                );
            }
            "message_end" if message["role"] == "assistant" => {
                let text = text_of(&message["content"]);
                report.message(&text);
                self.last = Some(End { text, ..ending(message) });
            }
            "agent_start" => self.idle = false,
            "agent_end" => {
                self.idle = true;
                // After an error it may still compact its history and go on.
                let done = |end: &mut End| end.stop_reason == StopReason::Stop;
                return self.last.take_if(|end| done(end) && !self.has_extensions);
            }
            "agent_settled" => return self.last.take(),
            _ => {}
        }
        None
    }

    fn at_exit(&mut self) -> Option<End> {
        self.last.take_if(|end| self.idle || end.stop_reason != StopReason::Stop)
    }
}

fn ending(message: &Value) -> End {
    let error = word(&message["errorMessage"]);
    match word(&message["stopReason"]) {
        "stop" => End::stop(""),
        "length" => End::because(StopReason::Length, "the answer met the model's output limit"),
        "error" => End::because(StopReason::Error, error),
        "aborted" => End::because(StopReason::Aborted, error),
        "toolUse" => End::because(StopReason::Crashed, "pi ended in the middle of its work"),
        _ => unknown_ending(&message["stopReason"]),
    }
}

fn models(gateway: &Gateway) -> Value {
    let api = match gateway.wire {
        Wire::Chat => "openai-completions",
        Wire::Messages => "anthropic-messages",
        Wire::Responses => "openai-responses",
    };
    json!({ "providers": { "ganger": {
        "baseUrl": client_url(gateway),
        "api": api,
        "apiKey": gateway.token,
        // pi goes by the URL for a provider's quirks, so it is told to send only what all accept.
        "compat": { "supportsStore": false, "supportsDeveloperRole": false },
        "models": [{
            "id": gateway.model,
            "input": if gateway.images { json!(["text", "image"]) } else { json!(["text"]) },
            "contextWindow": gateway.context_window,
            "maxTokens": gateway.output_limit,
        }],
    }}})
}
