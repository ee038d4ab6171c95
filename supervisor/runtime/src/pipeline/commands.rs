//! Hooks that are shell commands: `[hooks.NAME]` in a config file.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ganger_protocol::config::{HookConfig, names};
use ganger_protocol::excerpt::clip;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{BoxFuture, Decision, Hook, MAX_OUTPUT, ToolOutput, ToolUse, outside};
use crate::Host;

const TIMEOUT: Duration = Duration::from_mins(1);
const MAX_REMARK: usize = 4 << 10;
const DENY: &str = r#""deny":"#;

pub(super) struct Commands {
    pub(super) name: String,
    pub(super) config: HookConfig,
    pub(super) host: Arc<Host>,
    pub(super) project: PathBuf,
}

/// What a command may print.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Ruling {
    deny: Option<String>,
    args: Option<Map<String, Value>>,
    output: Option<String>,
}

fn covers(rule: &str, tool: &str) -> bool {
    names(&rule.to_lowercase(), &tool.to_lowercase())
}

/// Other output is a log, which may have braces too.
fn holds_a_ruling(out: &str) -> bool {
    out.contains(DENY) || out.lines().any(|line| line.trim_start().starts_with('{'))
}

impl Commands {
    /// A notice for each of its `tools` that is none of the `known` ones.
    pub(super) fn idle_rules(&self, known: &[&str]) -> impl Iterator<Item = String> {
        let rules = self.config.tools.iter().flat_map(|rules| &rules.0);
        let idle = rules.filter(|rule| !known.iter().any(|tool| covers(rule, tool)));
        idle.map(|rule| format!("the hook `{}` waits for `{rule}`, which names no tool", self.name))
    }

    /// The error is for the model.
    async fn run(
        &self,
        command: Option<&str>,
        call: &ToolUse,
        output: Option<&ToolOutput>,
    ) -> Result<Ruling, String> {
        let wanted = self.config.tools.as_ref();
        let wanted = wanted.is_none_or(|rules| rules.0.iter().any(|rule| covers(rule, &call.tool)));
        let Some(command) = command.filter(|_| wanted) else { return Ok(Ruling::default()) };
        let mut input = json!(call);
        input["project"] = self.project.to_string_lossy().into();
        if let Some(output) = output {
            (input["ok"], input["output"]) = (output.ok.into(), output.text.as_str().into());
        }
        let fault = |why: String| format!("the hook `{}` failed: {why}", self.name);
        let (mut shell, input) = (outside::command(&self.host, "/bin/sh"), format!("{input}\n"));
        let limit = self.config.timeout.unwrap_or(TIMEOUT);
        let done = outside::run(shell.args(["-c", command]), input.as_bytes(), limit).await;
        let done = done.map_err(|error| fault(error.to_string()))?;
        let printed = [&done.stdout, &done.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let [out, errors] = printed.each_ref().map(|it| it.trim_start_matches('\u{FEFF}').trim());
        // Picking a ruling out of other text could pick one that the hook only quotes.
        let ruling = holds_a_ruling(out).then(|| serde_json::from_str::<Ruling>(out));
        match (done.status.success(), ruling) {
            (success, Some(Ok(ruling))) if success || ruling.deny.is_some() => Ok(ruling),
            (_, Some(Err(error))) if out.contains(DENY) => {
                let deny = Some(format!("a hook must print its JSON alone ({error})"));
                Ok(Ruling { deny, ..Ruling::default() })
            }
            (true, Some(Err(error))) => {
                let out = clip(out, MAX_REMARK);
                Err(fault(format!("it must print its JSON alone ({error}), and printed: {out}")))
            }
            (true, _) => Ok(Ruling::default()),
            (false, _) => Err(match format!("{out}\n{errors}").trim() {
                "" => fault(done.status.to_string()),
                said => self.says(said),
            }),
        }
    }

    fn says(&self, remark: impl AsRef<[u8]>) -> String {
        format!("the hook `{}` says: {}", self.name, clip(remark, MAX_REMARK))
    }

    async fn amend(&self, command: Option<&str>, call: &ToolUse, output: &mut ToolOutput) {
        match self.run(command, call, Some(output)).await {
            Ok(Ruling { deny: Some(why), .. }) => {
                let text =
                    format!("The call was made, but its result is withheld: {}", self.says(why));
                *output = ToolOutput::new(output.ok, text);
            }
            Ok(Ruling { output: Some(text), .. }) => output.text = clip(text, MAX_OUTPUT),
            Ok(_) => {}
            Err(remark) => output.text += &format!("\n[{remark}]"),
        }
    }
}

impl Hook for Commands {
    fn before_tool<'a>(&'a self, call: &'a ToolUse) -> BoxFuture<'a, Decision> {
        Box::pin(async move {
            match self.run(self.config.before_tool.as_deref(), call, None).await {
                // A guard that is broken must not let everything through.
                Err(why) => Decision::Deny(why),
                Ok(Ruling { deny: Some(why), .. }) => Decision::Deny(self.says(why)),
                Ok(Ruling { args: Some(args), .. }) => Decision::Change(args.into()),
                Ok(_) => Decision::Pass,
            }
        })
    }

    fn after_tool<'a>(
        &'a self,
        call: &'a ToolUse,
        output: &'a mut ToolOutput,
    ) -> BoxFuture<'a, ()> {
        Box::pin(self.amend(self.config.after_tool.as_deref(), call, output))
    }

    fn on_tool_error<'a>(
        &'a self,
        call: &'a ToolUse,
        output: &'a mut ToolOutput,
    ) -> BoxFuture<'a, ()> {
        Box::pin(self.amend(self.config.on_tool_error.as_deref(), call, output))
    }
}
