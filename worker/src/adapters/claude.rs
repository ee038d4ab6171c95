//! `claude -p`. Its `result` says `success` for a failed run too; `is_error` and the reasons tell.

use std::io;
use std::process::Command;

use ganger_protocol::agent::{Access, Gateway};
use ganger_protocol::link::End;
use ganger_protocol::verdict::StopReason;
use serde_json::{Value, json};

use super::setup::client_variables;
use super::{Adapter, Input, Report, Setup, items, text_of, unknown_ending, word};

const SWITCHED_ON: [&str; 6] = [
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    // With these it would give a first `result` while work still goes on.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
    "CLAUDE_CODE_DISABLE_CRON",
    // Its files are what lands, so it need not be told how to commit and open a pull request.
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    // Without it, root may not skip permission prompts.
    "IS_SANDBOX",
];

const LEFT_TO_THE_GATEWAY: [&str; 4] = [
    "API_FORCE_IDLE_TIMEOUT",
    "CLAUDE_CODE_MAX_RETRIES",
    "CLAUDE_ENABLE_BYTE_WATCHDOG",
    "CLAUDE_ENABLE_STREAM_WATCHDOG",
];

/// Its other tools are run by the provider, lead out of the attempt or outlast it, and their
/// descriptions would be paid for in every request.
const TOOLS: &str = "Agent,Bash,Edit,LSP,NotebookEdit,Read,Skill,WebFetch,Write";
const READ_ONLY_TOOLS: &str = "Read,Grep,Glob";

#[derive(Default)]
pub(super) struct Claude {
    last_call: Value,
}

impl Adapter for Claude {
    fn prepare(&mut self, setup: &Setup, command: &mut Command) -> io::Result<()> {
        setup.write("settings.json", setup.settings([]))?;
        command.env("CLAUDE_CONFIG_DIR", setup.folder()).envs(SWITCHED_ON.map(|name| (name, "1")));
        command.env("CLAUDE_CODE_TMPDIR", std::env::temp_dir());
        match &setup.agent.access {
            Access::Gateway(gateway) => point_at(gateway, command),
            Access::Login(login) => setup.write(".credentials.json", json!(login.credentials))?,
        }
        command.args(["-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config"]);
        command.args(["--permission-mode", "bypassPermissions"]);
        command.args(["--tools", if setup.read_only { READ_ONLY_TOOLS } else { TOOLS }]);
        if setup.agent.confined {
            // As a flag, this outranks the project's own settings.
            command.args(["--settings", r#"{"sandbox":{"enabled":false}}"#]);
        }
        if let Some(model) = setup.model() {
            command.args(["--model", model]);
        }
        command.args(setup.resume.then_some("--continue"));
        Ok(())
    }

    fn translate(&mut self, event: &Value, report: &mut Report, _: &Input) -> Option<End> {
        if event["type"] == "result" {
            return Some(self.blocked(event).unwrap_or_else(|| ending(event)));
        }
        for block in items(&event["message"]["content"]) {
            match (word(&event["type"]), word(&block["type"])) {
                ("assistant", "text") => report.message(word(&block["text"])),
                ("assistant", "tool_use") => {
                    self.last_call = block["id"].clone();
                    report.tool_start(word(&block["id"]), word(&block["name"]), &block["input"]);
                }
                ("user", "tool_result") => {
                    let (id, ok) = (word(&block["tool_use_id"]), block["is_error"] != true);
                    report.tool_end(id, ok, &text_of(&block["content"]));
                }
                _ => {}
            }
        }
        None
    }
}

impl Claude {
    /// It may work around a denial by its own rules. To stop right after one is to stop short.
    fn blocked(&self, result: &Value) -> Option<End> {
        let denials = items(&result["permission_denials"]);
        let denial = denials.iter().find(|denial| denial["tool_use_id"] == self.last_call)?;
        let why =
            format!("claude stopped when its own permissions denied it {}", denial["tool_name"]);
        Some(End { text: text_of(&result["result"]), ..End::because(StopReason::Error, why) })
    }
}

fn point_at(gateway: &Gateway, command: &mut Command) {
    command.envs(client_variables(gateway));
    // Few providers but Anthropic can load a tool on demand.
    command.env("ENABLE_TOOL_SEARCH", "false");
    for side_call in ["HAIKU", "SONNET", "OPUS"] {
        command.env(format!("ANTHROPIC_DEFAULT_{side_call}_MODEL"), &gateway.model);
    }
    command.env("CLAUDE_CODE_MAX_CONTEXT_TOKENS", gateway.context_window.to_string());
    command.env("CLAUDE_CODE_MAX_OUTPUT_TOKENS", gateway.output_limit.to_string());
    // The gateway times each call, and may first wait out a rate limit or a spent quota.
    for limit in ["API_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS"] {
        command.env(limit, i32::MAX.to_string());
    }
    command.envs(LEFT_TO_THE_GATEWAY.map(|name| (name, "0")));
    command.env("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "1");
}

fn ending(result: &Value) -> End {
    let text = word(&result["result"]);
    let errors = items(&result["errors"]).iter().map(word);
    let why = Vec::from_iter([text].into_iter().chain(errors)).join("\n");
    let why = if why.trim().is_empty() { word(&result["subtype"]) } else { why.trim() };
    let completed = matches!(result["terminal_reason"].as_str(), None | Some("completed"));
    match (word(&result["stop_reason"]), result["is_error"].as_bool()) {
        ("refusal", _) => End::because(StopReason::Refusal, why),
        ("max_tokens", _) => End::because(StopReason::Length, why),
        (_, Some(true)) => End::because(StopReason::Error, why),
        (_, Some(false)) if completed && result["subtype"] == "success" => End::stop(text),
        _ => unknown_ending(&json!([result["subtype"], result["terminal_reason"]])),
    }
}
