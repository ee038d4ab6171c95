//! Each run's `audit.jsonl`: a line as each call sets out, and one as it ends, with secrets masked.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use futures_util::future::BoxFuture;
use ganger_context::secrets::Secrets;
use ganger_protocol::event::Origin;
use ganger_protocol::excerpt::clip;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Decision, Hook, ToolOutput, ToolUse};
use crate::site::Site;
use crate::{Error, Runtime};

const FILE: &str = "audit.jsonl";
const MAX_TEXT: usize = 2000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub time: Timestamp,
    pub run: String,
    #[serde(flatten)]
    pub origin: Origin,
    pub call_id: String,
    pub tool: String,
    pub args: Value,
    pub stage: Stage,
    /// What the model was told of a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Allowed,
    Succeeded,
    /// With no `Allowed` before it, the call was denied.
    Failed,
}

/// The last `count` lines of a project's runs, oldest first. This blocks.
pub fn recent(runtime: &Runtime, project: &Path, count: usize) -> Result<Vec<Line>, Error> {
    let runs = runtime.store().project(project).runs()?;
    let files = runs.iter().rev().filter_map(|run| File::open(run.path().join(FILE)).ok());
    let texts = files.flat_map(|file| {
        BufReader::new(file).lines().map_while(Result::ok).collect::<Vec<_>>().into_iter().rev()
    });
    let mut lines: Vec<_> =
        texts.filter_map(|text| serde_json::from_str(&text).ok()).take(count).collect();
    lines.reverse();
    Ok(lines)
}

pub(super) struct Audit<'a>(pub(super) &'a Site);

impl Audit<'_> {
    fn write(&self, call: &ToolUse, stage: Stage, error: Option<&str>) -> io::Result<()> {
        let secrets = &self.0.resolver.kit.secrets;
        let line = Line {
            time: Timestamp::now(),
            run: call.run.to_string(),
            origin: call.origin.clone(),
            call_id: call.call_id.clone(),
            tool: call.tool.clone(),
            args: masked(&call.args, secrets),
            stage,
            error: error.map(|text| clip(&*secrets.mask(text), MAX_TEXT)),
        };
        let path = self.0.dir.path().join(FILE);
        let mut file = OpenOptions::new().append(true).create(true).open(path)?;
        file.write_all(crate::journal::line(&line).as_bytes())
    }
}

impl Hook for Audit<'_> {
    fn before_tool<'a>(&'a self, call: &'a ToolUse) -> BoxFuture<'a, Decision> {
        Box::pin(async move {
            match self.write(call, Stage::Allowed, None) {
                Ok(()) => Decision::Pass,
                Err(error) => Decision::Deny(format!("the audit log cannot be written: {error}")),
            }
        })
    }

    fn after_tool<'a>(&'a self, call: &'a ToolUse, _: &'a mut ToolOutput) -> BoxFuture<'a, ()> {
        Box::pin(async move { drop(self.write(call, Stage::Succeeded, None)) })
    }

    fn on_tool_error<'a>(
        &'a self,
        call: &'a ToolUse,
        output: &'a mut ToolOutput,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move { drop(self.write(call, Stage::Failed, Some(&output.text))) })
    }
}

fn masked(value: &Value, secrets: &Secrets) -> Value {
    let field = |(name, value): (&String, &Value)| match Secrets::is_name(name) {
        true => (name.clone(), Secrets::MASK.into()),
        false => (name.clone(), masked(value, secrets)),
    };
    match value {
        Value::String(text) => clip(&*secrets.mask(text), MAX_TEXT).into(),
        Value::Array(items) => items.iter().map(|item| masked(item, secrets)).collect(),
        Value::Object(fields) => Value::Object(fields.iter().map(field).collect()),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.clone(),
    }
}
