//! A client of `ganger mcp serve`, on its standard input and output.

use std::io::{PipeWriter, Write, pipe};

use ganger_testkit::*;

pub(super) struct Client {
    pub(super) server: Run,
    pub(super) input: PipeWriter,
    requests: u32,
}

impl Client {
    pub(super) fn start(project: &Project) -> Self {
        let (reader, input) = pipe().unwrap();
        let server = project.spawn(project.command(&["mcp", "serve"]).stdin(reader));
        let mut client = Self { server, input, requests: 0 };
        let about = json!({"name": "test", "version": "1"});
        client.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}),
        );
        writeln!(
            client.input,
            "{}",
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
        )
        .unwrap();
        client
    }

    pub(super) fn send(&mut self, method: &str, params: Value) {
        self.requests += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params});
        writeln!(self.input, "{request}").unwrap();
    }

    pub(super) fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.server.event(json!({"id": self.requests})).0["result"].take()
    }

    #[track_caller]
    pub(super) fn call(&mut self, tool: &str, arguments: Value, ok: bool) -> String {
        let result = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(result["isError"], !ok, "{result}");
        result["content"][0]["text"].as_str().unwrap().into()
    }
}
