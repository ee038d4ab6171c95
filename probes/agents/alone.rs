//! Each agent as a user would run it from a script, with no ganger and straight to the model.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ganger_testkit::*;
use nix::sys::signal::killpg;
use nix::unistd::Pid;

pub(crate) struct Ending {
    /// `None` if it had to be killed.
    pub(crate) status: Option<i32>,
    pub(crate) events: Vec<Value>,
}

pub(crate) fn run(peer: Peer, project: &Project, model: &Model, patience: Duration) -> Ending {
    let mut command = configured(peer, project, model);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.process_group(0).spawn().unwrap();
    let (group, (done, waiting)) = (Pid::from_raw(child.id().cast_signed()), mpsc::channel::<()>());
    let watchdog = thread::spawn(move || {
        waiting.recv_timeout(patience).is_err() && killpg(group, Signal::SIGKILL).is_ok()
    });

    let mut input = child.stdin.take();
    let mut send = |text: Option<String>| match text {
        Some(text) => drop(input.as_mut().map(|input| writeln!(input, "{text}"))),
        None => input = None,
    };
    if peer == Peer::OPENCODE {
        send(Some(request("initialize", json!({"protocolVersion": 1}))));
    } else {
        [Some(PROMPT.into()), None].into_iter().for_each(&mut send);
    }
    let mut events = Vec::new();
    for line in BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok) {
        let Ok(event) = serde_json::from_str::<Value>(&line) else { continue };
        if event["jsonrpc"].is_string() && event["id"].is_string() {
            send(next_request(&event, project));
        }
        events.push(event);
    }
    let status = child.wait().unwrap().code();
    done.send(()).ok();
    Ending { status: status.filter(|_| !watchdog.join().unwrap()), events }
}

/// What an ACP client sends after this response.
fn next_request(response: &Value, project: &Project) -> Option<String> {
    let (session, prompt) =
        (&response["result"]["sessionId"], json!([{"type": "text", "text": PROMPT}]));
    match response["id"].as_str()? {
        "initialize" => {
            Some(request("session/new", json!({"cwd": project.path(""), "mcpServers": []})))
        }
        "session/new" => {
            Some(request("session/prompt", json!({"sessionId": session, "prompt": prompt})))
        }
        _ => None,
    }
}

fn request(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).to_string()
}

/// As under ganger, it saves its session, and its retries and its traffic to other hosts are off.
fn configured(peer: Peer, project: &Project, model: &Model) -> Command {
    let (url, home) = (model.url(), &project.home);
    let mut command = project.program(peer.program);
    let flags = match peer.program {
        "pi" => {
            let provider = json!({"baseUrl": url, "api": "openai-completions", "apiKey": KEY, "models": [{"id": "scripted"}]});
            home.write(
                ".pi/agent/models.json",
                json!({"providers": {"local": provider}}).to_string(),
            );
            home.write(
                ".pi/agent/settings.json",
                r#"{"retry": {"enabled": false, "provider": {"maxRetries": 0}}}"#,
            );
            "--offline --no-extensions --model local/scripted --mode json -p"
        }
        "codex" => {
            let config = format!(
                "model = 'scripted'\nmodel_provider = 'local'\nallow_login_shell = false\n\
                 [analytics]\nenabled = false\n[features]\napps = false\nplugins = false\nunbounded_connection_retries = false\n\
                 [model_providers.local]\nname = 'local'\nbase_url = '{url}'\n\
                 env_key = 'GANGER_API_KEY'\nrequest_max_retries = 0\nstream_max_retries = 0\n"
            );
            home.write(".codex/config.toml", config);
            "exec --json -s danger-full-access -"
        }
        "claude" => {
            command
                .env("ANTHROPIC_BASE_URL", url.trim_end_matches("/v1"))
                .env("ANTHROPIC_API_KEY", KEY);
            command
                .env("CLAUDE_CODE_MAX_RETRIES", "0")
                .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
            "-p --output-format stream-json --verbose --model scripted \
             --permission-mode bypassPermissions"
        }
        _ => {
            let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url, "apiKey": KEY}, "models": {"scripted": {}}});
            let config = json!({"model": "local/scripted", "snapshot": false, "permission": "allow", "provider": {"local": provider}});
            home.write(".config/opencode/opencode.json", config.to_string());
            command.env("OPENCODE_DISABLE_MODELS_FETCH", "1");
            "acp --pure"
        }
    };
    command.args(flags.split_whitespace());
    command
}
