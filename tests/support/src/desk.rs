//! A scripted MCP server. It lives in the test, and is reached over HTTP or through a relay on stdio.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::model::http::{self, Message, Response};

/// Its tools are `shout` and `docs.find`, which are read-only, `stamp`, `crash`, which hangs up,
/// and `learn`, which adds `learnt`. Each list has two pages, and the second points at itself.
#[derive(Clone)]
pub struct Desk {
    stdio: u16,
    shared: Arc<Shared>,
}

struct Shared {
    origin: String,
    capabilities: Value,
    is_stateless: bool,
    heard: Mutex<Vec<String>>,
    /// If there is one, each request over HTTP needs it.
    token: Mutex<Option<String>>,
}

impl Desk {
    /// `declares` are among `tools`, `resources` and `prompts`.
    pub fn start(declares: &[&str]) -> Self {
        Self::new(declares, false)
    }

    /// It speaks only the protocol's version 2026-07-28, which has no `initialize`.
    pub fn stateless() -> Self {
        Self::new(&["tools"], true)
    }

    fn new(declares: &[&str], is_stateless: bool) -> Self {
        let [stdio, web] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let shared = Arc::new(Shared {
            origin: format!("http://{}", web.local_addr().unwrap()),
            capabilities: declares.iter().map(|&name| (name, json!({}))).collect(),
            is_stateless,
            heard: Mutex::default(),
            token: Mutex::default(),
        });
        let desk = Self { stdio: stdio.local_addr().unwrap().port(), shared };
        desk.accept(stdio, Shared::speak_lines);
        desk.accept(web, Shared::speak_http);
        desk
    }

    /// An entry for `mcpServers`, whose process runs the shell command `first` and then relays.
    pub fn on_stdio(&self, first: &str) -> Value {
        let relay = format!("exec 3<>/dev/tcp/127.0.0.1/{}; cat <&0 >&3 & cat <&3", self.stdio);
        json!({"command": "bash", "args": ["-c", format!("{first}\n{relay}")]})
    }

    pub fn on_http(&self) -> Value {
        json!({"type": "http", "url": format!("{}/mcp", self.shared.origin)})
    }

    /// From now on no other token is good. Its OAuth provider hands out this one.
    pub fn require_token(&self, token: &str) {
        *self.shared.token.lock().unwrap() = Some(token.into());
    }

    /// Each `initialize`, tool's name and OAuth grant so far.
    pub fn heard(&self) -> Vec<String> {
        self.shared.heard.lock().unwrap().clone()
    }

    fn accept(&self, listener: TcpListener, speak: fn(&Shared, TcpStream) -> io::Result<()>) {
        let shared = self.shared.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || speak(&shared, stream));
            }
        });
    }
}

impl Shared {
    fn speak_lines(&self, stream: TcpStream) -> io::Result<()> {
        for line in BufReader::new(&stream).lines() {
            for message in self.answer(&serde_json::from_str(&line?)?)? {
                (&stream).write_all(format!("stray output\n{message}\n").as_bytes())?;
            }
        }
        Ok(())
    }

    fn speak_http(&self, stream: TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(&stream);
        loop {
            self.respond(&http::read(&mut reader)?)?.send(&stream)?;
        }
    }

    fn respond(&self, request: &Message) -> io::Result<Response> {
        let json = |status, body: Value| Response::json(status, vec![body.to_string().into()]);
        let (origin, token) = (&self.origin, self.token.lock().unwrap().clone());
        let bearer = request.headers.get("authorization").and_then(|it| it.strip_prefix("Bearer "));
        Ok(match request.path.as_str() {
            "/mcp" if token.is_some() && bearer != token.as_deref() => {
                let mut refusal = json(401, json!({}));
                refusal.headers.insert("www-authenticate".into(), "Bearer".into());
                refusal
            }
            "/mcp" if request.body.is_empty() => json(405, json!({})),
            "/mcp" => match self.answer(&serde_json::from_slice(&request.body)?)?.pop() {
                Some(answer) => json(200, answer),
                None => Response::json(202, Vec::new()),
            },
            "/.well-known/oauth-protected-resource/mcp" => json(
                200,
                json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}),
            ),
            "/.well-known/oauth-authorization-server" => json(
                200,
                json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"),
                    "response_types_supported": ["code"],
                    "code_challenge_methods_supported": ["S256"],
                }),
            ),
            "/register" => {
                let mut client: Value = serde_json::from_slice(&request.body)?;
                client["client_id"] = "client".into();
                json(201, client)
            }
            "/token" => {
                let form = String::from_utf8_lossy(&request.body);
                let grant = form.split('&').find_map(|pair| pair.strip_prefix("grant_type="));
                self.note(grant.unwrap_or_default());
                json(
                    200,
                    json!({"access_token": token, "token_type": "bearer", "refresh_token": "again"}),
                )
            }
            _ => Response::json(404, Vec::new()),
        })
    }

    /// An error hangs up.
    fn answer(&self, request: &Value) -> io::Result<Vec<Value>> {
        let (params, mut messages) = (&request["params"], Vec::new());
        let page = |list: &str, first: Value, second: Value| {
            let items = if params["cursor"].is_null() { first } else { second };
            json!({list: items, "nextCursor": "again"})
        };
        let name = params["name"].as_str().unwrap_or_default();
        let word = params["arguments"]["word"].as_str().unwrap_or_default();
        let result = match request["method"].as_str().unwrap_or_default() {
            _ if request["id"].is_null() => return Ok(messages),
            "server/discover" if self.is_stateless => json!({
                "resultType": "complete",
                "supportedVersions": ["2026-07-28"],
                "capabilities": self.capabilities,
                "ttlMs": 0,
                "cacheScope": "private",
            }),
            "initialize" if !self.is_stateless => {
                self.note("initialize");
                let info = json!({"name": "desk", "version": "1"});
                json!({"protocolVersion": "2025-06-18", "capabilities": self.capabilities, "serverInfo": info})
            }
            "tools/list" => {
                let learnt =
                    self.heard.lock().unwrap().contains(&"learn".into()).then_some("learnt");
                if learnt.is_some() && !params["cursor"].is_null() {
                    self.note("listed again");
                }
                let safe = ["shout", "docs.find", "learn"].into_iter().chain(learnt);
                let safe = safe.map(|name| tool(name, true)).collect();
                page("tools", json!([tool("stamp", false), tool("crash", false)]), safe)
            }
            "tools/call" => {
                self.note(name);
                match name {
                    "crash" => return Err(io::ErrorKind::ConnectionAborted.into()),
                    "learn" => messages.push(
                        json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}),
                    ),
                    _ => {}
                }
                json!({"content": [{"type": "text", "text": word.to_uppercase()}]})
            }
            "resources/list" => {
                let notes = |name| json!([{"uri": format!("note://{name}"), "name": name}]);
                page("resources", notes("one"), notes("two"))
            }
            "resources/read" => {
                json!({"contents": [{"uri": params["uri"], "text": format!("Text of {}", params["uri"])}]})
            }
            "prompts/list" => {
                page("prompts", json!([{"name": "greet"}]), json!([{"name": "part"}]))
            }
            "prompts/get" => {
                json!({"messages": [{"role": "user", "content": {"type": "text", "text": format!("Hello, {word}.")}}]})
            }
            _ => {
                let error = json!({"code": -32601, "message": "no such method"});
                return Ok(vec![json!({"jsonrpc": "2.0", "id": request["id"], "error": error})]);
            }
        };
        messages.push(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
        Ok(messages)
    }

    fn note(&self, what: &str) {
        self.heard.lock().unwrap().push(what.into());
    }
}

fn tool(name: &str, read_only: bool) -> Value {
    let schema = json!({"type": "object", "properties": {"word": {"type": "string"}}});
    json!({"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": read_only}})
}
