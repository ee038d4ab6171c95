//! An agent's side of the gateway's HTTP face.

use ganger_models::Session;
use ganger_testkit::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::task::JoinHandle;

pub(crate) async fn send(
    session: &Session,
    token: &str,
    target: &str,
    body: &Value,
) -> (DuplexStream, JoinHandle<()>) {
    let (mut agent, gateway) = duplex(1 << 20);
    let (session, body) = (session.clone(), body.to_string());
    let serving = tokio::spawn(async move { session.serve(gateway).await });
    // HTTP/1.0 gets its answer without chunks.
    let head = format!("{target} HTTP/1.0\r\nAuthorization: Bearer {token}\r\nCookie: AGENTS-OWN");
    let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    agent.write_all(request.as_bytes()).await.unwrap();
    (agent, serving)
}

pub(crate) async fn exchange(
    session: &Session,
    token: &str,
    target: &str,
    body: &Value,
) -> (u16, String) {
    let mut answer = String::new();
    send(session, token, target, body).await.0.read_to_string(&mut answer).await.unwrap();
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
}

pub(crate) fn target(wire: &str) -> String {
    format!("POST /v1/{}?beta=true", wire.replace("chat", "chat/completions"))
}

/// A streamed request that offers a tool, with `more` on top.
pub(crate) fn request(wire: &str, more: Value) -> Value {
    let history = if wire == "responses" { "input" } else { "messages" };
    let mut body = json!({
        "model": "m", "stream": true, history: [{"role": "user", "content": "Hi."}],
        "tools": [{"type": "function", "name": "ls"}],
    });
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

pub(crate) async fn post(session: &Session, wire: &str, more: Value) -> (u16, String) {
    exchange(session, session.token(), &target(wire), &request(wire, more)).await
}
