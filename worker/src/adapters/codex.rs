//! `codex exec --json`. It ends with `turn.completed` or `turn.failed`; an `error` is not final.

use std::io;
use std::process::Command;

use ganger_protocol::agent::Access;
use ganger_protocol::link::End;
use ganger_protocol::verdict::StopReason;
use serde_json::{Value, json};

use super::{Adapter, Input, Report, Setup, text_of, word};
use crate::clip;

#[derive(Default)]
pub(super) struct Codex {
    /// The last message, unless a call has begun since.
    answer: String,
    /// Of the call that ended last.
    result: Value,
}

impl Adapter for Codex {
    fn prepare(&mut self, setup: &Setup, command: &mut Command) -> io::Result<()> {
        let access = match &setup.agent.access {
            Access::Gateway(gateway) => json!({
                "model_provider": "ganger",
                "model_context_window": gateway.context_window,
                // By itself it leaves no room for the answer, and it fails at the first overflow.
                "model_auto_compact_token_limit": gateway.context_window / 3 * 2,
                "model_providers": { "ganger": {
                    "name": "ganger",
                    "base_url": gateway.url,
                    "experimental_bearer_token": gateway.token,
                    "wire_api": "responses",
                    "request_max_retries": 0,
                    "stream_max_retries": 0,
                    // The gateway times each call.
                    "stream_idle_timeout_ms": i32::MAX,
                }},
            }),
            Access::Login(login) => {
                setup.write("auth.json", json!(login.credentials))?;
                json!({ "cli_auth_credentials_store": "file" })
            }
        };
        let model = setup.model().map(|model| json!({ "model": model }));
        let config = setup.settings([unattended(setup), access].into_iter().chain(model));
        setup.write("config.toml", toml::to_string(&config).map_err(io::Error::other)?)?;

        command.env("CODEX_HOME", setup.folder()).arg("exec");
        if setup.resume {
            command.args(["resume", "--last"]);
        }
        command.args(["--json", "--skip-git-repo-check", "-"]);
        Ok(())
    }

    fn translate(&mut self, event: &Value, report: &mut Report, _: &Input) -> Option<End> {
        let item = &event["item"];
        match (word(&event["type"]), word(&item["type"])) {
            ("turn.completed", _) => return Some(End::stop(&self.answer)),
            ("turn.failed", _) => {
                return Some(End::because(StopReason::Error, word(&event["error"]["message"])));
            }
            ("item.completed", "agent_message") => {
                self.answer = text_of(&item["text"]);
                report.message(&self.answer);
            }
            // Only items that are tool calls have a status. Some never announce their start.
            ("item.started" | "item.completed", tool) if item["status"].is_string() => {
                let id = word(&item["id"]);
                if !report.is_open(id) {
                    self.answer.clear();
                }
                report.tool_start(id, tool, &arguments(item));
                if event["type"] == "item.completed" {
                    let output = output(item);
                    report.tool_end(id, item["status"] == "completed", &output);
                    self.result =
                        json!({ "status": item["status"], "output": clip::text(&output) });
                }
            }
            _ => {}
        }
        None
    }

    /// It reports a call's end before it saves the result, and a model would make the call again.
    fn unsaved(&self) -> Option<String> {
        Some(format!("Your last call ran to its end, even if it shows as aborted: {}", self.result))
    }
}

/// No question, no retry, and no traffic but to the model.
fn unattended(setup: &Setup) -> Value {
    // Its own sandbox cannot start inside ours.
    let sandbox = match setup.agent.confined {
        true => "danger-full-access",
        false if setup.read_only => "read-only",
        false => "workspace-write",
    };
    json!({
        "sandbox_mode": sandbox,
        "approval_policy": "never",
        // A login shell would replace the user's PATH.
        "allow_login_shell": false,
        "web_search": "disabled",
        "check_for_update_on_startup": false,
        "analytics": { "enabled": false },
        "feedback": { "enabled": false },
        "features": {
            "apps": false,
            "enable_request_compression": false,
            "image_generation": false,
            "plugins": setup.agent.inherited.extensions,
            // It would be of a login shell too.
            "shell_snapshot": false,
            "unbounded_connection_retries": false,
        },
    })
}

fn arguments(item: &Value) -> Value {
    let names = ["command", "changes", "server", "tool", "arguments", "prompt"];
    names.into_iter().filter_map(|name| Some((name, item.get(name)?.clone()))).collect()
}

fn output(item: &Value) -> String {
    [&item["aggregated_output"], &item["result"]["content"], &item["error"]["message"]]
        .map(text_of)
        .concat()
}
