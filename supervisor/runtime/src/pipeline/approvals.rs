//! The hook that keeps a call from having an effect that the user has not agreed to.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ganger_protocol::config::names;
use ganger_protocol::event::{Denied, Kind, Wall};
use ganger_protocol::tools::Tool;

use super::{BoxFuture, Decision, Effect, Hook, MAX_OUTPUT, ToolUse};
use crate::attempt::Attempt;
use crate::{Access, Oversight};

#[derive(Clone, Copy)]
pub(super) struct Approvals<'a> {
    pub(super) attempt: &'a Attempt<'a>,
    pub(super) hidden: &'a [PathBuf],
}

impl Hook for Approvals<'_> {
    fn before_tool<'a>(&'a self, call: &'a ToolUse) -> BoxFuture<'a, Decision> {
        Box::pin(async move { self.objection(call).await.map_or(Decision::Pass, Decision::Deny) })
    }
}

impl Approvals<'_> {
    async fn objection(&self, call: &ToolUse) -> Option<String> {
        let access = match self.caution(call).await {
            Some(why) => {
                let text = format!("{why}, which needs an approval each time");
                self.attempt.reporter.emit(Kind::Notice { text });
                Access::Sensitive { tool: call.tool.clone(), args: call.args.clone() }
            }
            None => self.access(call).filter(|_| !self.is_allowed(call))?,
        };
        let Some(intercom) = self.attempt.intercom() else {
            let mut why = String::from("this needs an approval, and nobody is here to give one.");
            let target = call.tool.clone();
            let allow =
                matches!(access, Access::Tool { .. }).then(|| format!("--allow-tool {target}"));
            why.extend(allow.iter().map(|flag| format!(" The user can allow it with {flag}")));
            self.attempt.reporter.emit(Kind::Denied(Denied { what: Wall::Tool, target, allow }));
            return Some(why);
        };
        let approved = intercom.approve(access).await;
        (!approved).then(|| "the user did not approve this. Do not try it another way.".into())
    }

    async fn caution(&self, call: &ToolUse) -> Option<String> {
        let toolboxes = &self.attempt.site.resolver.kit.toolboxes;
        for toolbox in toolboxes.iter().filter(|_| call.effect == Effect::Outside) {
            if let Some(why) = toolbox.caution(call).await {
                return Some(why);
            }
        }
        None
    }

    fn is_allowed(&self, call: &ToolUse) -> bool {
        let covers = |rule: &String| names(rule, &call.tool);
        call.effect == Effect::Outside && self.attempt.settings.allow_tool().0.iter().any(covers)
    }

    /// What has to be approved, if anything.
    fn access(&self, call: &ToolUse) -> Option<Access> {
        let (tool, args) = (|| call.tool.clone(), || call.args.clone());
        match call.effect {
            Effect::ReadOnly => self.hidden_file(call).map(Access::File),
            Effect::Confined => {
                self.asks_at_each_step().then(|| Access::Step { tool: tool(), args: args() })
            }
            Effect::Outside => Some(Access::Tool { tool: tool(), args: args() }),
        }
    }

    pub(super) fn asks_at_each_step(&self) -> bool {
        let live = self.attempt.intercom().map(|intercom| intercom.oversight());
        live.unwrap_or_else(|| self.attempt.settings.hitl()) == Oversight::Always
    }

    /// The hidden file that a call wants to read, if there is someone who could let it.
    pub(super) fn hidden_file(&self, call: &ToolUse) -> Option<PathBuf> {
        let path = call.args["path"].as_str().filter(|_| call.tool == Tool::ReadFile.name())?;
        let path = self.attempt.site.project().join(path);
        self.attempt.intercom().and(self.hidden.iter().find(|hidden| **hidden == path).cloned())
    }
}

/// The user approved this very file, and not one that it links to.
pub(super) fn reveal(file: &Path) -> Result<String, String> {
    if !(file.is_file() && file.canonicalize().is_ok_and(|real| real == file)) {
        return Err("It is not a plain file.".into());
    }
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|it| it.take(MAX_OUTPUT as u64).read_to_end(&mut bytes));
    read.map(|_| String::from_utf8_lossy(&bytes).into()).map_err(|error| error.to_string())
}
