//! The foreign agents that ganger knows, and what an adapter is told in order to start one.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::config::{Inherit, WorkerProtocol};
use crate::value::Wire;

/// The part of an assignment that makes ganger's worker an adapter for a foreign agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    pub kind: AgentKind,
    /// The program and its first arguments. The adapter adds the rest.
    pub command: Vec<String>,
    pub access: Access,
    /// ganger's sandbox is on, so the agent's own is turned off.
    pub confined: bool,
    pub inherited: Inherited,
    /// A read-only folder to stand for [`COMPILE_CACHE`].
    pub compile_cache: Option<PathBuf>,
}

/// Where in the temporary folder Node keeps compiled modules.
pub const COMPILE_CACHE: &str = "node-compile-cache";

/// Each has an adapter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    Pi,
    Codex,
    Claude,
    Opencode,
    /// Any other agent that speaks the Agent Client Protocol.
    Acp,
}

/// How an agent reaches its model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    Gateway(Gateway),
    Login(Login),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gateway {
    /// As seen from inside the sandbox, with its `/v1`.
    pub url: String,
    /// Good for this attempt alone.
    pub token: String,
    pub wire: Wire,
    /// The model's id, without its provider.
    pub model: String,
    pub context_window: u64,
    pub output_limit: u64,
    pub images: bool,
}

/// The user's own subscription, which goes past the gateway.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Login {
    /// In the form of the agent's own login file, with no means to renew them.
    pub credentials: Map<String, Value>,
    /// In the agent's own words. With none, the agent chooses.
    pub model: Option<String>,
}

/// The parts of the user's own set-up that an agent is given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Inherited {
    /// The agent's settings file, less the keys that may hold a secret.
    pub settings: Map<String, Value>,
    /// Readable files and folders, to appear under their own names in its config folder.
    pub paths: Vec<PathBuf>,
    pub extensions: bool,
}

/// An agent that can be named as a worker with no configuration.
#[derive(Debug)]
pub struct Known {
    /// Of the worker, and of its program.
    pub name: &'static str,
    pub kind: AgentKind,
    pub protocol: WorkerProtocol,
    pub wires: &'static [Wire],
    pub install: &'static str,
    /// Where the user's set-up of it lies. The names below are relative to this.
    pub config: Folder,
    /// The first that exists is read.
    pub settings_files: &'static [&'static str],
    /// Settings that may hold a secret or name another provider.
    pub withheld: &'static [&'static str],
    pub inheritable: &'static [(Inherit, &'static [&'static str])],
    pub login: LoginFile,
}

/// `$variable/under`, or `~/default/under` where the variable is not set.
#[derive(Debug, Clone, Copy)]
pub struct Folder {
    pub variable: &'static str,
    pub default: &'static str,
    pub under: &'static str,
}

#[derive(Debug)]
pub struct LoginFile {
    pub folder: Folder,
    pub name: &'static str,
    /// The entries that are passed in, and the hosts that each needs.
    pub entries: &'static [(&'static str, &'static [&'static str])],
}

pub const EVERY_WIRE: &[Wire] = &[Wire::Chat, Wire::Messages, Wire::Responses];

const ANTHROPIC: &[&str] = &["api.anthropic.com"];
const CHATGPT: &[&str] = &["chatgpt.com"];
const OPENAI: &[&str] = &["chatgpt.com", "api.openai.com"];

const PI: Folder = Folder { variable: "PI_CODING_AGENT_DIR", default: ".pi/agent", under: "" };
const CODEX: Folder = Folder { variable: "CODEX_HOME", default: ".codex", under: "" };
const CLAUDE: Folder = Folder { variable: "CLAUDE_CONFIG_DIR", default: ".claude", under: "" };

pub const KNOWN: &[Known] = &[
    Known {
        name: "pi",
        kind: AgentKind::Pi,
        protocol: WorkerProtocol::Pi,
        wires: EVERY_WIRE,
        install: "npm install -g @earendil-works/pi-coding-agent",
        config: PI,
        settings_files: &["settings.json"],
        withheld: &["httpProxy", "sessionDir"],
        inheritable: &[
            (Inherit::Settings, &["AGENTS.md", "SYSTEM.md", "APPEND_SYSTEM.md"]),
            (Inherit::Extensions, &["extensions", "git", "npm"]),
            (Inherit::Skills, &["skills", "prompts"]),
        ],
        login: LoginFile {
            folder: PI,
            name: "auth.json",
            entries: &[("anthropic", ANTHROPIC), ("openai", OPENAI), ("openai-codex", CHATGPT)],
        },
    },
    Known {
        name: "codex",
        kind: AgentKind::Codex,
        protocol: WorkerProtocol::Codex,
        wires: &[Wire::Responses],
        install: "npm install -g @openai/codex",
        config: CODEX,
        settings_files: &["config.toml"],
        withheld: &[
            "mcp_servers",
            "model_provider",
            "model_providers",
            "otel",
            "profile",
            "profiles",
            "shell_environment_policy",
        ],
        inheritable: &[
            (Inherit::Settings, &["AGENTS.md", "rules"]),
            (Inherit::Extensions, &["plugins"]),
            (Inherit::Skills, &["skills", "prompts"]),
        ],
        login: LoginFile {
            folder: CODEX,
            name: "auth.json",
            entries: &[("tokens", CHATGPT), ("auth_mode", &[]), ("last_refresh", &[])],
        },
    },
    Known {
        name: "claude",
        kind: AgentKind::Claude,
        protocol: WorkerProtocol::Claude,
        wires: &[Wire::Messages],
        install: "npm install -g @anthropic-ai/claude-code",
        config: CLAUDE,
        settings_files: &["settings.json"],
        withheld: &["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "env"],
        inheritable: &[
            (Inherit::Settings, &["CLAUDE.md", "rules"]),
            (Inherit::Extensions, &["agents", "plugins"]),
            (Inherit::Skills, &["skills", "commands"]),
        ],
        login: LoginFile {
            folder: CLAUDE,
            name: ".credentials.json",
            entries: &[("claudeAiOauth", ANTHROPIC)],
        },
    },
    Known {
        name: "opencode",
        kind: AgentKind::Opencode,
        protocol: WorkerProtocol::Acp,
        wires: EVERY_WIRE,
        install: "npm install -g opencode-ai",
        config: Folder { variable: "XDG_CONFIG_HOME", default: ".config", under: "opencode" },
        settings_files: &["opencode.jsonc", "opencode.json"],
        withheld: &["disabled_providers", "enabled_providers", "mcp", "provider"],
        inheritable: &[
            (Inherit::Settings, &["AGENTS.md"]),
            (Inherit::Extensions, &["agents", "node_modules", "plugins", "tools"]),
            (Inherit::Skills, &["skills", "commands"]),
        ],
        login: LoginFile {
            folder: Folder {
                variable: "XDG_DATA_HOME",
                default: ".local/share",
                under: "opencode",
            },
            name: "auth.json",
            entries: &[("anthropic", ANTHROPIC), ("openai", OPENAI)],
        },
    },
];
