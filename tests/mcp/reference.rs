//! The protocol's reference server.

use std::net::TcpListener;

use super::*;

/// By itself it would listen on every interface.
const ON_LOOPBACK: &str = "--import=data:text/javascript,import{Server}from'net';\
    const{listen}=Server.prototype;\
    Server.prototype.listen=function(port,then){return(listen.call(this,port,'127.0.0.1',then))}";

fn try_everything(project: &Project, entry: Value) {
    project.configure(VISION).state.write("mcp.json", file(json!({"all": entry})));
    let model = project.agent([
        call("mcp__all__echo", json!({"message": "中文"})),
        call("mcp__all__get-sum", json!({"a": "one"})),
        call("mcp__all__list_resources", json!({})),
        call("mcp__all__get_prompt", json!({"name": "args-prompt", "arguments": {"city": "Lima"}})),
        call("mcp__all__get-env", json!({})),
        call("mcp__all__get-tiny-image", json!({})),
    ]);

    let prompt = "See @all:demo://resource/dynamic/text/7.";
    let run = project.ganger(&["-p", prompt, "--json", "--allow-tool", "mcp__all__*"]);

    run.ended("unverified");
    let worked = run.events("tool_end").into_iter().map(|end| end.matches(&json!({"ok": true})));
    assert_eq!(Vec::from_iter(worked), [true, false, true, true, true, true]);
    let request = model.last(Role::Worker);
    let told = request.results();
    assert!(model.requests()[0].heard("Resource 7"));
    assert_eq!(told[0], "Echo: 中文");
    assert_contains!(told[2], "architecture.md", "{resourceId}");
    assert_contains!(told[3], "Lima");
    assert_lacks!(told[4], KEY);
    assert_contains!(request.body, "data:image/");
}

#[test]
#[ignore = "needs npm"]
fn it_works_on_stdio() {
    let project = project!();
    project.add_peer(Peer::EVERYTHING);
    try_everything(&project, json!({"command": Peer::EVERYTHING.program}));
}

#[test]
#[ignore = "needs npm"]
fn it_works_over_http() {
    let project = project!();
    project.add_peer(Peer::EVERYTHING);
    let port = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).unwrap().port();
    let mut server = project.program(Peer::EVERYTHING.program);
    server.arg("streamableHttp").env("PORT", port.to_string()).env("NODE_OPTIONS", ON_LOOPBACK);
    let server = project.spawn(&mut server);
    server.wait_until("the server", || server.stderr().contains("listening"));

    try_everything(&project, json!({"url": format!("http://127.0.0.1:{port}/mcp")}));

    assert_eq!(server.stdout().matches("Session initialized").count(), 1);
    server.wait_until("the farewell", || server.stdout().contains("session termination"));
}
