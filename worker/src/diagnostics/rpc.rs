//! JSON-RPC as the Language Server Protocol frames it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

const MAX_MESSAGE: u64 = 16 << 20;
const MAX_HEADER: u64 = 1024;

/// The server is killed when this is dropped.
pub(super) struct Peer {
    child: Child,
    input: ChildStdin,
    messages: Receiver<Value>,
    last_id: u64,
}

impl Peer {
    pub(super) fn new(mut child: Child) -> io::Result<Self> {
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let (heard, messages) = mpsc::sync_channel(1024);
        let peer = Self { child, input, messages, last_id: 0 };
        thread::Builder::new().spawn(move || {
            let mut output = BufReader::new(output);
            while read(&mut output).is_some_and(|message| heard.send(message).is_ok()) {}
        })?;
        Ok(peer)
    }

    pub(super) fn notify(&mut self, method: &str, params: Value) -> io::Result<()> {
        self.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}))
    }

    /// The result, which is null after an error. What else comes meanwhile is dropped.
    pub(super) fn ask(&mut self, method: &str, params: Value, by: Instant) -> io::Result<Value> {
        self.last_id += 1;
        let id = self.last_id;
        self.write(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))?;
        let answer = self.wait_for(by, |message| message["id"] == id)?;
        Ok(answer.ok_or(io::ErrorKind::TimedOut)?["result"].take())
    }

    /// The next notification or answer that is `wanted`, if it comes in time.
    pub(super) fn wait_for(
        &mut self,
        by: Instant,
        wanted: impl Fn(&Value) -> bool,
    ) -> io::Result<Option<Value>> {
        loop {
            match self.messages.recv_timeout(by.saturating_duration_since(Instant::now())) {
                Ok(request) if request["method"].is_string() && !request["id"].is_null() => {
                    self.write(&json!({"jsonrpc": "2.0", "id": request["id"], "result": null}))?;
                }
                Ok(message) if wanted(&message) => return Ok(Some(message)),
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(closed) => return Err(io::Error::other(closed)),
            }
        }
    }

    fn write(&mut self, message: &Value) -> io::Result<()> {
        let body = message.to_string();
        self.input.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

fn read(output: &mut impl BufRead) -> Option<Value> {
    let mut length = None;
    loop {
        let mut header = String::new();
        output.take(MAX_HEADER).read_line(&mut header).ok()?;
        match header.split_once(':') {
            Some(("Content-Length", value)) => length = value.trim().parse().ok(),
            Some(_) => {}
            None => return serde_json::from_reader(output.take(MAX_MESSAGE.min(length?))).ok(),
        }
    }
}
