//! Asking one language server which errors an edit brought in. Every call here blocks.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use url::Url;

use super::Edit;
use super::rpc::Peer;
use super::servers::{self, Kind};
use crate::index::survey;

/// A server that takes longer over one step is given up on.
const PATIENCE: Duration = Duration::from_mins(2);
/// For a server that does not say which version it has checked: the silence that ends its report.
const SETTLING: Duration = Duration::from_millis(700);

#[derive(Clone)]
pub(super) struct Error {
    pub(super) line: u64,
    pub(super) message: String,
}

#[derive(PartialEq)]
enum Manner {
    /// It is asked.
    Pull,
    /// It reports on each version.
    Versioned,
    /// It reports in parts, and not at all if nothing has changed.
    Loose,
}

pub(super) struct Client {
    peer: Peer,
    kind: Kind,
    root: PathBuf,
    manner: Manner,
    version: u64,
    /// The stamp of each of its files when the server was last told of them.
    stamps: HashMap<String, Option<i64>>,
}

impl Client {
    pub(super) fn connect(kind: Kind, server: Child, root: PathBuf) -> io::Result<Self> {
        let (mut peer, stamps) = (Peer::new(server)?, stamps(kind, &root));
        let hello = json!({
            "processId": std::process::id(),
            "rootUri": uri(&root),
            "workspaceFolders": [{"uri": uri(&root), "name": "project"}],
            "initializationOptions": kind.options(),
            "capabilities": {
                "textDocument": {"publishDiagnostics": {"versionSupport": true}},
                "experimental": {"serverStatusNotification": true},
            },
        });
        peer.ask("initialize", hello, Instant::now() + PATIENCE)?;
        peer.notify("initialized", json!({}))?;
        // rust-analyzer publishes only what has changed, and finds nothing until it has loaded.
        let manner = if kind == Kind::Rust { Manner::Pull } else { Manner::Loose };
        if manner == Manner::Pull {
            peer.wait_for(Instant::now() + PATIENCE, |it| it["params"]["quiescent"] == true)?;
        }
        Ok(Self { peer, kind, root, manner, version: 0, stamps })
    }

    /// An error that was there before is known by its message, since its line may have moved.
    pub(super) fn new_errors(&mut self, edit: &Edit) -> io::Result<Vec<Error>> {
        self.tell_of_changed_files()?;
        let uri = uri(&edit.path);
        self.version += 1;
        let document = json!({
            "uri": uri, "languageId": edit.language, "version": self.version, "text": edit.old,
        });
        self.peer.notify("textDocument/didOpen", json!({"textDocument": document}))?;
        let before = self.errors(&edit.path, PATIENCE)?.ok_or(io::ErrorKind::TimedOut)?;

        self.version += 1;
        let change = json!({
            "textDocument": {"uri": uri, "version": self.version},
            "contentChanges": [{"text": edit.new}],
        });
        self.peer.notify("textDocument/didChange", change)?;
        let patience = if self.manner == Manner::Loose { 2 * SETTLING } else { PATIENCE };
        let mut after = self.errors(&edit.path, patience)?.unwrap_or_default();
        // Once closed it is read from the disk, where a command may change it.
        self.peer.notify("textDocument/didClose", json!({"textDocument": {"uri": uri}}))?;

        for old in before {
            let same = after.iter().enumerate().filter(|(_, new)| new.message == old.message);
            if let Some((nearest, _)) = same.min_by_key(|(_, new)| new.line.abs_diff(old.line)) {
                after.remove(nearest);
            }
        }
        Ok(after)
    }

    fn errors(&mut self, path: &Path, patience: Duration) -> io::Result<Option<Vec<Error>>> {
        let deadline = Instant::now() + patience;
        let found = match self.manner {
            Manner::Pull => self.pull(path, deadline)?,
            Manner::Versioned | Manner::Loose => self.await_report(path, deadline)?,
        };
        let error = |found: &Value| {
            let line = found["range"]["start"]["line"].as_u64()? + 1;
            let message = found["message"].as_str()?.to_owned();
            (found["severity"].as_u64().unwrap_or(1) == 1).then_some(Error { line, message })
        };
        Ok(found.as_array().map(|found| found.iter().filter_map(error).collect()))
    }

    fn pull(&mut self, path: &Path, deadline: Instant) -> io::Result<Value> {
        loop {
            let question = json!({"textDocument": {"uri": uri(path)}});
            // A question is cancelled whenever the server takes in a change.
            match self.peer.ask("textDocument/diagnostic", question, deadline)? {
                Value::Null if Instant::now() < deadline => std::thread::sleep(SETTLING / 10),
                answer => return Ok(answer["items"].clone()),
            }
        }
    }

    fn await_report(&mut self, path: &Path, mut deadline: Instant) -> io::Result<Value> {
        let is_about_it = |message: &Value| {
            let about = message["params"]["uri"].as_str().and_then(|uri| Url::parse(uri).ok());
            message["method"] == "textDocument/publishDiagnostics"
                && about.is_some_and(|uri| uri.to_file_path().is_ok_and(|file| file == path))
        };
        let mut latest = Value::Null;
        while let Some(message) = self.peer.wait_for(deadline, is_about_it)? {
            let report = &message["params"];
            if report["version"] == self.version {
                self.manner = Manner::Versioned;
                return Ok(report["diagnostics"].clone());
            }
            if self.manner == Manner::Loose {
                (latest, deadline) = (report["diagnostics"].clone(), Instant::now() + SETTLING);
            }
        }
        Ok(latest)
    }

    /// Most servers leave it to the client to watch the files.
    fn tell_of_changed_files(&mut self) -> io::Result<()> {
        const CREATED: u8 = 1;
        const CHANGED: u8 = 2;
        const DELETED: u8 = 3;
        let mut earlier = std::mem::replace(&mut self.stamps, stamps(self.kind, &self.root));
        let event = |path: &str, what| json!({"uri": uri(&self.root.join(path)), "type": what});
        let mut changes = Vec::new();
        for (path, stamp) in &self.stamps {
            match earlier.remove(path) {
                None => changes.push(event(path, CREATED)),
                Some(old) if old.is_none() || old != *stamp => changes.push(event(path, CHANGED)),
                Some(_) => {}
            }
        }
        changes.extend(earlier.keys().map(|path| event(path, DELETED)));
        self.peer.notify("workspace/didChangeWatchedFiles", json!({"changes": changes}))
    }
}

fn stamps(kind: Kind, root: &Path) -> HashMap<String, Option<i64>> {
    let serves = |path: &str| servers::for_file(Path::new(path)).is_some_and(|it| it.0 == kind);
    survey(root).into_iter().filter(|it| serves(&it.path)).map(|it| (it.path, it.stamp)).collect()
}

fn uri(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}
