//! The floor: a client that sends ganger's requests and runs the commands in bash, as ganger does,
//! with no sandbox, no journal and no check. It understands only the scripted server.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

/// The first argument with which the probe starts itself as this client.
pub(crate) const ROLE: &str = "--bare-client";

/// `opening` is a file that holds the body of ganger's first request.
pub(crate) fn converse(address: &str, opening: &str) -> io::Result<()> {
    let mut rest: Value = serde_json::from_slice(&fs::read(opening)?)?;
    let mut messages = rest.as_object_mut().unwrap().remove("messages").unwrap().to_string();
    messages.pop();
    let rest = rest.to_string().split_off(1);
    let stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(&stream);
    loop {
        let body = format!(r#"{{"messages":{messages}],{rest}"#);
        let head = "POST /v1/chat/completions HTTP/1.1\r\ncontent-length";
        (&stream).write_all(format!("{head}: {}\r\n\r\n{body}", body.len()).as_bytes())?;
        let Some(call) = read_call(&mut reader)? else { return Ok(()) };
        let arguments: Value =
            serde_json::from_str(call["function"]["arguments"].as_str().unwrap())?;
        let ran =
            Command::new("bash").args(["-c", arguments["command"].as_str().unwrap()]).output()?;
        let output = String::from_utf8_lossy(&ran.stdout);
        let result = json!({"role": "tool", "tool_call_id": call["id"], "content": output});
        messages += &format!(",{},{result}", json!({"role": "assistant", "tool_calls": [call]}));
    }
}

/// Reads a response to its last chunk. The scripted server sends each event as one chunk.
fn read_call(reader: &mut impl BufRead) -> io::Result<Option<Value>> {
    let (mut call, mut arguments) = (None, String::new());
    for line in reader.lines() {
        let line = line?;
        if line == "0" {
            break;
        }
        let Some(event) = line.strip_prefix("data: ").filter(|data| *data != "[DONE]") else {
            continue;
        };
        if let Some(delta) = event.parse::<Value>()?.pointer("/choices/0/delta/tool_calls/0") {
            arguments += delta["function"]["arguments"].as_str().unwrap_or_default();
            call.get_or_insert_with(|| delta.clone());
        }
    }
    Ok(call.map(|mut call| {
        call["function"]["arguments"] = arguments.into();
        call
    }))
}
