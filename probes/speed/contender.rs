//! How to set each agent to work against a scripted model. Each has a project and a home folder of
//! its own, a dummy key, and the flags under which it is fastest.

use std::env;
use std::process::Command;

use ganger_testkit::{KEY, Model, Peer, Project, Reply, Request, call, json, project};

use crate::bare;

pub(crate) const PEERS: [Peer; 3] = [Peer::PI, Peer::CODEX, Peer::CLAUDE];

pub(crate) const CLAUDE_FLAGS: &str = "--bare --no-session-persistence --allowedTools=Bash -p";
const PI_FLAGS: &str = "--offline --no-session --no-extensions --model scripted/scripted -p";
const CODEX_FLAGS: &str = "exec --ephemeral --sandbox danger-full-access";

/// With analytics or plugins on, codex would spend seconds waiting for a network that is not there.
const CODEX_CONFIG: &str = "
model = 'scripted'
model_provider = 'scripted'
model_providers.scripted = { name = 'scripted', base_url = 'URL', wire_api = 'responses' }
analytics.enabled = false
features.plugins = false
";

const PROMPT: &str = "Run the commands.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Ganger,
    Bare,
    Peer(Peer),
}

pub(crate) struct Contender {
    pub(crate) kind: Kind,
    pub(crate) project: Project,
}

impl Contender {
    /// ganger, the bare client, and then the peers that are installed.
    pub(crate) fn all() -> Vec<Self> {
        let peers = PEERS.into_iter().filter(|peer| peer.is_installed()).map(Kind::Peer);
        [Kind::Ganger, Kind::Bare].into_iter().chain(peers).map(Self::new).collect()
    }

    pub(crate) fn new(kind: Kind) -> Self {
        let project = project!();
        match kind {
            Kind::Ganger => {}
            Kind::Bare => {
                let model = project.agent([]);
                project.ganger(&["-p", PROMPT]).ok();
                project.outside.write("request.json", model.requests()[0].body.to_string());
            }
            Kind::Peer(peer) => {
                project.add_peer(peer).set_env("TMPDIR", &project.outside.path(""));
            }
        }
        Self { kind, project }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.kind {
            Kind::Ganger => "ganger",
            Kind::Bare => "bare client",
            Kind::Peer(peer) => peer.program,
        }
    }

    /// What starts this many agents at once: one plan for ganger, and a process each for the rest.
    pub(crate) fn agents(&self, count: usize, model: &Model) -> Vec<Command> {
        self.point_at(model);
        if self.kind == Kind::Ganger && count > 1 {
            let task = |n| json!({"id": format!("agent-{n}"), "prompt": PROMPT});
            let plan = json!({"jobs": count, "tasks": Vec::from_iter((0..count).map(task))});
            let file = self.project.outside.write("plan.json", plan.to_string());
            return vec![self.project.command(&["run", &file])];
        }
        (0..count).map(|_| self.agent(model)).collect()
    }

    fn agent(&self, model: &Model) -> Command {
        let project = &self.project;
        let (mut command, flags) = match self.kind {
            Kind::Ganger => (project.command(&[]), "-p"),
            Kind::Peer(Peer::PI) => (project.program("pi"), PI_FLAGS),
            Kind::Peer(Peer::CODEX) => (project.program("codex"), CODEX_FLAGS),
            Kind::Peer(_) => (project.program("claude"), CLAUDE_FLAGS),
            Kind::Bare => {
                let mut client = project.program(env::current_exe().unwrap());
                let address = format!("127.0.0.1:{}", model.port());
                client.args([bare::ROLE, &address, &project.outside.path("request.json")]);
                return client;
            }
        };
        command.args(flags.split(' ')).arg(PROMPT);
        command
    }

    pub(crate) fn point_at(&self, model: &Model) {
        let (project, url) = (&self.project, model.url());
        match self.kind {
            Kind::Ganger | Kind::Bare => {
                project.use_model(model);
            }
            Kind::Peer(Peer::PI) => {
                let models = json!({"providers": {"scripted": {
                    "baseUrl": url, "api": "openai-completions", "apiKey": KEY,
                    "models": [{"id": "scripted"}],
                }}});
                project.home.write(".pi/agent/models.json", models.to_string());
            }
            Kind::Peer(Peer::CODEX) => {
                project.home.write(".codex/config.toml", CODEX_CONFIG.replace("URL", &url));
            }
            Kind::Peer(_) => {
                project.set_env("ANTHROPIC_BASE_URL", url.trim_end_matches("/v1"));
                project.set_env("ANTHROPIC_API_KEY", KEY);
                project.set_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
            }
        }
    }
}

/// A call of the shell tool of whichever agent asked. `None` for a request on the side, such as one
/// for a title.
pub(crate) fn shell_call(request: &Request, command: &str) -> Option<Reply> {
    let known = [
        ("execute_command", json!({"command": command})),
        ("bash", json!({"command": command})),
        ("Bash", json!({"command": command})),
        ("exec_command", json!({"cmd": command, "login": false})),
    ];
    known.into_iter().find(|(tool, _)| request.offers(tool)).map(|(tool, args)| call(tool, args))
}
