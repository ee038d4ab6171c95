//! An agent's private config folder, which holds all that it knows of the user and the model.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::{env, io};

use ganger_protocol::agent::{Access, Agent, Gateway};
use ganger_protocol::value::Wire;
use serde_json::Value;
use tempfile::TempDir;

pub(super) struct Setup<'a> {
    pub(super) agent: &'a Agent,
    folder: TempDir,
    pub(super) read_only: bool,
    /// The agent has run before in this attempt, and is to go on with that conversation.
    pub(super) resume: bool,
}

impl<'a> Setup<'a> {
    pub(super) fn new(agent: &'a Agent, read_only: bool) -> io::Result<Self> {
        // codex wants its folder outside the temporary one. With no sandbox, the home folder is
        // the user's real one, and nothing else clears up.
        let parent = env::home_dir().filter(|_| agent.confined).unwrap_or_else(env::temp_dir);
        let mut folder = tempfile::Builder::new();
        folder.prefix(".ganger-agent-").permissions(Permissions::from_mode(0o700));
        let folder = folder.disable_cleanup(agent.confined).tempdir_in(parent)?;
        for path in &agent.inherited.paths {
            symlink(path, folder.path().join(path.file_name().unwrap_or_default()))?;
        }
        Ok(Self { agent, folder, read_only, resume: false })
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn command(&self) -> io::Result<Command> {
        let Some((program, args)) = self.agent.command.split_first() else {
            return Err(io::Error::other("the agent has no command"));
        };
        let mut command = Command::new(program);
        command.args(args);
        Ok(command)
    }

    pub(super) fn write(&self, name: &str, content: impl ToString) -> io::Result<()> {
        fs::write(self.folder().join(name), content.to_string())
    }

    /// The user's inherited settings, with ours on top.
    pub(super) fn settings(&self, ours: impl IntoIterator<Item = Value>) -> Value {
        let mut settings = self.agent.inherited.settings.clone().into();
        ours.into_iter().for_each(|ours| overlay(&mut settings, ours));
        settings
    }

    /// The model that the agent is to ask for, unless the choice is its own.
    pub(super) fn model(&self) -> Option<&str> {
        match &self.agent.access {
            Access::Gateway(gateway) => Some(&gateway.model),
            Access::Login(login) => login.model.as_deref(),
        }
    }
}

fn overlay(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, top) => *base = top,
    }
}

/// The gateway's URL as each vendor's own client takes it: Anthropic's adds `/v1` by itself.
pub(super) fn client_url(gateway: &Gateway) -> &str {
    match gateway.wire {
        Wire::Messages => gateway.url.trim_end_matches("/v1"),
        Wire::Chat | Wire::Responses => &gateway.url,
    }
}

/// The variables by which the vendors' own clients find the gateway.
pub(super) fn client_variables(gateway: &Gateway) -> [(String, &str); 3] {
    let vendor = if gateway.wire == Wire::Messages { "ANTHROPIC" } else { "OPENAI" };
    [("BASE_URL", client_url(gateway)), ("API_KEY", &gateway.token), ("MODEL", &gateway.model)]
        .map(|(name, value)| (format!("{vendor}_{name}"), value))
}
