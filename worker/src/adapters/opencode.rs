//! opencode, which speaks ACP and needs only its config.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use ganger_protocol::agent::{Access, Gateway};
use ganger_protocol::value::Wire;
use serde_json::{Value, json};

use super::Setup;

const SWITCHED_ON: [&str; 3] = [
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_MODELS_FETCH",
];

pub(super) fn prepare(setup: &Setup, command: &mut Command) -> io::Result<()> {
    let access = match &setup.agent.access {
        Access::Gateway(gateway) => Some(provider(gateway)),
        Access::Login(login) => {
            command.env("OPENCODE_AUTH_CONTENT", json!(login.credentials).to_string());
            login.model.as_ref().map(|model| json!({ "model": model }))
        }
    };
    // A snapshot is a copy of the project in git, which the view makes needless.
    let ours = json!({ "share": "disabled", "snapshot": false, "agent": { "title": { "disable": true } } });
    let read_only = json!({ "permission": { "edit": "deny", "bash": "deny" } });
    let layers = [Some(ours), access, setup.read_only.then_some(read_only)];
    // This folder's config outranks the project's own.
    setup.write("opencode.json", setup.settings(layers.into_iter().flatten()))?;
    command.env("OPENCODE_CONFIG_DIR", setup.folder()).envs(SWITCHED_ON.map(|name| (name, "1")));
    let usual = std::env::home_dir().filter(|_| setup.agent.confined);
    let usual = usual.map(|home| home.join(".config/opencode"));
    for folder in [setup.folder()].into_iter().chain(usual.as_deref()) {
        // Where this fails, the download is merely denied.
        forestall_download(folder).ok();
    }
    if !setup.agent.command.iter().any(|word| word == "acp") {
        command.arg("acp");
    }
    command.args((!setup.agent.inherited.extensions).then_some("--pure"));
    Ok(())
}

/// At each start it fetches its plugin kit into every config folder, unless that seems done.
fn forestall_download(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.join("node_modules"))?;
    let lock = json!({ "packages": { "": { "dependencies": { "@opencode-ai/plugin": "*" } } } });
    write!(File::create_new(folder.join("package-lock.json"))?, "{lock}")
}

fn provider(gateway: &Gateway) -> Value {
    let client = match gateway.wire {
        Wire::Chat => "@ai-sdk/openai-compatible",
        Wire::Messages => "@ai-sdk/anthropic",
        Wire::Responses => "@ai-sdk/openai",
    };
    let model = format!("ganger/{}", gateway.model);
    let limit = json!({ "context": gateway.context_window, "output": gateway.output_limit });
    let options = json!({
        "baseURL": gateway.url,
        "apiKey": gateway.token,
        // The gateway times each call, and may first wait out a rate limit or a spent quota.
        "headerTimeout": i32::MAX,
        "chunkTimeout": i32::MAX,
    });
    json!({
        "model": model,
        "small_model": model,
        "enabled_providers": ["ganger"],
        "provider": { "ganger": {
            "npm": client,
            "options": options,
            "models": { &gateway.model: { "limit": limit } },
        }},
    })
}
